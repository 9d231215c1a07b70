"""The refusals that the readers share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...core.errors import SensembleError, is_outage

PYTHON_ROUTE = (
    "For any other form, load each clip as an array of channels × frames, and call "
    "ws.add_data(name, {'X': clips, 'y': labels, 'subject': subjects}) in Python."
)
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_LARGEST_LFS_POINTER = 1024


class NotDataError(SensembleError):
    """A file holds no sensor data, such as a README. In a folder it is counted, not refused."""

    def __init__(self, origin: object, reason: str = "", remedy: str = "") -> None:
        super().__init__(f"{origin} {reason}. {remedy}".strip() if reason else origin)
        self.reason = reason


def refuse_lfs_pointer(path: Path, size: int) -> None:
    """Refuse the small text file that Git LFS leaves in place of a file that was not fetched."""
    if size < _LARGEST_LFS_POINTER and path.read_bytes().startswith(_LFS_POINTER):
        raise SensembleError(
            f"{path} is a Git LFS pointer: the data itself was not downloaded. "
            "Run `git lfs pull` in its repository."
        )


@contextmanager
def damage_explained(path: Path, form: str) -> Iterator[None]:
    """Name the file when a library fails on it. Each library has errors of its own."""
    try:
        yield
    except Exception as error:
        if isinstance(error, SensembleError) or is_outage(error):
            raise
        cause = " ".join(str(error).split())[:300] or type(error).__name__
        raise SensembleError(f"{path} is damaged, or is not {form}: {cause}") from error
