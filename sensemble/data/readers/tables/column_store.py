"""Keeps a table's columns on disk as it is read, and loads them back one at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import groupby
from tempfile import SpooledTemporaryFile
from weakref import finalize

import pyarrow as pa

_BYTES_IN_MEMORY = 2**24
_PIECES_IN_MEMORY = 2**15

Load = Callable[[Sequence[str]], pa.Table]
"""A loader returns the columns of the given names, in that order."""


class Columns(Mapping[str, pa.ChunkedArray]):
    """A mapping of a table's columns, each of which is loaded when it is asked for."""

    def __init__(self, names: Iterable[str], load: Load) -> None:
        self._names, self.load = dict.fromkeys(names), load

    def __getitem__(self, name: str) -> pa.ChunkedArray:
        if name not in self._names:
            raise KeyError(name)
        return self._recent(name)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    @cached_property
    def _recent(self) -> Callable[[str], pa.ChunkedArray]:
        load = self.load
        return lru_cache(maxsize=2)(lambda name: load([name])[0])


class ScratchFile:
    """A temporary file, which stays in memory while it is small."""

    def __init__(self) -> None:
        self._file, self._end = SpooledTemporaryFile(_BYTES_IN_MEMORY), 0  # noqa: SIM115
        finalize(self, self._file.close)

    def put(self, content: memoryview) -> int:
        """Append bytes, and return their offset in the file."""
        place = self._file.seek(self._end)
        self._end += self._file.write(content)
        return place

    def get(self, place: int, size: int) -> bytes:
        """Read `size` bytes from the offset `place`."""
        self._file.seek(place)
        return self._file.read(size)


class ColumnStore:
    """Collects tables in memory, and writes them to disk column by column once they grow large."""

    def __init__(self) -> None:
        self._waiting: list[pa.Table] = []
        self._waiting_bytes = self._waiting_pieces = 0
        self._pieces: dict[str, list[tuple[pa.DataType, int, int]]] = defaultdict(list)

    def append(self, table: pa.Table) -> None:
        """Add rows to the columns of these names."""
        self._waiting.append(table)
        self._waiting_bytes += table.get_total_buffer_size()
        self._waiting_pieces += table.num_columns
        if self._waiting_bytes > _BYTES_IN_MEMORY or self._waiting_pieces > _PIECES_IN_MEMORY:
            self._flush()

    def load(self, names: Sequence[str]) -> pa.Table:
        """Load these columns. A column whose pieces differ in type is returned as text."""
        if len(self._waiting) == 1 and not self._pieces:
            return self._waiting[0].select(names)
        self._flush()
        return pa.table([self._column(name) for name in names], names=names)

    @cached_property
    def _scratch(self) -> ScratchFile:
        return ScratchFile()

    def _flush(self) -> None:
        for _, alike in groupby(self._waiting, key=lambda table: table.schema):
            table = pa.concat_tables(alike)
            for name, column in zip(table.column_names, table.itercolumns(), strict=True):
                for batch in pa.table([column], [""]).combine_chunks().to_batches():
                    content = batch.serialize()
                    place = self._scratch.put(memoryview(content))
                    self._pieces[name].append((column.type, place, content.size))
        self._waiting, self._waiting_bytes, self._waiting_pieces = [], 0, 0

    def _column(self, name: str) -> pa.ChunkedArray:
        pieces = [
            pa.ipc.read_record_batch(self._scratch.get(place, size), pa.schema({"": kind}))[0]
            for kind, place, size in self._pieces[name]
        ]
        if len({piece.type for piece in pieces}) > 1:
            pieces = [piece.cast(pa.string()) for piece in pieces]
        return pa.chunked_array(pieces)
