"""Reads spreadsheets. A sheet is saved as CSV, so that it is understood as any CSV file is."""

import csv
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote
from zipfile import ZipFile, is_zipfile

from ....core import limits
from ....core.errors import SensembleError, listing
from ..refusals import NotDataError, damage_explained
from ..tables.table import Table
from . import csv_file


def read(path: Path) -> Table:
    """Read a workbook's only sheet that has any cells."""
    with TemporaryDirectory(prefix="sensemble-") as folder:
        sheets = save_sheets(path, Path(folder))
        if not sheets:
            raise NotDataError(path, "is empty")
        if len(sheets) > 1:
            raise SensembleError(
                f"{path} has the sheets {listing(sheet.stem for sheet in sheets)}. "
                "Save the one that you mean as a file of its own."
            )
        return csv_file.read(sheets[0], origin=str(path))


def save_sheets(path: Path, folder: Path, only_several: bool = False) -> list[Path]:
    """Write each sheet that has any cells into `folder`, as `NAME.csv`.

    With `only_several`, a workbook of one sheet is left unread.
    """
    from python_calamine import CalamineWorkbook

    files = []
    with damage_explained(path, "a spreadsheet that can be read"):
        if is_zipfile(path):
            with ZipFile(path) as archive:
                size = sum(member.file_size for member in archive.infolist())
            limits.BYTES.check(size, f"{path}, unpacked,")
        with warnings.catch_warnings(action="ignore"), CalamineWorkbook.from_path(path) as workbook:
            names = workbook.sheet_names
            for name in names if len(names) > 1 or not only_several else ():
                if (sheet := workbook.get_sheet_by_name(name)).height:
                    limits.COLUMNS.check(sheet.width, path)
                    files.append(folder / f"{_as_file_name(name)}.csv")
                    with files[-1].open("w", encoding="utf-8", newline="") as file:
                        csv.writer(file, delimiter="\t").writerows(sheet.iter_rows())
    return files


def _as_file_name(sheet: str) -> str:
    return "".join(quote(sign, safe="") if sign in '/\\:*?"<>|' else sign for sign in sheet)
