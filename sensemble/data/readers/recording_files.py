"""Opens the files of many recordings, in any format, and reads them as one source."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...core.errors import SensembleError, option
from ..clips import Clip
from ..columns import Keys, find_column
from ..source import Source
from .arrays import one_recording, stacks
from .arrays.axes import Arrays, X
from .paths.grouping import Recording
from .reading import Reading
from .recordings import read_recordings
from .refusals import PYTHON_ROUTE
from .tables.column_names import named
from .tables.joining import concat_sources, concat_tables
from .tables.sensor_join import SensorJoiner
from .tables.table import Table

_EXAMPLES = 8


def read_files(
    origin: str, recordings: Sequence[Recording], labels: Sequence[str] | None, reading: Reading
) -> Source:
    """Read the recordings. `labels` has each one's label, unless a fact or a column does.

    Recordings with named sensors come from a pattern, so their labels are among their facts.
    """
    reading.inventory.use(path for recording in recordings for path in recording.paths)
    first = recordings[0]
    if not first.has_frame_files and not isinstance(
        content := reading.inventory.content(first.paths[0]), Table
    ):
        if _are_stacks(content, recordings, labels, reading):
            return _read_stacks(origin, recordings, labels, reading)
        sensor = next(iter(first.sensors))
        some = [other.sensors[sensor][0] for other in recordings if sensor in other.sensors]
        examples = [reading.inventory.content(path) for path in some[:: 1 + len(some) // _EXAMPLES]]
        arrays = [example for example in examples if not isinstance(example, Table)]
        one_recording.require_frames_first(str(first.paths[0]), arrays, reading)
    examples_by_sensor = {
        sensor: (recording, sensor)
        for recording in recordings[::-1]
        for sensor in recording.sensors
    }
    frames = {
        name: _frames(*examples_by_sensor[name], reading) for name in sorted(examples_by_sensor)
    }
    if any(isinstance(example, np.ndarray) for example in frames.values()):
        return _read_arrays(origin, recordings, labels, frames, reading)
    joiner = None
    if list(frames) != [""]:
        joiner = SensorJoiner({name: _as_table(origin, frames[name]) for name in frames}, reading)
        recordings = _joinable(recordings, joiner, reading)
        columns = tuple(
            name for name in reading.schema.ignore if not find_column("", frames, None, [name])
        )
        reading = replace(reading, schema=reading.schema.model_copy(update={"ignore": columns}))

    def table(recording: Recording) -> Table:
        origin = str(recording.paths[0])
        tables = {
            sensor: _as_table(origin, _frames(recording, sensor, reading))
            for sensor in recording.sensors
        }
        return tables[""] if joiner is None else joiner.join(origin, tables)

    ids = [recording.id for recording in recordings]
    return read_recordings(origin, map(table, recordings), ids, labels, _facts(recordings), reading)


def _facts(recordings: Sequence[Recording]) -> dict[str, list[str]]:
    return {name: [other.facts[name] for other in recordings] for name in recordings[0].facts}


def _frames(recording: Recording, sensor: str, reading: Reading) -> Table | np.ndarray:
    """Open one sensor's file, or put together the files of its frames."""
    paths = recording.sensors[sensor]
    origin, contents = str(paths[0]), list(map(reading.inventory.content, paths))
    if recording.has_frame_files:
        tables = [content for content in contents if isinstance(content, Table)]
        if tables and not (tables[0].is_numbered and len(tables[0]) > 1):
            if any(len(table) > 1 for table in tables):
                raise SensembleError(f"{origin} has several rows for one frame. {PYTHON_ROUTE}")
            return named(concat_tables(origin, tables), reading)
        arrays = list(map(_one_frame, contents))
        if len(shapes := {values.shape for values in arrays}) > 1:
            raise SensembleError(f"The frames beside {origin} differ in shape: {sorted(shapes)}.")
        contents = [{X: np.stack(arrays)}]
        reading = replace(reading, files=replace(reading.files, channels="last"))
    (content,) = contents
    frames = (
        content if isinstance(content, Table) else one_recording.as_frames(origin, content, reading)
    )
    return named(frames, reading) if isinstance(frames, Table) else frames


def _one_frame(content: Table | Arrays) -> np.ndarray:
    if isinstance(content, Table):
        return np.stack(list(map(content.numbers, content.columns)), axis=1).squeeze()
    return np.atleast_1d(max(map(np.asarray, content.values()), key=np.size).squeeze())


def _as_table(origin: str, frames: Table | np.ndarray) -> Table:
    if not isinstance(frames, Table):
        raise SensembleError(
            f"{origin} has frames of shape {frames.shape[1:]}, unlike the other recordings. "
            f"Pick out the files that belong together with {option('pattern')}."
        )
    return frames


def _joinable(
    recordings: Sequence[Recording], joiner: SensorJoiner, reading: Reading
) -> list[Recording]:
    """Drop the sensors that have no clock beside those that do, or that the model does not read."""
    kept = []
    for recording in recordings:
        for sensor in recording.sensors.keys() - set(joiner.sensors):
            reason = "has no time column to be joined on"
            if joiner.has_clock(sensor):
                reason = "is of a sensor that is ignored, or that the training data lacks"
            reading.inventory.skip(recording.sensors[sensor], reason)
        if sensors := {
            name: recording.sensors[name] for name in joiner.sensors if name in recording.sensors
        }:
            kept.append(replace(recording, sensors=sensors))
    if not kept:
        needed = ", ".join(sensor.name for sensor in reading.sensors or ())
        raise SensembleError(f"{recordings[0].paths[0]} is of none of the sensors {needed}.")
    return kept


def _are_stacks(
    arrays: Arrays, recordings: Sequence[Recording], labels: Sequence[str] | None, reading: Reading
) -> bool:
    """Return whether each file holds many clips: it has `X` and `y`, or is its class's only one."""
    if reading.sensors is not None:
        return reading.expects_x
    classes = labels or _facts(recordings).get("label", [])
    is_deep = any(len(values.shape) > 2 for values in arrays.values())
    is_one_a_class = len(set(classes)) == len(recordings) and not reading.is_continuous
    return stacks.has_labels(arrays, reading) or (is_deep and is_one_a_class)


def _read_stacks(
    origin: str, recordings: Sequence[Recording], labels: Sequence[str] | None, reading: Reading
) -> Source:
    sources = []
    for number, recording in enumerate(recordings):
        path: Path = recording.paths[0]
        if isinstance(arrays := reading.inventory.content(path), Table) or len(recording.paths) > 1:
            raise SensembleError(f"{path} is not one array of clips, as the other files are.")
        source = stacks.read_stack(str(path), arrays, reading)
        facts = {name: [fact] * len(source.ids) for name, fact in recording.facts.items()}
        filed = facts.pop("label", [labels[number]] * len(source.ids) if labels else None)
        sources.append(
            replace(source, labels=source.labels or filed, columns={**source.columns, **facts})
        )
    return concat_sources(origin, sources, [recording.id for recording in recordings])


def _read_arrays(
    origin: str,
    recordings: Sequence[Recording],
    labels: Sequence[str] | None,
    examples: dict[str, Table | np.ndarray],
    reading: Reading,
) -> Source:
    """Stream recordings whose frames are too large or deep to be a table's columns."""
    sensors = {
        name: replace(one_recording.sensor_of(name, frames), rate=reading.schema.rate)
        for name, frames in examples.items()
        if isinstance(frames, np.ndarray)
    }
    if tables := examples.keys() - sensors.keys():
        raise SensembleError(
            f"{origin}: the sensor '{min(tables)}' cannot be joined with {sensors[min(sensors)]}. "
            f"Pick out one sensor's files with {option('pattern')}. {PYTHON_ROUTE}"
        )

    def clips() -> Iterator[Clip]:
        for recording in recordings:
            parts = {name: _frames(recording, name, reading) for name in recording.sensors}
            yield one_recording.as_clip(str(recording.paths[0]), parts, sensors)

    facts = _facts(recordings)
    label = None if labels else replace(reading.keys, id=None).find(origin, facts).label
    labels = facts.pop(label) if label else labels
    ids = [recording.id for recording in recordings]
    return Source(origin, ids, list(sensors.values()), clips, labels, facts, keys=Keys(label=label))
