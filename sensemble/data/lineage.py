"""Records which of the user's files a dataset was read from."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, TypedDict

from ..core.checksums import checksum
from ..core.hashing import fingerprint
from .source import Source

Role = Literal["train", "test", "spans", "labels"]
_MOST_LISTED = 20


class InputFile(TypedDict):
    """A file that was read, or a folder that stands for the `count` files read below it."""

    path: str
    role: Role
    bytes: int
    checksum: str
    count: int


def input_files(train: Source, test: Source | None) -> list[InputFile]:
    """Describe the files behind the training clips, the test clips and the spans."""
    return [
        *describe_files(train.read_from, "train"),
        *describe_files(test.read_from if test else (), "test"),
        *describe_files(train.span_files, "spans"),
    ]


def describe_files(paths: Sequence[Path], role: Role) -> list[InputFile]:
    """Give an entry for each file, or one for their common folder if there are many."""
    files = sorted(path.absolute() for path in paths if path.is_file())  # a pipe is read only once
    most = 1 if role == "test" else _MOST_LISTED  # the names of test files may hold their labels
    if len(files) <= most:
        return [_entry(file, role, [file], checksum(file)) for file in files]
    folder = os.path.dirname(os.path.commonprefix(list(map(str, files))))  # noqa: PTH120, RUF071
    return [_entry(Path(folder), role, files, fingerprint(*sorted(map(checksum, files))))]


def _entry(path: Path, role: Role, files: Sequence[Path], digest: str) -> InputFile:
    name = os.fsencode(path.resolve()).decode(errors="replace")
    size = sum(file.stat().st_size for file in files)
    return InputFile(path=name, role=role, bytes=size, checksum=digest, count=len(files))
