"""Reads one labelled file as the same clips for two datasets."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from sensemble.core.errors import SensembleError, option
from sensemble.data import readers
from sensemble.data.dataset import Dataset
from sensemble.data.layout import Layout
from sensemble.data.readers import Readable, Reading
from sensemble.data.source import Source


def read_for_both(
    file: Readable, datasets: Sequence[Dataset], reading: Callable[[Layout], Reading]
) -> list[Source]:
    """Read the file as each dataset's own files were, which may be with other sensors."""

    def read(data: Dataset) -> Source:
        options = reading(data.layout())
        if data.clips.sensors:
            return readers.read_held_out(file, options)
        return replace(readers.read_held_out(file, replace(options, sensors=None)), sensors=[])

    first, second = datasets
    with_sensors = [data for data in datasets if data.clips.sensors]
    if len(with_sensors) == 1:
        source = read(with_sensors[0])
        return [source if data.clips.sensors else replace(source, sensors=[]) for data in datasets]
    sources = [read(first)] * 2 if first.name == second.name else [read(first), read(second)]
    if first.windowing != second.windowing or list(sources[0].ids) != list(sources[1].ids):
        raise SensembleError(
            f"'{first.name}' and '{second.name}' divide {sources[0].origin} into different clips, "
            f"so their scores cannot be paired. They need the same {option('window')}, "
            f"{option('stride')} and {option('id')}."
        )
    return sources


def agreed_labels(sources: Sequence[Source]) -> Sequence[str]:
    """Return the labels that the readings found, which must be the same."""
    found = [source for source in sources if source.labels and any(source.labels)]
    if not found:
        raise SensembleError(
            f"{sources[0].origin} has no labels to score against. Name their column or array with "
            f"{option('label')}, or their file with {option('spans')}."
        )
    if list(found[0].labels or ()) != list(found[-1].labels or ()):
        raise SensembleError(
            f"One model predicts '{found[0].keys.label}', and the other '{found[1].keys.label}'. "
            f"Name the column to score both against with {option('label')}."
        )
    return found[0].labels or ()
