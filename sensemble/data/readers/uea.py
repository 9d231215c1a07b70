"""Reads the UEA archive's .ts files, where each line is a clip's channels and then its label."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from ...core.errors import SensembleError
from ..source import Source
from .clip_lines import numbered_lines, parse_numbers, source_of_lines
from .reading import Reading

_STAMPED = re.compile(r"\(([^()]*),([^(),]*)\)")
_BETWEEN_CHANNELS = re.compile(r":(?![^()]*\))")  # a time stamp has colons of its own


def recognises(path: Path, reading: Reading) -> bool:
    """Return whether `path` is named like a file of the UEA archive."""
    return path.suffix.lower() == ".ts"


def read(path: Path, reading: Reading) -> Source:
    """Read the header and the labels now, and the clips when they are asked for."""
    words = (line.lower().split() for _, line in numbered_lines(path) if line.startswith("@"))
    header = {key: values[:1] for key, *values in words}
    if "@data" not in header:
        raise SensembleError(f"{path} has no line '@data', so it is not a .ts file.")
    if header.get("@targetlabel") == ["true"]:
        raise SensembleError(f"{path} is a regression problem, and classes are needed.")
    has_labels = header.get("@classlabel") == ["true"]

    def rows() -> Iterator[tuple[str, str]]:
        return (
            (place, line)
            for place, line in numbered_lines(path)
            if not line.startswith(("#", "%", "@"))
        )

    def clips() -> Iterator[tuple[str, np.ndarray]]:
        for place, line in rows():
            values = line.rpartition(":")[0] if has_labels else line
            if header.get("@timestamps") == ["true"]:
                yield place, _on_one_clock(_BETWEEN_CHANNELS.split(values), place)
            else:
                yield place, _side_by_side(values.split(":"), place)

    labels = [line.rpartition(":")[2] if has_labels else "" for _, line in rows()]
    return source_of_lines(path, clips, labels, has_labels)


def _side_by_side(channels: Sequence[str], place: str) -> np.ndarray:
    columns = [parse_numbers(channel.split(","), place) for channel in channels]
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
    for number, readings in enumerate(pairs):
        frames = [frame_of[stamp.strip()] for stamp, _ in readings]
        values[frames, number] = parse_numbers([value for _, value in readings], place)
    return values
