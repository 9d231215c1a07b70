"""Files for other programs to read, which never replace anything but an earlier such file."""

import csv
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np

from sensemble.core.atomic import replacing
from sensemble.core.cells import unguarded
from sensemble.core.errors import SensembleError

_SUFFIXES = ("", ".csv", ".txt", ".parquet", ".npz")
_PROBABILITY_ARRAYS = ("classes", "probabilities")


def require_table_format(path: str | Path) -> None:
    if Path(path).suffix.lower() not in _SUFFIXES:
        raise SensembleError(f"Cannot write '{path}'. Name a .csv, .parquet or .npz file.")


def require_apart(outputs: Sequence[Path], inputs: Sequence[Path] = ()) -> None:
    """Refuse an output that is also an input or another output of the command."""
    for number, output in enumerate(outputs):
        if output.resolve() in [path.resolve() for path in (*inputs, *outputs[:number])]:
            raise SensembleError(f"'{output}' is named twice. Give the output a name of its own.")


def holds_something(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def would_replace(path: Path) -> SensembleError:
    return SensembleError(
        f"'{path}' exists, and is not a file that this command wrote. Choose another name, or "
        "replace it with --force (in Python, force=True)."
    )


@contextmanager
def output_file(path: Path) -> Iterator[Path]:
    """Where to write, so that `path` appears whole. A pipe or a terminal is written directly."""
    if path.exists() and not path.is_file():
        yield path
    else:
        with replacing(path) as draft:
            yield draft


def write_table(
    path: str | Path,
    columns: Mapping[str, np.ndarray],
    classes: Sequence[str] = (),
    probabilities: np.ndarray | None = None,
    *,
    last: Mapping[str, np.ndarray] = {},
    optional: Collection[str] = (),
    force: bool = False,
    for_spreadsheets: bool = True,
) -> None:
    """`columns`, one for each class, then `last`. CSV, unless the name ends in .parquet or .npz.

    An earlier file is replaced only if it has the same columns, apart from the `optional` ones.
    """
    require_table_format(path := Path(path).expanduser())
    suffix, names = path.suffix.lower(), [*columns, *classes, *last]
    by_class = () if probabilities is None else np.asarray(probabilities).T
    values = [*columns.values(), *by_class, *last.values()]
    if holds_something(path) and not force:
        earlier = _column_names(path)
        if not earlier or not set(earlier).symmetric_difference(names) <= set(optional):
            raise would_replace(path)
    with output_file(path) as draft:
        if suffix == ".npz":
            arrays: dict[str, Any] = {**columns, **last}
            if probabilities is not None:
                arrays |= {"classes": np.array(classes), "probabilities": probabilities}
            with draft.open("wb") as file:
                np.savez(file, **arrays)
        elif suffix == ".parquet":
            import pyarrow.parquet

            pyarrow.parquet.write_table(pyarrow.table(values, names=names), draft)
        else:
            from sensemble.api.csv_writing import write_csv

            write_csv(draft, names, values, for_spreadsheets)


def _column_names(path: Path) -> list[str]:
    """None at all for a file that is not of the format that its name says."""
    try:
        if path.suffix.lower() == ".npz":
            with ZipFile(path), np.load(path) as arrays:
                classes = arrays["classes"].tolist() if "probabilities" in arrays else []
                return [name for name in arrays if name not in _PROBABILITY_ARRAYS] + classes
        if path.suffix.lower() == ".parquet":
            import pyarrow.parquet

            return pyarrow.parquet.read_schema(path).names
        with path.open(encoding="utf-8-sig", newline="") as file:
            return list(map(unguarded, next(csv.reader(file), [])))
    except (BadZipFile, KeyError, ValueError, csv.Error):
        return []
