"""Columns that are put aside on disk as a table is read, and come back one at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from tempfile import SpooledTemporaryFile
from weakref import finalize

import pyarrow as pa

_BYTES_IN_MEMORY = 2**24


class Columns(Mapping[str, pa.ChunkedArray]):
    """Each is loaded when it is asked for."""

    def __init__(self, loaders: Mapping[str, Callable[[], pa.ChunkedArray]]) -> None:
        self.loaders = loaders
        self._load = lru_cache(maxsize=2)(lambda name: loaders[name]())

    def __getitem__(self, name: str) -> pa.ChunkedArray:
        return self._load(name)

    def __contains__(self, name: object) -> bool:
        return name in self.loaders

    def __iter__(self) -> Iterator[str]:
        return iter(self.loaders)

    def __len__(self) -> int:
        return len(self.loaders)


class Shelf:
    """A temporary file, which stays in memory while it is small."""

    def __init__(self) -> None:
        self._file, self._end = SpooledTemporaryFile(_BYTES_IN_MEMORY), 0  # noqa: SIM115
        finalize(self, self._file.close)

    def put(self, content: memoryview) -> int:
        """Gives its place."""
        place = self._file.seek(self._end)
        self._end += self._file.write(content)
        return place

    def get(self, place: int, size: int) -> bytes:
        self._file.seek(place)
        return self._file.read(size)


class Spill:
    def __init__(self) -> None:
        self._shelf = Shelf()
        self._pieces: dict[object, list[tuple[pa.DataType, int, int]]] = defaultdict(list)

    def append(self, column: object, cells: pa.Array) -> None:
        content = pa.record_batch([cells], [""]).serialize()
        self._pieces[column].append(
            (cells.type, self._shelf.put(memoryview(content)), content.size)
        )

    def load(self, column: object) -> pa.ChunkedArray:
        """As text, if its pieces differ in type."""
        pieces = [
            pa.ipc.read_record_batch(self._shelf.get(place, size), pa.schema({"": kind}))[0]
            for kind, place, size in self._pieces[column]
        ]
        if len({piece.type for piece in pieces}) > 1:
            pieces = [piece.cast(pa.string()) for piece in pieces]
        return pa.chunked_array(pieces)
