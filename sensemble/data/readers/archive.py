"""The UEA archive's .ts and the UCR archive's .tsv: one line a clip, without ids."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from ...core.errors import SensembleError
from ..clips import Clip
from ..columns import as_text
from ..sensors import Sensor
from ..source import Source
from .npz import X, without_padding

_STAMPED = re.compile(r"\(([^()]*),([^(),]*)\)")
_BETWEEN_CHANNELS = re.compile(r":(?![^()]*\))")  # a time stamp has colons of its own


def is_ucr(path: Path) -> bool:
    """A table would start with a header. This starts with a label and a row of numbers."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        cells = next((line for line in file if line.strip()), "").rstrip().split("\t")
    try:
        return len(_numbers(cells[1:], "")) > 1
    except SensembleError:
        return False


def read_ucr(path: Path) -> Source:
    def clips() -> Iterator[tuple[str, np.ndarray]]:
        for place, line in _lines(path):
            yield place, _numbers(line.split("\t")[1:], place)[:, None]

    return _source(path, clips, [line.partition("\t")[0] for _, line in _lines(path)], True)


def read_ts(path: Path) -> Source:
    words = (line.lower().split() for _, line in _lines(path) if line.startswith("@"))
    header = {key: values[:1] for key, *values in words}
    if "@data" not in header:
        raise SensembleError(f"{path} has no line '@data', so it is not a .ts file.")
    if header.get("@targetlabel") == ["true"]:
        raise SensembleError(f"{path} is a regression problem, and classes are needed.")
    has_labels = header.get("@classlabel") == ["true"]

    def rows() -> Iterator[tuple[str, str]]:
        return (its for its in _lines(path) if not its[1].startswith(("#", "%", "@")))

    def clips() -> Iterator[tuple[str, np.ndarray]]:
        for place, line in rows():
            values = line.rpartition(":")[0] if has_labels else line
            if header.get("@timestamps") == ["true"]:
                yield place, _on_one_clock(_BETWEEN_CHANNELS.split(values), place)
            else:
                yield place, _side_by_side(values.split(":"), place)

    labels = [line.rpartition(":")[2] if has_labels else "" for _, line in rows()]
    return _source(path, clips, labels, has_labels)


def _lines(path: Path) -> Iterator[tuple[str, str]]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(file, start=1):
                if line.strip():
                    yield f"{path}, line {number}", line.strip()
    except UnicodeDecodeError as error:
        raise SensembleError(f"{path} could not be read as UTF-8: {error}") from error


def _numbers(cells: Sequence[str], place: str) -> np.ndarray:
    try:
        return np.array(
            ["nan" if cell.strip() in ("", "?") else cell.replace(",", ".") for cell in cells],
            dtype=np.float32,
        )
    except ValueError as error:
        raise SensembleError(f"{place}: {error}.") from error


def _side_by_side(channels: Sequence[str], place: str) -> np.ndarray:
    columns = [_numbers(channel.split(","), place) for channel in channels]
    values = np.full((max(map(len, columns)), len(columns)), np.nan, dtype=np.float32)
    for number, column in enumerate(columns):
        values[: len(column), number] = column
    return values


def _on_one_clock(channels: Sequence[str], place: str) -> np.ndarray:
    pairs = [_STAMPED.findall(channel) for channel in channels]
    stamps = {stamp.strip() for stamp, _ in chain(*pairs)}
    if not stamps:
        raise SensembleError(f"{place} has no (time,value) pairs, as '@timeStamps true' promises.")
    try:
        clock = sorted(stamps, key=float)
    except ValueError:
        clock = sorted(stamps)  # dates in ISO 8601 sort as text
    frame_of = {stamp: frame for frame, stamp in enumerate(clock)}
    values = np.full((len(clock), len(channels)), np.nan, dtype=np.float32)
    for number, own in enumerate(pairs):
        frames = [frame_of[stamp.strip()] for stamp, _ in own]
        values[frames, number] = _numbers([value for _, value in own], place)
    return values


def _source(
    path: Path,
    parsed: Callable[[], Iterator[tuple[str, np.ndarray]]],
    labels: Sequence[str],
    has_labels: bool,
) -> Source:
    channels = next(parsed())[1].shape[1] if labels else 0

    def clips() -> Iterator[Clip]:
        for place, values in parsed():
            if values.shape[1] != channels or not len(values):
                raise SensembleError(
                    f"{place} has {len(values)} frames of {values.shape[1]} channels, and the "
                    f"first clip has {channels} channels."
                )
            yield {X: without_padding(values)}

    ids = [str(row) for row in range(len(labels))]
    sensors = [Sensor(X, "plain", (channels,))]
    return Source(str(path), ids, sensors, clips, as_text(labels) if has_labels else None)
