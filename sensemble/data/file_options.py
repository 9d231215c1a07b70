"""Defines `FileOptions`, which a dataset keeps so that later files are read as its own were."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from ..core.errors import SensembleError, option, repeats
from .columns import plain_name


@dataclass(frozen=True)
class FileOptions:
    """What had to be known about the training files in order to read them."""

    pattern: str | None = None
    """Where each file's path holds its facts, as in `{subject}/{label}_{take}.csv`."""
    columns: tuple[str, ...] = ()
    """The names of the columns, for files without a header."""
    channels: Literal["first", "last"] | None = None
    """Whether arrays have their channels before or after their frames, if the user said so."""
    span_columns: tuple[str, ...] = ()
    """The names of the columns, for spans files without a header."""
    empty_lines_end_takes: bool = False

    @classmethod
    def asked(
        cls, pattern: str | None, columns: str | Sequence[str] | None, first: bool, last: bool
    ) -> Self:
        """Validate the user's options."""
        if first and last:
            raise SensembleError(
                f"Choose {option('channels_first', True)} or {option('channels_last', True)}."
            )
        channels: Literal["first", "last"] | None = "first" if first else "last" if last else None
        return cls(pattern or None, split_names(columns, "columns"), channels)

    @classmethod
    def from_json(cls, fields: dict[str, Any] | None) -> Self:
        """Rebuild the options from their stored fields. The first release stored none."""
        stored = cls(**fields or {})
        return replace(
            stored, columns=tuple(stored.columns), span_columns=tuple(stored.span_columns)
        )


def split_names(text: str | Sequence[str] | None, keyword: str) -> tuple[str, ...]:
    """Validate the names that the option `keyword` gives, which may be one string with commas."""
    names = tuple(map(str.strip, text.split(",") if isinstance(text, str) else text or ()))
    if "" in names or repeats(map(plain_name, names)):
        raise SensembleError(
            f"{option(keyword)} needs a different name for each column, not '{','.join(names)}'."
        )
    return names
