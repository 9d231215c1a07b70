"""Sorts the rows of a long table by clip and by time."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ....core.errors import SensembleError, listing, option
from ....core.ordering import natural_order
from ...clips import UNKNOWN, Annotation
from ...clock import Clock
from .table import Table

_THOUSANDS = re.compile(r"-?\d{1,2}[.,]\d{3}")
_SPELLINGS = 8
"""A value may have this many spellings, such as with spaces or with `.0`."""


@dataclass(frozen=True)
class Frames:
    """A long table whose rows are sorted by clip, and within each clip by time."""

    table: Table
    ids: list[str]
    """The clips' ids, in the order in which they first occur."""
    order: np.ndarray
    """The table's row for each frame, clip after clip: (frames,)."""
    clip_of: np.ndarray
    """The index in `ids` of each frame's clip: (frames,)."""
    clock: Clock | None
    """The time of each frame, if the table has a time column."""
    is_split_at_empty_lines: bool

    @cached_property
    def continues(self) -> np.ndarray:
        """Return whether each frame is followed by one of the same clip: (frames - 1,)."""
        return self.clip_of[1:] == self.clip_of[:-1]

    @cached_property
    def bounds(self) -> np.ndarray:
        """Return each clip's first frame, and then the number of frames: (clips + 1,)."""
        return np.searchsorted(self.clip_of, np.arange(len(self.ids) + 1))

    @property
    def files(self) -> list[str]:
        """Return the file in which each clip starts, if the table was joined from several."""
        if len(self.table.parts) < 2:
            return []
        starts, origins = zip(*self.table.parts, strict=True)
        parts = np.searchsorted(starts, self.order[self.bounds[:-1]], side="right") - 1
        return [origins[part] for part in parts]

    def place(self, frame: int) -> str:
        """Name a frame's file and clip, for an error message."""
        return f"{self.table.place(self.order[frame])[0]}: clip '{self.ids[self.clip_of[frame]]}'"

    def steps(self, values: np.ndarray) -> np.ndarray:
        """Return the differences between consecutive frames, except across the ends of clips."""
        return np.diff(values)[self.continues]

    def numbers(self, column: str) -> np.ndarray:
        """Return a column as numbers in the order of the frames, refusing cells with text."""
        numbers, text = self.table.parsed(column)
        if len(text):
            frame = int((self.order == text[0]).argmax())
            raise SensembleError(
                f"{self.place(frame)} has the text '{self.table.columns[column][text[0]]}' in the "
                f"numeric column '{column}' ({self.table.place(text[0])[1]}). "
                "Empty the cell or mend it."
            )
        self._refuse_thousands(column, numbers)
        return numbers[self.order]

    def _refuse_thousands(self, column: str, numbers: np.ndarray) -> None:
        """Refuse a value such as 1,012 or 1.012 among whole hundreds, as it may mean 1012."""
        sizes = np.abs(numbers)
        is_marked = sizes % 1 > 0
        if is_marked.any() and 1 <= sizes[is_marked].min() <= sizes[
            is_marked
        ].max() < 100 <= np.nanmax(sizes):
            cells = self.table.columns[column].filter(is_marked).unique().to_pylist()
            if all(_THOUSANDS.fullmatch(str(cell).strip()) for cell in cells) and isinstance(
                cells[0], str
            ):
                file, row = self.table.place(int(is_marked.argmax()))
                raise SensembleError(
                    f"{file}: '{column}' has '{cells[0]}' in {row}, among whole hundreds. If that "
                    "marks thousands, save the file without such marks; if not, add a decimal."
                )

    def annotation(self, column: str) -> Annotation:
        """Encode a column as a label for each frame."""
        values, codes = self.table.coded(column)
        ordered = natural_order(filter(None, values))
        position = {"": UNKNOWN} | {value: index for index, value in enumerate(ordered)}
        return Annotation(
            ordered, np.array([position[value] for value in values])[codes[self.order]]
        )

    def by_clip(self, column: str) -> list[str] | None:
        """Return each clip's one value, ignoring empty cells, or None if it varies in a clip."""
        cells, most = self.table.columns[column], _SPELLINGS * len(self.ids)
        if any(len(some.unique()) > most for some in (cells[: 8 * most], cells)):
            return None  # a signal, whose many values are not worth spelling out
        annotation = self.annotation(column)
        lowest, highest = self._extremes(annotation)
        if (lowest < highest).any():
            return None
        return ["" if code == UNKNOWN else annotation.values[code] for code in highest.tolist()]

    def require_by_clip(self, column: str) -> list[str]:
        """Return each clip's one value, or raise an error that names a clip with several."""
        if (values := self.by_clip(column)) is not None:
            return values
        annotation = self.annotation(column)
        lowest, highest = self._extremes(annotation)
        clip = int((lowest < highest).argmax())
        both = listing(f"'{annotation.values[codes[clip]]}'" for codes in (lowest, highest))
        raise SensembleError(
            f"{self.place(self.bounds[clip])} has more than one '{column}': {both}. "
            f"A clip needs one. Check that {option('id')} and {option('label')} name "
            f"the right columns, or cut "
            f"continuous recordings with {option('window')}."
        )

    def _extremes(self, annotation: Annotation) -> tuple[np.ndarray, np.ndarray]:
        starts, known = self.bounds[:-1], annotation.codes != UNKNOWN
        lowest = np.minimum.reduceat(
            np.where(known, annotation.codes, len(annotation.values)), starts
        )
        return lowest, np.maximum.reduceat(annotation.codes, starts)
