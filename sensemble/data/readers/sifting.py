"""Sorts out the files of a folder that hold no recording, and records why."""

from collections import Counter
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np

from ...core.errors import SensembleError, counted
from ..columns import plain_name
from .formats import ending, format_of
from .paths.inventory import File
from .reading import Reading
from .refusals import NotDataError
from .tables.table import Table

_SMALL = 2048
"""A file of up to this many bytes may be only a header or a note."""
_FEW = 3


def data_files(origin: str, files: Sequence[File], reading: Reading) -> list[File]:
    """Keep the files that hold data. One that is damaged is refused later, and never dropped."""
    spans = {Path(given).resolve() for given in reading.spans if isinstance(given, str | PathLike)}
    shapes = Counter(map(_name_shape, files))
    kept, refusals = [], []
    for file in files:
        if spans and file.path.resolve() in spans:
            continue
        try:
            if not file.path.is_file():
                raise NotDataError(file.path, "is a broken link or a device")
            is_usual = shapes[_name_shape(file)] > _FEW
            if not (is_usual and format_of(file.name)) or _may_be_empty(file.path):
                content = reading.inventory.content(file.path)
                if len(files) > 1 and isinstance(content, Table) and not _has_numbers(content):
                    raise NotDataError(file.path, "holds no numbers")
            kept.append(file)
        except NotDataError as error:
            reading.inventory.skip([file.path], error.reason)
            refusals.append(error)
    if reading.keys.has_legacy_rules:
        kept = [file for file in kept if ending(file.name).lower() != ".txt"] or kept
    if not kept:
        reasons = Counter(error.reason for error in refusals)
        example = max(refusals, key=lambda error: reasons[error.reason], default="")
        raise SensembleError(
            f"Found no clips in {origin}, with {counted(len(files), 'file')}. {example}".strip()
        )
    return kept


def without_side_tables(files: list[File], reading: Reading) -> list[File]:
    """Drop the few tables, such as a list of subjects, that share no signal with the recordings."""
    if len(files) <= _FEW or reading.files.columns:
        return files
    shapes = Counter(map(_name_shape, files))
    odd = [file for file in files if shapes[_name_shape(file)] == 1]
    if not odd or len(odd) > max(_FEW, len(files) // 10) or len(odd) == len(files):
        return files
    usual = _columns(next(file for file in files if file not in odd).path, reading)
    aside = [
        file.path
        for file in odd
        if usual
        and (columns := _columns(file.path, reading))
        and 2 * len(columns & usual) < len(usual)
        and len(columns) != len(usual)
    ]
    reading.inventory.skip(aside, "has other columns than the recordings")
    return [file for file in files if file.path not in aside]


def _has_numbers(table: Table) -> bool:
    return not all(np.isnan(table.numbers(column)).all() for column in table.columns)


def _may_be_empty(path: Path) -> bool:
    """Return whether a file is too short to have rows, or is a note among text files of values."""
    if path.stem.lower().startswith(("readme", "license", "licence", "notes")):
        return True
    return path.stat().st_size <= _SMALL and len(path.read_bytes().strip().splitlines()) < 2


def _name_shape(file: File) -> tuple[str, bool]:
    return ending(file.name).lower(), any(map(str.isdecimal, file.path.name))


def _columns(path: Path, reading: Reading) -> set[str]:
    content = reading.inventory.content(path)
    return set(map(plain_name, content.columns)) if isinstance(content, Table) else set()
