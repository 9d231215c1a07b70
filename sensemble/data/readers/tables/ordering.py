"""Puts a long table's rows in order: finds its clock, splits its takes, and sorts the frames."""

from dataclasses import replace

import numpy as np

from ....core.errors import SensembleError, counted, listing, option
from ...clock import Clock
from ...columns import Keys, plain_name
from ..reading import Reading
from ..refusals import PYTHON_ROUTE
from . import clocks, takes
from .frames import Frames
from .restarts import CLIP
from .table import Table

_MOST_SENSORS = 32


def in_order(
    table: Table, keys: Keys, reading: Reading, are_files: bool
) -> tuple[Keys, Frames, list[str]]:
    """Sort the rows. Return the keys with the clock that was found, the frames, and notes.

    `are_files` says that each id names a whole file, so that its empty lines may end takes.
    """
    ids, clip_of = table.coded(id := CLIP if keys.within else str(keys.id))
    if "" in ids:
        file, row = table.place(int((clip_of == ids.index("")).argmax()))
        raise SensembleError(f"{file}: '{id}' is empty in {row}.")
    time = keys.time or clocks.likely_clock(table, clocks.candidates(table, reading), clip_of)
    clock = None if time is None else clocks.read_clock(table, time, clip_of)
    none, notes = clip_of[:0], []
    restarts = none if clock is None or keys.legacy_rules else takes.restarts(clock.ticks, clip_of)
    pauses = none
    if are_files and not keys.legacy_rules and not reading.spans:
        pauses = takes.pauses(table, None if clock is None else clock.ticks)
        is_later_file, known = reading.sensors is not None, reading.files.empty_lines_end_takes
        pauses = pauses if (known if is_later_file else takes.are_takes(pauses, clip_of)) else none
    if len(starts := np.union1d(restarts, pauses)):
        file, row = table.place(int(starts[0]))
        cause = "an empty line" if len(pauses) else f"'{time}' starting again"
        split = len(np.unique(clip_of[starts]))
        notes.append(
            f"Split {counted(split, 'recording')} into {split + len(starts):,} takes, each ended "
            f"by {cause}. The first such place is before {row} of {file}."
        )
        ids, clip_of = takes.numbered_takes(ids, clip_of, starts)
    order = np.lexsort((np.arange(len(table)) if clock is None else clock.ticks, clip_of))
    in_frames = clock and replace(clock, ticks=clock.ticks[order])
    frames = Frames(table, ids, order, clip_of[order], in_frames, len(pauses) > 0)
    if time is not None and in_frames is not None:
        _check_equal_times(frames, time, in_frames)
    return replace(keys, time=time), frames, notes


def _check_equal_times(frames: Frames, time: str, clock: Clock) -> None:
    """Refuse equal time stamps, unless they come from a coarse clock in a file that is in order."""
    ties = np.flatnonzero((np.diff(clock.ticks) == 0) & frames.continues)
    if not len(ties):
        return
    table, first = frames.table, int(ties[0])
    are_common = 4 * len(ties) > len(frames.order)
    start = (
        f"{frames.place(first)} has '{time}' {table.columns[time][frames.order[first]]} twice "
        f"({table.place(frames.order[first + 1])[1]})."
    )
    if are_common and (mixed := _alternating_columns(frames, ties, time)):
        raise SensembleError(
            f"{start} Those rows differ in {listing(mixed)}. If that tells sensors apart, call the "
            f"column 'sensor'. If it tells clips apart, name it with {option('group')}."
        )
    is_counter = clocks.counts_frames(time)
    if is_counter and are_common and (np.diff(frames.order)[ties] == 1).all():
        raise SensembleError(
            f"{start} It has several rows a frame, as a point cloud does, and a table needs one. "
            f"If each row is a frame after all, add {option('time', clocks.NO_CLOCK)}. "
            + PYTHON_ROUTE
        )
    if is_counter or (are_common and (np.diff(frames.order)[ties] != 1).mean() > 0.25):
        raise SensembleError(
            f"{start} Drop the repeated row, name the right columns with {option('id')}, "
            f"{option('time')} and {option('group')}, or keep the order of the rows with "
            f"{option('time', clocks.NO_CLOCK)}."
        )


def _alternating_columns(frames: Frames, ties: np.ndarray, time: str) -> list[str]:
    """List the columns of text or ids that take turns among rows with the same time."""
    table, found = frames.table, []
    for column in table.columns:
        if column != time and len(table.columns[column][:1000].unique()) <= _MOST_SENSORS:
            names, codes = table.coded(column)
            is_name = len(table.parsed(column)[1]) or plain_name(column).endswith(("id", "type"))
            differs = np.diff(codes[frames.order])[ties] != 0
            if is_name and len(names) <= _MOST_SENSORS and differs.mean() > 0.9:
                found.append(f"'{column}'")
    return found
