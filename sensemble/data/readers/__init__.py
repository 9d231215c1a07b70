"""Users' files and objects as a `Source`, one format a module."""

from os import PathLike
from pathlib import Path
from typing import Any

from ..source import Source
from .memory import read_in_memory
from .reading import Reading

Readable = Any
"""A file or folder, a list of those, or what `read_in_memory` takes."""


def read(what: Readable, reading: Reading | None = None) -> Source:
    """Of a layout with training and test clips, the first. The others are their `test`."""
    reading = reading or Reading()
    if isinstance(what, Source):
        return what
    if (paths := as_paths(what)) is None:
        return read_in_memory(what, reading)
    from .formats import read_paths  # imported late, because arrays in memory need no Arrow

    return read_paths(paths, reading)


def read_held_out(what: Readable, reading: Reading) -> Source:
    """Clips to predict, cut as the training clips were. Of a layout with both, the test clips."""
    if (paths := as_paths(what)) is not None:
        from .train_test_folder import test_part

        what = list(map(test_part, paths))
    source = read(what, reading)
    source = source.test or source
    return (
        reading.windowing.for_predicting(source) if reading.windowing and source.sensors else source
    )


def as_paths(what: Readable) -> list[Path] | None:
    entries = what if isinstance(what, list | tuple) and what else [what]
    if not all(isinstance(its, str | PathLike) for its in entries):
        return None
    return [Path(its).expanduser() for its in entries]
