"""Reads data in memory: DataFrames, mappings of columns, arrays, and lists of any of these."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...core.errors import SensembleError, listing, repeats
from ..columns import ID_NAMES, LABEL_NAMES, as_text, plain_name
from ..source import Source
from .arrays.nested import ORIGIN, is_array, read_nested
from .arrays.stacks import is_one_hot
from .reading import Reading

_LEVELS = ("sequence_id", "frame")


def read_in_memory(what: Any, reading: Reading) -> Source:
    """Read arrays of clips, a table, a list of tables, or a pair of clips and labels."""
    columns = _as_columns(what)
    if "X" in columns and (labels := _from_one_hot(columns["X"], columns.get("y"))) is not None:
        columns["y"] = labels
    nested = [name for name, cells in columns.items() if is_array(next(iter(cells), None))]
    if nested and not _is_table(next(iter(columns[nested[0]]))):
        return read_nested({name: list(cells) for name, cells in columns.items()}, reading)

    # Imported late, so that an application that gives arrays needs no Arrow.
    from .recordings import read_recordings
    from .table_layouts import read_any_table
    from .tables.table import table_in_memory

    if not nested:
        return read_any_table(table_in_memory(columns), [], reading)
    frames = list(columns.pop(nested[0]))
    facts = {name: as_text(cells) for name, cells in columns.items()}
    if any(len(values) != len(frames) for values in facts.values()):
        raise SensembleError(f"{ORIGIN} needs as many entries in each column as it has recordings.")
    keys = reading.keys.find(ORIGIN, facts)
    ids = facts.pop(keys.id) if keys.id else [str(row) for row in range(len(frames))]
    tables = (
        table_in_memory(_as_columns(recording), f"The recording '{name}'")
        for recording, name in zip(frames, ids, strict=True)
    )
    return read_recordings(
        ORIGIN, tables, ids, facts.pop(keys.label) if keys.label else None, facts, reading
    )


def _as_columns(what: Any) -> dict[str, Any]:
    if isinstance(what, tuple) and len(what) == 2 and (labels := _from_one_hot(*what)) is not None:
        what = what[0], labels
    if (
        isinstance(what, tuple | list)
        and len(what) == 2
        and _is_data_frame(what[0])
        and _are_labels(what[1])
    ):
        return _with_labels(what[0], np.ravel(what[1]))
    if _is_data_frame(what):
        has_keys = not {*ID_NAMES, *LABEL_NAMES}.isdisjoint(map(plain_name, as_text(what.columns)))
        if tuple(what.index.names) in ((None, None), ("instances", "timepoints")) and not has_keys:
            what = what.rename_axis(_LEVELS)
        if repeated := repeats(as_text(what.columns)):
            raise SensembleError(f"The table has more than one column named {listing(repeated)}.")
        if levels := [name for name in what.index.names if name not in (None, *what.columns)]:
            what = what.reset_index(levels)
    if hasattr(what, "items"):
        columns = dict(zip(as_text(what.keys()), (cells for _, cells in what.items()), strict=True))
    elif (
        isinstance(what, tuple | list)
        and len(what) == 2
        and _are_labels(what[1])
        and not _are_labels(what[0])
    ):
        columns = {"X": what[0], "y": np.ravel(what[1])}
    elif is_array(what) and len(what) and isinstance(what[0], Mapping):
        names = dict.fromkeys(name for row in what for name in row)
        columns = {name: [row.get(name) for row in what] for name in names}
    else:
        columns = {"X": what}
    for name, cells in columns.items():
        if not is_array(cells):
            raise SensembleError(
                f"{ORIGIN}: '{name}' must be an array or a list, not {cells!r:.40}."
            )
    return columns


def _with_labels(frame: Any, labels: np.ndarray) -> dict[str, Any]:
    """Add labels to a DataFrame: one for each row, or for each clip of sktime's two-level index."""
    if frame.index.nlevels == 2:
        clip_of, clips = frame.index.get_level_values(0).factorize()
        frame = frame.rename_axis(_LEVELS)
        labels = labels[clip_of] if len(labels) == len(clips) else labels
    if len(labels) != len(frame):
        raise SensembleError(f"{ORIGIN} needs one label for each clip, and has {len(labels)}.")
    return _as_columns(frame) | {"label": labels}


def _from_one_hot(clips: Any, labels: Any) -> np.ndarray | None:
    """Return the classes that a one-hot matrix marks: its columns' names, or else their numbers."""
    shape: tuple[int, ...] = getattr(labels, "shape", ())
    if len(shape) != 2 or not is_array(clips) or not is_one_hot(marks := np.asarray(labels)):
        return None
    return np.asarray(getattr(labels, "columns", range(shape[1])))[marks.argmax(axis=1)]


def _are_labels(what: Any) -> bool:
    """Return whether this is one flat column, which a clip never is."""
    if not is_array(what) or isinstance(what, Mapping) or _is_table(what):
        return False
    return getattr(what, "shape", ())[1:] == (1,) or not is_array(next(iter(what), None))


def _is_table(what: Any) -> bool:
    return _is_data_frame(what) or (
        isinstance(what, list) and isinstance(next(iter(what), None), Mapping)
    )


def _is_data_frame(what: Any) -> bool:
    return hasattr(what, "columns") and hasattr(what, "index")
