"""Atomic writes: a file or folder appears complete, or not at all."""

import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_RETRY_SECONDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 1)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield the path of a draft, which takes the place of `path` if the block ends without error.

    Until then the earlier file stays as it was, so a full disk or a kill loses nothing.
    """
    path = path.resolve()  # a link keeps pointing at the file
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".sensemble-{secrets.token_hex(4)}{path.suffix}")
    try:
        yield draft
        if path.exists():
            shutil.copymode(path, draft)
        put_in_place(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def put_in_place(draft: Path, path: Path) -> None:
    """Flush a file or folder to disk and rename it, so that a power cut cannot leave half of it.

    `draft` and `path` must be on the same file system.
    """
    for file in filter(Path.is_file, [draft, *draft.rglob("*")]):
        with file.open("rb+") as content:
            os.fsync(content.fileno())
    for pause in _RETRY_SECONDS:
        try:
            draft.replace(path)
            return
        except PermissionError:  # Windows refuses while a reader or a virus scanner has either open
            time.sleep(pause)
    draft.replace(path)
