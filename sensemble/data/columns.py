"""Finding columns by name, however their names were typed, and reading cells as names."""

import math
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from ..core.errors import SensembleError, listing, unknown

ID_NAMES = ("id", "ids", "sequence_id", "sample_id", "clip_id")
_LABEL_NAMES = (
    "label",
    "labels",
    "target",
    "class",
    "gesture",
    "sign",
    "action",
    "letter",
    "activity",
)
_WHOLE_NUMBER = re.compile(r"^(-?[0-9]+)\.0$")


@dataclass(frozen=True)
class Keys:
    """Which columns hold the ids, the labels and, with one row a frame, the time."""

    id: str | None = None
    label: str | None = None
    time: str | None = None
    like: "Keys | None" = None
    """The training data's, which later files probably share."""
    within: tuple[str, ...] = ()
    """The columns for whose every value the ids start again, such as the subject."""
    original: bool = False
    """Whether to read as the first release did, by which the datasets it stored are known."""

    @property
    def is_original(self) -> bool:
        return self.original or (self.like is not None and self.like.original)

    def find(self, origin: str, columns: Collection[str]) -> "Keys":
        """Those that were asked for, or else the usual ones that exist."""
        like = self.like or Keys()
        is_axis = not self.is_original and not {"x", "z"}.isdisjoint(map(plain_name, columns))
        labels = [*_LABEL_NAMES, "y"] if is_axis else ["y", *_LABEL_NAMES]
        return Keys(
            find_column(origin, columns, self.id, [*filter(None, [like.id]), *ID_NAMES]),
            find_column(origin, columns, self.label, [like.label] if like.label else labels),
            original=self.is_original,
        )


def find_column(
    origin: str, columns: Iterable[str], asked: str | None, usual: Sequence[str] = ()
) -> str | None:
    """The column that was asked for, which must exist, or else the first of the usual ones."""
    names = list(columns)
    plain = list(map(plain_name, names))
    for wanted in usual if asked is None else [asked]:
        if wanted in names:
            return wanted
        if (key := plain_name(wanted)) in plain:
            alike = [name for name, other in zip(names, plain, strict=True) if other == key]
            if len(alike) > 1:
                raise SensembleError(f"{origin}: '{wanted}' could be any of {listing(alike)}.")
            return alike[0]
    if asked is not None:
        raise SensembleError(f"{origin}: {unknown('column', asked, names)}")
    return None


def as_text(values: Iterable[Any]) -> list[str]:
    """`3`, `3.0`, `"3.0"` and `b"3"` are the same name. None and NaN are the empty one."""

    def text(value: Any) -> str:
        if isinstance(value, bytes):
            return value.decode(errors="replace").strip()
        return "" if (written := str(value)) in ("None", "nan", "<NA>", "NaT") else written

    if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind in "iuU":
        values = values.tolist()  # NumPy's own scalars are slow
    names = [value.strip() if isinstance(value, str) else text(value) for value in values]
    return [_WHOLE_NUMBER.sub(r"\1", name) if name.endswith(".0") else name for name in names]


def as_number(name: str) -> float:
    """Read a cell as a number, with a decimal point or comma. Anything else is NaN."""
    try:
        return math.nan if "_" in name else float(name.replace(",", ".").replace("−", "-"))
    except ValueError:
        return math.nan


def holds_fractions(names: Collection[str]) -> bool:
    """Whether these cells are measurements: nearly all are numbers, and not all whole ones."""
    numbers = [number for number in map(as_number, names) if math.isfinite(number)]
    return len(numbers) >= 0.9 * len(names) and any(number % 1 for number in numbers)


@lru_cache(maxsize=2**16)
def plain_name(name: str) -> str:
    return "_".join(name.casefold().split())


def words_of(column: str) -> str:
    """`sensor_time` for `sensorTime (ms)`."""
    return plain_name(re.sub(r"(?<=[a-z])(?=[A-Z])|[(\[].*[)\]]", " ", column))
