"""Finds columns by name, whatever their case or spacing, and parses cells as text or numbers."""

import math
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from ..core.errors import SensembleError, listing, unknown

ID_NAMES = ("id", "ids", "sequence_id", "sample_id", "clip_id")
LABEL_NAMES = (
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
    """The names of the columns that hold the ids, the labels and, in a long table, the time."""

    id: str | None = None
    label: str | None = None
    time: str | None = None
    like: "Keys | None" = None
    """The training data's keys, which later files probably share."""
    within: tuple[str, ...] = ()
    """The columns, such as the subject, for each of whose values the ids start again."""
    legacy_rules: bool = False
    """Whether to use the first release's rules, which reproduce the datasets that it stored."""

    @property
    def has_legacy_rules(self) -> bool:
        """Return whether these keys, or the training data's, use the first release's rules."""
        return self.legacy_rules or (self.like is not None and self.like.legacy_rules)

    def find(self, origin: str, columns: Collection[str]) -> "Keys":
        """Resolve the id and label columns: those that were named, or else the usual ones."""
        like = self.like or Keys()
        is_axis = not self.has_legacy_rules and not {"x", "z"}.isdisjoint(map(plain_name, columns))
        labels = [*LABEL_NAMES, "y"] if is_axis else ["y", *LABEL_NAMES]
        return Keys(
            find_column(origin, columns, self.id, [*filter(None, [like.id]), *ID_NAMES]),
            find_column(origin, columns, self.label, [like.label] if like.label else labels),
            legacy_rules=self.has_legacy_rules,
        )


def find_column(
    origin: str, columns: Iterable[str], asked: str | None, usual: Sequence[str] = ()
) -> str | None:
    """Return the `asked` column, which must exist, or else the first `usual` one that does.

    Case and spacing are ignored. `origin` names the table in error messages.
    """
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
    """Convert cells to strings, so that `3`, `3.0`, `"3.0"` and `b"3"` all become `"3"`.

    None and NaN become the empty string.
    """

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
    """Return whether cells look like measurements: nearly all numbers, and not all whole ones."""
    numbers = [number for number in map(as_number, names) if math.isfinite(number)]
    return len(numbers) >= 0.9 * len(names) and any(number % 1 for number in numbers)


@lru_cache(maxsize=2**16)
def plain_name(name: str) -> str:
    """Normalise a column's name to lower case, with underscores for spaces."""
    return "_".join(name.casefold().split())


def snake_case(column: str) -> str:
    """Convert a name to snake case without its unit: `sensorTime (ms)` becomes `sensor_time`."""
    return plain_name(re.sub(r"(?<=[a-z])(?=[A-Z])|[(\[].*[)\]]", " ", column))
