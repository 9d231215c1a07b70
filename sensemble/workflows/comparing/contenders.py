"""Finds two runs or blends to compare, in whichever datasets of a workspace have them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from sensemble.core.errors import SensembleError, listing, option, unknown
from sensemble.platform.tracking.experiment import DeletedExperimentError, Experiment
from sensemble.platform.tracking.records import Run, SavedBlend
from sensemble.scoring.outputs import Output
from sensemble.workflows.picking import find_usable


@dataclass(frozen=True)
class Contender:
    """A run or a blend, with its dataset's experiment and the name to report it by."""

    experiment: Experiment
    record: Run | SavedBlend
    name: str


def find_pair(
    names: tuple[str, str],
    datasets: Sequence[str],
    open_experiment: Callable[[str], Experiment],
    home: Experiment | None,
    output: Output,
    needs_one_dataset: bool,
) -> tuple[Contender, Contender]:
    """Look up each `NAME` or `DATASET/NAME`. A name that `home` has means that dataset's."""
    opened = cache(open_experiment)

    def has(dataset: str, name: str) -> bool:
        with suppress(DeletedExperimentError):
            return opened(dataset).named(name) is not None
        return False

    def places(name: str) -> dict[str, str]:
        """Map each dataset that the name may refer to, to the name within it."""
        if home is not None and home.named(name):
            return {home.data.name: name}
        dataset, _, rest = name.partition("/")  # a run's name may hold a slash, a dataset's not
        if dataset in datasets and has(dataset, rest):
            return {dataset: rest}
        if found := {other: name for other in datasets if has(other, name)}:
            return found
        if dataset in datasets and rest:
            return {dataset: rest}  # where the lookup says what is wrong
        if home is not None or len(datasets) == 1:
            return {datasets[0] if home is None else home.data.name: name}
        records = {
            other: [*opened(other).runs(None), *opened(other).blends()] for other in datasets
        }
        known = (f"{other}/{record.name}" for other in records for record in records[other])
        raise SensembleError(unknown("run or blend", name, known))

    options = [places(name) for name in names]
    if needs_one_dataset and len(shared := options[0].keys() & options[1].keys()) == 1:
        options = [{dataset: found[dataset] for dataset in shared} for found in options]
    for name, found in zip(names, options, strict=True):
        if len(found) > 1:
            raise SensembleError(
                f"Several datasets have a '{name}'. Say which with {option('data')}, or write "
                f"one of: {listing((f'{dataset}/{name}' for dataset in found), most=15)}."
            )
    chosen = [found.popitem() for found in options]
    is_one_dataset, pair = chosen[0][0] == chosen[1][0], []
    for dataset, name in chosen:
        record = find_usable(opened(dataset), name, output)
        shown = record.name if is_one_dataset else f"{dataset}/{record.name}"
        pair.append(Contender(opened(dataset), record, shown))
    if needs_one_dataset and not is_one_dataset:
        raise SensembleError(
            f"'{pair[0].name}' and '{pair[1].name}' were cross-validated on different datasets. "
            f"Give labelled clips to score both on, with {option('on')}."
        )
    return pair[0], pair[1]
