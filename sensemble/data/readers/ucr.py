"""Reads the UCR archive's .tsv files, where each line is a label and then one channel's values."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ...core.errors import SensembleError
from ..source import Source
from .clip_lines import numbered_lines, parse_numbers, source_of_lines
from .reading import Reading


def recognises(path: Path) -> bool:
    """Return whether `path` is a .tsv file that starts with a row of numbers, not a header."""
    if not (path.is_file() and path.suffix.lower() == ".tsv"):
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        cells = next((line for line in file if line.strip()), "").rstrip().split("\t")
    try:
        return len(parse_numbers(cells[1:], "")) > 1
    except SensembleError:
        return False


def read(path: Path, reading: Reading) -> Source:
    """Read the labels now, and the clips when they are asked for."""

    def clips() -> Iterator[tuple[str, np.ndarray]]:
        for place, line in numbered_lines(path):
            yield place, parse_numbers(line.split("\t")[1:], place)[:, None]

    return source_of_lines(
        path, clips, [line.partition("\t")[0] for _, line in numbered_lines(path)], True
    )
