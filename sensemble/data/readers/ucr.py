"""Reads the UCR archive's text files, where each line is a label and then one channel's values."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ...core.errors import SensembleError
from ..source import Source
from .arrays.axes import X
from .clip_lines import numbered_lines, parse_numbers, source_of_lines
from .reading import Reading

_NAME = re.compile(r".*\.(?i:tsv)|.*_(TRAIN|TEST)(\.txt|\.csv)?")


def recognises(path: Path, reading: Reading) -> bool:
    """Return whether `path` is named like such a file, and starts with a row of numbers."""
    is_described = reading.files.columns or reading.keys.label or reading.spans
    has_other_sensors = any(sensor.name != X for sensor in reading.sensors or ())
    if not (path.is_file() and _NAME.fullmatch(path.name)) or is_described or has_other_sensors:
        return False
    try:
        return len(parse_numbers(_cells(next(numbered_lines(path), ("", ""))[1])[1:], "")) > 1
    except SensembleError:
        return False


def read(path: Path, reading: Reading) -> Source:
    """Read the labels now, and the clips when they are asked for."""

    def clips() -> Iterator[tuple[str, np.ndarray]]:
        for place, line in numbered_lines(path):
            yield place, parse_numbers(_cells(line)[1:], place)[:, None]

    labels = [_cells(line[:1000])[0] for _, line in numbered_lines(path)]
    if path.suffix.lower() != ".tsv":  # these write the label 1 as 1.0000000e+00
        labels = [f"{number:g}" for number in parse_numbers(labels, str(path))]
    return source_of_lines(path, clips, labels, True)


def _cells(line: str) -> list[str]:
    return line.split("\t" if "\t" in line else "," if "," in line else None)
