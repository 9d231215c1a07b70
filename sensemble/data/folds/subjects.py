"""Recognises the columns that name a clip's subject, session or recording."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Literal

from ..columns import holds_fractions

GroupKind = Literal["person", "session", "recording"]

NUMBERED = "(?:s|ids?|no|nr|num|number|name|code|idx|index|key|uuid)?"
"""The endings that a column's name may have, as in `subject_no`."""

_SURE = re.compile(
    r"(group|subject|participant|signer|person|user|patient|volunteer)(s|[ _-]?ids?)?",
    re.IGNORECASE,
)
# Likeliest first. Beside `subject`, a column `group` is more likely the study's arm.
_NAMES: tuple[tuple[GroupKind, str], ...] = (
    ("person", "subject|subj|sbj|participant|signer|person|people|user|usr|patient|volunteer"),
    ("person", "performer|wearer|athlete|actor|speaker|player|writer|individual|respondent"),
    ("person", "pid|uid|sub|ppt|driver|rider|runner|swimmer|dancer|worker|student|child|infant"),
    ("person", "group"),
    ("session", "session|sess|visit|experiment|exp(?=.)"),
    ("recording", "recording|video|rec(?=.)|record(?=.)"),
)
_PATTERNS = [re.compile(f"(?:id)?(?:{stems}){NUMBERED}") for _, stems in _NAMES]
_YES_OR_NO = {"yes", "no", "true", "false"}


def is_sure_subject(name: str) -> bool:
    """Return whether a column of this name holds subjects, whatever its values look like."""
    return _SURE.fullmatch(name.strip()) is not None


def group_kind(name: str) -> GroupKind | None:
    """Say what a column of this name tells apart, if it is a usual name for a group."""
    rank = _rank(name)
    return None if rank is None else _NAMES[rank][0]


def group_columns(names: Iterable[str], only_sure: bool = False) -> list[str]:
    """List the columns whose names are those of groups: people first, then sessions."""
    named = filter(is_sure_subject if only_sure else group_kind, names)
    return sorted(named, key=lambda name: (_rank(name), not is_sure_subject(name), name.lower()))


def could_be_groups(distinct: Collection[str], rows: int) -> bool:
    """Return whether these values could name groups, unlike a measurement, a flag or an id."""
    return (
        1 < len(distinct) <= 0.9 * rows
        and not holds_fractions(distinct)
        and not all(value.lower() in _YES_OR_NO for value in distinct)
    )


def possible_groups(columns: Mapping[str, Sequence[str]], labels: Sequence[str]) -> list[str]:
    """List the columns that could be the group, by their names or else by their values."""

    def is_possible(name: str) -> bool:
        values = columns[name]
        distinct = set(values)
        if group_kind(name):
            return 1 < len(distinct) < len(values)
        return (
            could_be_groups(distinct, len(values) // 2 + 1)
            and not name.lower().startswith("has_")
            and len(set(zip(labels, values, strict=True))) > len(set(labels))
        )

    return list(filter(is_possible, dict.fromkeys([*group_columns(columns), *columns])))


def letters_of(name: str) -> str:
    """Reduce a column's name to lower case without separators: `subjectno` for `Subject No.`."""
    return re.sub(r"[\W_]", "", name.casefold())


def _rank(name: str) -> int | None:
    letters = letters_of(name)
    return next((rank for rank, names in enumerate(_PATTERNS) if names.fullmatch(letters)), None)
