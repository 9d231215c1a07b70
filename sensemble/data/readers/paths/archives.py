"""Unpacks what holds several files: a zip, or a workbook with several sheets."""

import shutil
from pathlib import Path, PurePosixPath
from zipfile import ZipFile, ZipInfo

from ....core import limits
from ....core.errors import SensembleError
from ..refusals import damage_explained, refuse_lfs_pointer

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
ENDINGS = (".zip", *_WORKBOOKS)


def unpack(path: Path, folder: Path) -> bool:
    """Unpack a file into an empty folder. Return False for a workbook that is only one table."""
    refuse_lfs_pointer(path, path.stat().st_size)
    if path.suffix.lower() in _WORKBOOKS:
        from ..formats.workbook import save_sheets

        return len(save_sheets(path, folder, only_several=True)) > 1
    with damage_explained(path, "a zip that can be opened"), ZipFile(path) as archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
        limits.FILES.check(len(members), path)
        # zipfile never yields more bytes than a member declares.
        limits.BYTES.check(
            size := sum(member.file_size for member in members), f"{path}, unpacked,"
        )
        if size > (free := shutil.disk_usage(folder).free):
            raise SensembleError(
                f"{path} unpacks to {size / 1e9:,.1f} GB, and the temporary folder has "
                f"{free / 1e9:,.1f} GB free. Set TMPDIR to a folder with more room."
            )
        for member in members:
            (file := folder / _place(path, member)).parent.mkdir(parents=True, exist_ok=True)
            with archive.open(member) as packed, file.open("xb") as unpacked:
                shutil.copyfileobj(packed, unpacked)
    return True


def _place(path: Path, member: ZipInfo) -> Path:
    """Return a member's path inside the folder. Links become plain files, so none leads outside."""
    name = PurePosixPath(member.filename.replace("\\", "/").lstrip("/"))
    if ".." in name.parts or any(Path(part).drive for part in name.parts):
        raise SensembleError(f"{path} has a file '{member.filename}', which would lie outside it.")
    return Path(*name.parts)
