"""Opens text files, whether compressed or not, in UTF-8, UTF-16 or Windows-1252."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TextIO

import pyarrow as pa

from ....core import limits

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
LONGEST_LINE = 2**21
_NOT_ASCII = bytes(range(128, 256))


class TextFile:
    """A file of text, with its encoding."""

    def __init__(self, path: Path) -> None:
        self.path, self._compression = path, COMPRESSIONS.get(path.suffix.lower())
        self.encoding = "utf-8"
        if sample := self._first_block_beyond_ascii():
            from bs4 import UnicodeDammit

            decoded = UnicodeDammit(sample, user_encodings=["utf-8", "windows-1252", "latin-1"])
            self.encoding = str(decoded.original_encoding)

    @property
    def is_plain(self) -> bool:
        """Return whether the file is uncompressed UTF-8, which Arrow parses as it is."""
        return self.encoding == "utf-8" and self._compression is None

    def lines(self, longest: int = LONGEST_LINE) -> Iterator[str]:
        """Yield the lines, each of which ends in a line feed whatever the file uses."""
        with self._opened() as text:
            yield text.readline(longest).removeprefix("\ufeff")
            yield from iter(partial(text.readline, longest), "")

    @contextmanager
    def plain_copy(self, tidied: Callable[[str], str]) -> Iterator[Path]:
        """Yield a temporary copy in UTF-8. `tidied` is applied to blocks of whole lines."""
        with TemporaryDirectory(prefix="sensemble-") as folder, self._opened() as text:
            with (copy := Path(folder, "copy")).open("wb") as file:
                while block := text.read(LONGEST_LINE) + text.readline(LONGEST_LINE):
                    file.write(tidied(block.removeprefix("\ufeff")).encode())
                    limits.BYTES.check(file.tell(), f"{self.path}, unpacked,")
            yield copy

    def _opened(self) -> TextIO:
        return io.TextIOWrapper(self._bytes(), self.encoding)

    def _bytes(self) -> pa.NativeFile:
        return pa.input_stream(str(self.path), self._compression)

    def _first_block_beyond_ascii(self) -> bytes:
        """Return the bytes that show the encoding, since a large file does not fit in memory."""
        with self._bytes() as file:
            for number, block in enumerate(iter(partial(file.read, LONGEST_LINE), b"")):
                limits.BYTES.check(number * LONGEST_LINE, f"{self.path}, unpacked,")
                if not block.isascii():  # a full block may end in half a character
                    return block.rstrip(_NOT_ASCII) if len(block) == LONGEST_LINE else block
        return b""
