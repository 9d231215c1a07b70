"""Groups files into recordings, by the facts in their paths, and names those recordings."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from os.path import commonpath
from pathlib import Path

from ....core.errors import SensembleError, listing, option, repeats
from ....core.hashing import fingerprint
from ....core.ordering import natural_order
from ..formats import stem
from .patterns import FRAME, SENSOR, Match

_RECORDING = "recording"


@dataclass(frozen=True)
class Recording:
    """The files of one recording, and what their paths or an index say about it."""

    id: str
    sensors: dict[str, list[Path]]
    """Each sensor's file, or its frames' files in order. A recording's only file has the key ""."""
    facts: dict[str, str] = field(default_factory=dict)
    has_frame_files: bool = False
    skips_frames: bool = False
    """Whether the numbers of its frames' files are unevenly spaced."""

    @property
    def paths(self) -> list[Path]:
        """List all the recording's files."""
        return [path for paths in self.sensors.values() for path in paths]


def grouped(matches: Sequence[Match], hidden: str | None = None) -> list[Recording]:
    """Make one recording of the files that differ only in their sensor or frame.

    `hidden` names a field that the ids must not reveal.
    """
    fields = matches[0].facts
    is_grouped = SENSOR in fields or FRAME in fields
    columns = {name: [match.facts[name] for match in matches] for name in fields}
    sensors, frames = (columns.pop(name, [""] * len(matches)) for name in (SENSOR, FRAME))
    rest = [list(values) for values in zip(*(match.rest for match in matches), strict=True)]
    if is_grouped:
        columns = {
            name: values for name, values in columns.items() if not _is_of_sensor(values, sensors)
        }
        rest = [values for values in rest if not _is_of_sensor(values, sensors)]
    roots = [match.file.root for match in matches]
    if is_grouped and _is_of_sensor(list(map(str, roots)), sensors):  # a folder for each sensor
        roots = [roots[0]] * len(roots)
    rows_by_key = defaultdict(list)
    for row, key in enumerate(zip(roots, *columns.values(), *rest, strict=True)):
        rows_by_key[key if is_grouped else row].append(row)
    firsts = [rows[0] for rows in rows_by_key.values()]
    if is_grouped or hidden in columns:
        varying = [values for values in rest if len(set(values)) > 1] or rest[: not columns]
        shown = [*(values for name, values in columns.items() if name != hidden), *varying]
        ids = ["/".join(values[row] for values in shown) for row in firsts]
        ids = [id or stem(roots[row].absolute().name) for id, row in zip(ids, firsts, strict=True)]
        if hidden in columns:
            labels = [columns[str(hidden)][row] for row in firsts]
            ids = list(map(disguised, ids, labels, [matches[row].file.name for row in firsts]))
        elif repeats(ids):
            ids = [f"{stem(roots[row].name)}/{id}" for id, row in zip(ids, firsts, strict=True)]
    else:
        ids = short_names([match.file.root / match.file.name for match in matches], bool(hidden))
    if _RECORDING in columns and not repeats(named := [columns[_RECORDING][row] for row in firsts]):
        ids = named
        del columns[_RECORDING]
    return [
        Recording(
            id,
            _by_sensor([(sensors[row], frames[row], matches[row].file.path) for row in rows]),
            {name: values[rows[0]] for name, values in columns.items()},
            FRAME in fields,
            _is_uneven({frames[row] for row in rows}),
        )
        for id, rows in zip(ids, rows_by_key.values(), strict=True)
    ]


def short_names(paths: Sequence[Path], hides_folders: bool) -> list[str]:
    """Name each file by its stem or, if stems repeat, by its path below the common folder.

    With `hides_folders`, a hash replaces the folder, which may be named after the file's class.
    """
    stems = [stem(path.name) for path in paths]
    if not repeats(stems):
        return stems
    if twice := repeats(str(path.resolve()) for path in paths):
        raise SensembleError(f"{listing(twice)} is named twice.")
    whole = [path.absolute() for path in paths]
    common = len(Path(commonpath(whole)).parts)
    relative = ["/".join(path.parts[common:]) for path in whole]
    if hides_folders:
        return [
            f"{name}~{fingerprint(path)[:8]}" for name, path in zip(stems, relative, strict=True)
        ]
    bare = list(map(stem, relative))
    return relative if repeats(bare) else bare


def disguised(id: str, label: str, path: str) -> str:
    """Take a test clip's label out of its id, and add a hash of its path to keep it distinct."""
    bare = id if label.isdecimal() else id.replace(label, "")
    return f"{bare.strip('/._- ')}~{fingerprint(path)[:8]}"


def _is_of_sensor(values: Sequence[str], sensors: Sequence[str]) -> bool:
    """Return whether no two sensors share a value, which then describes the sensor."""
    return len(set(sensors)) > 1 and len(set(zip(values, sensors, strict=True))) == len(set(values))


def _is_uneven(frames: set[str]) -> bool:
    numbers = sorted(int(frame) for frame in frames if frame.isdecimal())
    return len({later - earlier for earlier, later in pairwise(numbers)}) > 1


def _by_sensor(files: list[tuple[str, str, Path]]) -> dict[str, list[Path]]:
    by_sensor = defaultdict[str, dict[str, Path]](dict)
    for sensor, frame, path in files:
        if (other := by_sensor[sensor].setdefault(frame, path)) != path:
            raise SensembleError(
                f"{other} and {path} would be the same part of one recording. Add a field to "
                f"{option('pattern')} that tells their recordings apart, such as {{take}}."
            )
    return {
        sensor: [by_sensor[sensor][frame] for frame in natural_order(by_sensor[sensor])]
        for sensor in sorted(by_sensor)
    }
