"""Notices which of the user's files a piece of code opens."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

from .local_imports import holds_libraries

_CODE, _SYSTEM = (".py", ".pyc", ".so", ".pyd"), ("/proc", "/sys", "/dev", "/etc", "/usr")
_opened: ContextVar[list[str] | None] = ContextVar("opened", default=None)


@contextmanager
def data_files_opened() -> Iterator[list[Path]]:
    """Yield a list, which after the block has the files that it read, other than code."""
    _listen()
    files: list[Path] = []
    names: list[str] = []
    token = _opened.set(names)
    try:
        yield files
    finally:
        _opened.reset(token)
    for file in (Path(name).resolve() for name in dict.fromkeys(names)):
        is_installed = holds_libraries(file) or any(map(file.is_relative_to, _SYSTEM))
        if file.is_file() and file.suffix not in _CODE and not is_installed:
            files.append(file)


@cache
def _listen() -> None:
    def notice(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and (names := _opened.get()) is not None:
            path, _, flags = arguments
            if not isinstance(path, int) and not flags & (os.O_WRONLY | os.O_RDWR):
                names.append(os.fsdecode(path))

    sys.addaudithook(notice)
