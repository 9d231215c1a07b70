"""The rows of a long table, sorted into clips and into time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from sensemble.core.clips import UNKNOWN, Annotation
from sensemble.core.errors import SensembleError, listing
from sensemble.core.folds import natural_order
from sensemble.readers.table import Table


@dataclass(frozen=True)
class Frames:
    table: Table
    ids: list[str]
    """In the order in which they first occur."""
    order: np.ndarray
    """The table's row for each frame, clip after clip."""
    clip_of: np.ndarray

    @classmethod
    def of(cls, table: Table, id: str, time: str | None) -> "Frames":
        """Without a time column, a clip's frames keep the file's order."""
        ids, clip_of = table.coded(id)
        if "" in ids:
            row = int((clip_of == ids.index("")).argmax())
            raise SensembleError(f"{table.origin}: '{id}' is empty in data row {row + 1}.")
        moments = np.arange(len(table)) if time is None else _moments(table, time)
        order = np.lexsort((moments, clip_of))
        frames = cls(table, ids, order, clip_of[order])
        if time is not None and len(twice := np.flatnonzero(frames.steps(moments[order]) == 0)):
            frame = int(np.flatnonzero(frames.continues)[twice[0]])
            raise SensembleError(
                f"{frames.place(frame)} has '{time}' {table.columns[time][order[frame]]} twice. "
                "Drop the repeated row, name the right columns with --id and --time, or list a "
                "coarse clock under 'ignore' in a file for --schema."
            )
        return frames

    @cached_property
    def continues(self) -> np.ndarray:
        """For each frame but the last, whether the next is of the same clip."""
        return self.clip_of[1:] == self.clip_of[:-1]

    @cached_property
    def bounds(self) -> np.ndarray:
        return np.searchsorted(self.clip_of, np.arange(len(self.ids) + 1))

    def place(self, frame: int) -> str:
        return f"{self.table.origin}: clip '{self.ids[self.clip_of[frame]]}'"

    def steps(self, values: np.ndarray) -> np.ndarray:
        """The changes from frame to frame within the clips."""
        return np.diff(values)[self.continues]

    def numbers(self, column: str) -> np.ndarray:
        numbers, text = self.table.parsed(column)
        if len(text):
            frame = int((self.order == text[0]).argmax())
            raise SensembleError(
                f"{self.place(frame)} has the text '{self.table.columns[column][text[0]]}' in the "
                f"numeric column '{column}' (data row {text[0] + 1}). Empty the cell or mend it."
            )
        return numbers[self.order]

    def annotation(self, column: str) -> Annotation:
        values, codes = self.table.coded(column)
        ordered = natural_order(filter(None, values))
        position = {"": UNKNOWN} | {value: index for index, value in enumerate(ordered)}
        return Annotation(ordered, np.array([position[its] for its in values])[codes[self.order]])

    def by_clip(self, column: str) -> list[str] | None:
        """Each clip's one value, which empty cells may interrupt, or None if it varies."""
        if (np.abs(self.steps(self.table.numbers(column)[self.order])) > 0).any():
            return None  # a signal, whose many values are not worth spelling out
        found = self.annotation(column)
        lowest, highest = self._extremes(found)
        if (lowest < highest).any():
            return None
        return ["" if code == UNKNOWN else found.values[code] for code in highest.tolist()]

    def require_by_clip(self, column: str) -> list[str]:
        if (values := self.by_clip(column)) is not None:
            return values
        found = self.annotation(column)
        lowest, highest = self._extremes(found)
        clip = int((lowest < highest).argmax())
        both = listing(f"'{found.values[codes[clip]]}'" for codes in (lowest, highest))
        raise SensembleError(
            f"{self.place(self.bounds[clip])} has more than one '{column}': {both}. "
            "A clip needs one. Check that --id and --label name the right columns."
        )

    def _extremes(self, found: Annotation) -> tuple[np.ndarray, np.ndarray]:
        starts, known = self.bounds[:-1], found.codes != UNKNOWN
        lowest = np.minimum.reduceat(np.where(known, found.codes, len(found.values)), starts)
        return lowest, np.maximum.reduceat(found.codes, starts)


def _moments(table: Table, time: str) -> np.ndarray:
    """Numbers, dates in ISO 8601 or times of day, as values that sort."""
    cells = table.columns[time]
    if pa.types.is_temporal(cells.type) and cells.type.bit_width == 64:
        cells = cells.cast(pa.int64())
    if pa.types.is_integer(cells.type) and not cells.null_count:
        return cells.to_numpy()  # nanoseconds do not fit a float
    numbers, text = table.parsed(time)
    if len(text):
        import pandas as pd

        values, codes = table.coded(time)
        dates = pd.to_datetime(values, format="ISO8601", errors="coerce", utc=True)
        if dates.isna().all():
            dates = pd.to_timedelta(values, errors="coerce")
        numbers = (dates - dates.min()).total_seconds().to_numpy()[codes]
    if len(unclear := np.flatnonzero(np.isnan(numbers))):
        raise SensembleError(
            f"{table.origin}: '{time}' is '{cells[unclear[0]].as_py() or ''}' in data row "
            f"{unclear[0] + 1}. Times must be numbers, or like 2026-01-31 12:00:00.25. "
            "To keep the rows' order, list the column under 'ignore' in a file for --schema."
        )
    return numbers
