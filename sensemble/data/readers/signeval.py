"""Reads and writes the SignEval radar layout, with a (frames, bins) array for each antenna.

train/<label>_<NAME>/SAMPLE_<id>/SAMPLE_<id>_RTM{1,2,3}.npy
val/SAMPLE_<id>/...    test/SAMPLE_<id>/...
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...core.errors import SensembleError
from ...core.ordering import natural_order
from ..clips import Clip
from ..sensors import Sensor
from ..source import Source
from .reading import Reading

ANTENNAS = 3
SIMULATED_MARKER = "simulated.json"
"""Marks a simulated folder as such, and says which simulated subject made each clip."""


def recognises(path: Path, reading: Reading) -> bool:
    """Return whether `path` is a folder with `SAMPLE_*` folders, at most two levels down."""
    patterns = ("*/" * depth + "SAMPLE_*/*.npy" for depth in range(3))
    return path.is_dir() and any(any(path.glob(pattern)) for pattern in patterns)


def read(path: Path, reading: Reading) -> Source:
    """Read the root of the layout, whose `val` and `test` become one test set, or one split."""
    names = re.compile(
        rf"(.*/)?SAMPLE_[^/]+/SAMPLE_[^/]+_RTM[1-{ANTENNAS}]\.npy|{SIMULATED_MARKER}"
    )
    files = reading.inventory.files(path)
    reading.inventory.use(file.path for file in files if names.fullmatch(file.name))
    held_out = [path / split for split in ("val", "test") if (path / split).is_dir()]
    test = _read_splits(path, held_out) if any(map(_clip_folders, held_out)) else None
    if (path / "train").is_dir():
        return replace(_read_splits(path, [path / "train"]), test=test)
    return test or _read_splits(path.resolve().parent, [path])


def write_signeval(folder: Path, source: Source) -> None:
    """Write a simulated source, and its test clips without their labels, in this layout."""
    if folder.exists() and any(folder.iterdir()):
        raise SensembleError(f"'{folder}' is not empty. Choose a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    subjects = dict(zip(source.ids, source.columns["subject"], strict=True))
    (folder / SIMULATED_MARKER).write_text(json.dumps({"subjects": subjects}), encoding="utf-8")
    classes = zip(source.labels or (), source.columns["name"], strict=True)
    _write_clips(source, [folder / "train" / f"{label}_{name}" for label, name in classes])
    if source.test is not None:
        count = len(source.test.ids)
        splits = ["val" if row < count / 2 else "test" for row in range(count)]
        _write_clips(source.test, [folder / split for split in splits])


def _write_clips(source: Source, parents: Sequence[Path]) -> None:
    for clip_id, parent, clip in zip(source.ids, parents, source.clips(), strict=True):
        folder = parent / f"SAMPLE_{clip_id}"
        folder.mkdir(parents=True)
        for antenna, file in enumerate(_antenna_files(folder)):
            np.save(file, clip["X"][:, antenna])


def _read_splits(root: Path, splits: Sequence[Path]) -> Source:
    origin = " and ".join(map(str, splits))
    folders = [(split, clip) for split in splits for clip in _clip_folders(split)]
    if not folders:
        raise SensembleError(f"Found no clips in {origin}.")
    ids = [_without_zeros(clip.name.removeprefix("SAMPLE_")) for _, clip in folders]
    class_folders = ["" if clip.parent == split else clip.parent.name for split, clip in folders]
    labels, columns = None, {}
    if any(class_folders):
        labels, columns["name"] = map(list, zip(*map(_parse_class, class_folders), strict=True))
    simulated = (root / SIMULATED_MARKER).exists()
    if simulated and labels:
        subjects = json.loads((root / SIMULATED_MARKER).read_text(encoding="utf-8"))["subjects"]
        columns["subject"] = [subjects.get(clip_id, "") for clip_id in ids]
    sensor = Sensor("X", "map", _read_clip(folders[0][1]).shape[1:])

    def clips() -> Iterator[Clip]:
        for _, folder in folders:
            frames = _read_clip(folder)
            if frames.shape[1:] != sensor.shape:
                raise SensembleError(
                    f"{folder} has {frames.shape[2]} range bins, but {folders[0][1].name} has "
                    f"{sensor.shape[1]}. Every array must be frames × bins."
                )
            yield {sensor.name: frames}

    return Source(origin, ids, [sensor], clips, labels, columns, simulated, read_from=splits)


def _clip_folders(split: Path) -> list[Path]:
    folders = [*split.glob("SAMPLE_*/"), *split.glob("*/SAMPLE_*/")]
    return [Path(name) for name in natural_order(map(str, folders))]


def _parse_class(folder_name: str) -> tuple[str, str]:
    """Split a folder's name into label and name: `12_THANKS` gives `12` and `THANKS`.

    The label is the number because submissions hold it. A name without one is also the label.
    """
    number, _, name = folder_name.partition("_")
    return (_without_zeros(number), name) if number.isdecimal() else (folder_name, folder_name)


def _without_zeros(text: str) -> str:
    return str(int(text)) if text.isdecimal() else text


def _antenna_files(folder: Path) -> list[Path]:
    return [folder / f"{folder.name}_RTM{antenna + 1}.npy" for antenna in range(ANTENNAS)]


def _read_clip(folder: Path) -> np.ndarray:
    antennas = []
    for file in _antenna_files(folder):
        if not file.exists():
            raise SensembleError(f"{file} is missing. Each clip needs all {ANTENNAS} antennas.")
        try:
            values = np.load(file)
        except (EOFError, ValueError) as error:
            raise SensembleError(
                f"{file} is damaged or is not a NumPy array of numbers."
            ) from error
        if values.ndim != 2 or values.size == 0 or values.dtype.kind not in "iuf":
            raise SensembleError(
                f"{file} holds {values.dtype.name} values of shape {values.shape}. "
                "It must be frames × bins of real numbers."
            )
        antennas.append(values)
    shapes = [values.shape for values in antennas]
    if len(set(shapes)) > 1:
        raise SensembleError(f"The antennas in {folder} differ in shape: {shapes}.")
    return np.stack(antennas, axis=1)
