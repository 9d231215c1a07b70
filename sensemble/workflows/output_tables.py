"""This module writes tables for other programs, and replaces only earlier such tables."""

import csv
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile, ZipFile

import numpy as np

from sensemble.core.atomic import replacing
from sensemble.core.checksums import checksum, write_note
from sensemble.core.errors import SensembleError
from sensemble.core.output_files import holds_something, output_file, would_replace
from sensemble.core.progress import Progress
from sensemble.core.spreadsheet_text import unguarded
from sensemble.platform.storage.folder import Folder

if TYPE_CHECKING:
    from sensemble.analysis.suspect_labels import SuspectLabels

_SUFFIXES = ("", ".csv", ".txt", ".parquet", ".npz")


@dataclass(frozen=True)
class Form:
    """A form lists the columns by which a command recognises its earlier output."""

    columns: Sequence[str]
    optional: Sequence[str] = ()
    has_probabilities: bool = False
    """Whether the other columns hold probabilities, of whatever classes."""


@dataclass(frozen=True)
class OutputFiles:
    """Keeps a copy of a replaced file that we did not write, such as a user's own `id,label`."""

    folder: Folder
    progress: Progress

    @contextmanager
    def replacing(self, path: Path) -> Iterator[None]:
        """Back up the file unless we wrote it, and afterwards record the new file's checksum."""
        if holds_something(path) and not self._note(earlier := checksum(path)).exists():
            backup = self.folder.backups / f"{path.stem}-{earlier}{path.suffix}"
            with replacing(backup) as draft:
                shutil.copyfile(path, draft)
            self.progress.note(f"The earlier '{path}' is kept as {backup}.")
        yield
        if path.is_file():
            write_note(self._note(checksum(path)))

    def _note(self, content: str) -> Path:
        return self.folder.cache / "outputs" / content


def require_table_format(path: str | Path) -> None:
    """Raise an error unless the path names a format that `write_table` can write."""
    if Path(path).suffix.lower() not in _SUFFIXES:
        raise SensembleError(f"Cannot write '{path}'. Name a .csv, .parquet or .npz file.")


def write_table(
    outputs: OutputFiles,
    path: str | Path,
    columns: Mapping[str, np.ndarray],
    classes: Sequence[str] = (),
    probabilities: np.ndarray | None = None,
    *,
    last: Mapping[str, np.ndarray] = {},
    replaces: Sequence[Form] = (),
    force: bool = False,
    for_spreadsheets: bool = True,
) -> None:
    """Write `columns`, a column for each class, then `last`, as CSV, Parquet or .npz.

    An earlier file is replaced only if it has the same columns, or one of the forms in `replaces`.
    """
    require_table_format(path := Path(path).expanduser())
    suffix, names = path.suffix.lower(), [*columns, *classes, *last]
    by_class = () if probabilities is None else np.asarray(probabilities).T
    values = [*columns.values(), *by_class, *last.values()]
    forms = Form(names), *replaces
    if holds_something(path) and not force and not any(_has_form(path, form) for form in forms):
        raise would_replace(path)
    with nullcontext() if force else outputs.replacing(path), output_file(path) as draft:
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
            from sensemble.workflows.csv_output import write_csv

            write_csv(draft, names, values, for_spreadsheets)


def write_labels(
    outputs: OutputFiles, suspects: "SuspectLabels", path: Path, force: bool = False
) -> None:
    """Write the list of suspect labels, which `data add --labels` takes once it is corrected."""
    earlier = Form([column for column in suspects.columns if column != "subject"], ["subject"])
    write_table(outputs, path, suspects.columns, replaces=[earlier], force=force)


def _has_form(path: Path, form: Form) -> bool:
    try:
        row = _first_row(path)
        rest = [row[name] for name in row if name not in (*form.columns, *form.optional)]
        values = np.array(rest, dtype=float).ravel()
    except (BadZipFile, TypeError, ValueError, csv.Error):  # such as text among the rest
        return False
    if not row.keys() >= set(form.columns):
        return False
    if form.has_probabilities:
        return len(values) > 1 and values.min() >= 0 and abs(values.sum() - 1) < 1e-3
    return not len(values)


def _first_row(path: Path) -> dict[str, Any]:
    if path.suffix.lower() == ".npz":
        with ZipFile(path), np.load(path) as arrays:
            return {name: np.atleast_1d(arrays[name])[:1] for name in arrays if name != "classes"}
    if path.suffix.lower() == ".parquet":
        import pyarrow.parquet

        with pyarrow.parquet.ParquetFile(path) as table:
            return next((rows.to_pylist()[0] for rows in table.iter_batches(batch_size=1)), {})
    with path.open(encoding="utf-8-sig", newline="") as file:
        lines = csv.reader(file)
        return dict(zip(map(unguarded, next(lines, [])), next(lines, []), strict=True))
