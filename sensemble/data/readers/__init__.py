"""Reads users' files and objects as a `Source`.

`formats/` turns a file into a table or arrays, and `layouts.py` lists how those hold a dataset.
"""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from ..file_options import FileOptions
from ..source import Source
from .memory import read_in_memory
from .reading import Reading

Readable = Any
"""The input is a file or folder, a list of those, or an object that `read_in_memory` takes."""


def read(what: Readable, reading: Reading | None = None) -> Source:
    """Read clips from files or from memory, and cut them at their spans if there are any.

    If the input holds both training and test clips, the test clips are the result's `test`.
    """
    reading = reading or Reading()
    if isinstance(what, Source):
        return what
    if (paths := as_paths(what)) is None:
        source = read_in_memory(what, reading)
    else:
        from .layouts import read_paths  # imported late, because arrays in memory need no Arrow

        source = read_paths(paths, reading)
    if source.file_options is None and reading.files != FileOptions():
        source = replace(source, file_options=reading.files)
    if not reading.spans:
        return source
    from .spans import cut_at_spans

    test = source.test and cut_at_spans(source.test, reading.for_test(source))
    return replace(cut_at_spans(source, reading), test=test)


def read_held_out(what: Readable, reading: Reading) -> Source:
    """Read clips to predict, and cut them into windows as the training clips were.

    If the input holds both training and test clips, only the test clips are returned.
    """
    source = read(what, reading)
    source = source.test or source
    return (
        reading.windowing.for_predicting(source) if reading.windowing and source.sensors else source
    )


def as_paths(what: Readable) -> list[Path] | None:
    """Return the input as a list of paths, or None if it is data in memory."""
    entries = what if isinstance(what, list | tuple) and what else [what]
    if not all(isinstance(entry, str | PathLike) for entry in entries):
        return None
    return [Path(entry).expanduser() for entry in entries]
