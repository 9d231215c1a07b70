"""Opens NumPy's .npy and .npz files without loading them, and never unpickles."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy

from ....core import limits
from ....core.errors import SensembleError
from ..arrays.axes import Arrays, X
from ..refusals import damage_explained


@dataclass(frozen=True)
class StoredArray:
    """An array in a file, which can be read whole or one entry of its first axis at a time."""

    path: Path
    member: str | None
    """The array's file inside an archive."""
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        with self._opened() as file:
            return np.asarray(npy.read_array(file), dtype)

    def __iter__(self) -> Iterator[np.ndarray]:
        if self.fortran_order:  # its entries are interleaved
            yield from np.asarray(self)
            return
        count, *shape = self.shape
        size = math.prod(shape) * self.dtype.itemsize
        with self._opened() as file:
            _read_header(file)
            for _ in range(count):
                yield np.frombuffer(file.read(size), self.dtype).reshape(shape)

    @contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        if self.dtype.hasobject:
            name = (self.member or self.path.name).removesuffix(".npy")
            raise SensembleError(
                f"{self.path}: '{name}' holds pickled Python objects, which are unsafe to load. "
                "Pad clips to one length with NaN, and save text with np.asarray(..., dtype=str)."
            )
        with damage_explained(self.path, "a NumPy file"):
            if self.member is None:
                with self.path.open("rb") as file:
                    yield file
            else:
                with ZipFile(self.path) as archive, archive.open(self.member) as file:
                    yield file


def read(path: Path) -> Arrays:
    """Describe the arrays. The only array of an .npy file is called X."""
    arrays = {}
    with damage_explained(path, "a NumPy file"):
        if path.suffix.lower() == ".npy":
            with path.open("rb") as file:
                arrays[X] = StoredArray(path, None, *_read_header(file))
        else:
            with ZipFile(path) as archive:
                for member in filter(lambda name: name.endswith(".npy"), archive.namelist()):
                    with archive.open(member) as packed:
                        arrays[member[:-4]] = StoredArray(path, member, *_read_header(packed))
    size = sum(math.prod(array.shape) * array.dtype.itemsize for array in arrays.values())
    limits.BYTES.check(size, f"{path}, unpacked,")
    return arrays


def _read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    is_first_version = npy.read_magic(file) == (1, 0)
    return (npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0)(file)
