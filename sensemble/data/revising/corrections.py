"""Reads a table of corrected labels, as it comes back from a spreadsheet."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ...core.errors import SensembleError, listing, option, unknown
from ..columns import ID_NAMES, LABEL_NAMES, Keys, as_number, as_text, find_column, plain_name
from ..readers.formats import read_table
from ..readers.label_table import without_repeated_headers
from ..readers.tables.table import Table, table_in_memory
from ..spelling import respelled

_CORRECTED = re.compile(r"(new|correct(ed|ion)?|true|fixed)[_-]?(label|class)?")
_LIKE_A_TYPO = 0.75


def corrections_table(given: Any) -> Table:
    """Open a file, a DataFrame, a mapping of columns, or a mapping from ids to labels."""
    if isinstance(given, str | PathLike):
        return read_table(Path(given))
    if hasattr(given, "columns"):
        has_ids_as_index = any(name not in (None, *given.columns) for name in given.index.names)
        given = given.reset_index() if has_ids_as_index else given
    elif not hasattr(given, "items"):
        raise SensembleError(
            f"{option('labels')} takes a file, a DataFrame, or a mapping from ids to labels."
        )
    elif all(isinstance(cell, str) or not hasattr(cell, "__len__") for _, cell in given.items()):
        given = {"id": as_text(given.keys()), "label": as_text(cell for _, cell in given.items())}
    return table_in_memory(given, "The table of corrections")


def read_corrections(
    table: Table, labels: Mapping[str, str], keys: Keys, metadata: Collection[str], exact: bool
) -> dict[str, str]:
    """Return the new label of each clip whose label the table changes.

    `labels` has each clip's present label by id, and `metadata` names the columns that hold other
    facts. With `exact`, any spelling is a class of its own.
    """
    id_column, columns = _columns(table, keys, metadata)
    table = without_repeated_headers(table, Keys(id_column))
    is_filled = np.any([np.array(table.text(name)) != "" for name in (id_column, *columns)], axis=0)
    table = table.filtered(is_filled) if is_filled.any() else table
    ids, classes = as_known(table.text(id_column), labels), sorted(set(labels.values()))
    if strangers := [clip for clip in dict.fromkeys(ids) if clip not in labels]:
        raise SensembleError(
            f"{table.origin} has ids that no training clip has: {listing(map(repr, strangers))}. "
            f"The clips' ids are like {listing(labels, most=3)}. If a spreadsheet turned ids into "
            "dates or rounded numbers, import that column as text."
        )
    stated = defaultdict[str, set[str]](set)
    for column in columns:
        cells = (as_known if exact else as_classes)(table.text(column), classes)
        for row, (clip, label) in enumerate(zip(ids, cells, strict=True)):
            if label and label not in classes and not exact:
                raise _unknown_class(", ".join(table.place(row)), label, classes)
            if not (label or len(columns) > 1 or _is_for_corrections(column)):
                raise SensembleError(
                    f"{', '.join(table.place(row))} has no '{column}' for the clip '{clip}'. Fill "
                    "it in, or delete the row to keep the clip's label."
                )
            stated[clip] |= {label} - {"", labels[clip]}
    if torn := [clip for clip in stated if len(stated[clip]) > 1]:
        raise SensembleError(
            f"{table.origin} corrects the clip '{torn[0]}' to both "
            f"{' and '.join(map(repr, sorted(stated[torn[0]])))}. Keep one."
        )
    return {clip: names.pop() for clip, names in stated.items() if names}


def as_known(names: Sequence[str], known: Collection[str]) -> list[str]:
    """Undo what a spreadsheet does to names that look like numbers, as when `007` becomes `7`."""
    if all(name in known for name in names):
        return list(names)
    by_number = defaultdict(list)
    for name in known:
        if math.isfinite(number := as_number(name)) and abs(number) < 1e15:  # 15 digits are kept
            by_number[number].append(name)
    meant = (by_number.get(as_number(name), []) if name not in known else [] for name in names)
    return [same[0] if len(same) == 1 else name for name, same in zip(names, meant, strict=True)]


def as_classes(labels: Sequence[str], classes: Sequence[str]) -> list[str]:
    """Spell labels as the classes that they plainly mean, and leave the others as they are."""
    return respelled(as_known(labels, set(classes)), classes)


def require_no_typos(origin: str, labels: Collection[str], classes: Sequence[str]) -> None:
    """Refuse a new class that is nearly a known one, unless only their numbers differ."""

    def letters(name: str) -> str:
        return re.sub(r"\d", "", name)

    for label in sorted(set(labels) - set(classes)):
        others = [name for name in classes if letters(name) != letters(label)]
        if len(others) == len(classes) and get_close_matches(label, others, 1, _LIKE_A_TYPO):
            raise _unknown_class(origin, label, classes)


def _unknown_class(place: str, label: str, classes: Sequence[str]) -> SensembleError:
    return SensembleError(
        f"{place}: {unknown('class', label, classes)} If it is a new class, add "
        f"{option('exact_labels', True)}."
    )


def _columns(table: Table, keys: Keys, metadata: Collection[str]) -> tuple[str, list[str]]:
    """Find the column of ids, and every column in which a label may have been corrected."""
    like, names = keys.like or Keys(), list(table.columns)
    usual = {plain_name(like.label or "y"), *LABEL_NAMES} - set(map(plain_name, metadata))
    id_column = find_column("", names, None, [*filter(None, [keys.id, like.id]), *ID_NAMES])
    if asked := keys.label and find_column("", names, None, [keys.label]):
        columns = [asked]
    else:
        columns = [name for name in names if plain_name(name) in usual or _is_for_corrections(name)]
    if id_column is None or not columns:
        raise SensembleError(
            f"{table.origin} has the columns {listing(names, most=8)}, and corrections need 'id' "
            f"and 'label'. Name other columns with {option('id')} and {option('label')}."
        )
    return id_column, columns


def _is_for_corrections(column: str) -> bool:
    return _CORRECTED.fullmatch(plain_name(column)) is not None
