"""Decides what a long table's column is for, by its name and its values.

A saved row number or a phase mark can give the label away, so neither may pass for a channel.
"""

import re
from typing import Literal

import numpy as np

from ...columns import snake_case
from ...folds.subjects import is_sure_subject
from .frames import Frames

Role = Literal["channel", "by clip", "by frame", "counter"]

# Without `index`, which on a glove is a finger. A saved row index shows in its values.
_COUNTER = re.compile(
    r"(.*_)?(id|idx|row|counter|frame|time|timestamp|timestep|date|datetime)(_?(s|ms|us|ns|no|num|number|index|\d+))?"
    r"|t|unnamed:_[\d.]+|__index_level_\d+__"
)
_MOST_MARKS = 100
_FEWEST_FOR_A_TREND = 8


def role_of(frames: Frames, column: str) -> Role:
    """Decide the role of a column whose name assigns it to no sensor."""
    if is_sure_subject(column) or frames.by_clip(column) is not None:
        return "by clip"
    if _COUNTER.fullmatch(snake_case(column)):
        return "counter"
    numbers, text = frames.table.parsed(column)
    if len(text) > np.count_nonzero(~np.isnan(numbers)):
        return "by frame" if len(frames.table.coded(column)[0]) <= _MOST_MARKS else "counter"
    values = frames.numbers(column)
    steps, known = frames.steps(values), values[~np.isnan(values)]
    steps, is_whole = steps[~np.isnan(steps)], bool((known == known.round()).all())
    distinct = len(np.unique(known)) if is_whole else 0
    ups, downs = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    goes_one_way = 9 * min(ups, downs) < max(ups, downs)  # a clock may jitter, and a counter wrap
    frames_per_mark = 4
    if frames.table.is_numbered:  # every column was meant as a channel, unless it is plainly none
        frames_per_mark = 12
        goes_one_way &= is_whole or len(values) >= _FEWEST_FOR_A_TREND * len(frames.ids)
    is_steady = frames_per_mark * int(np.count_nonzero(steps)) <= len(steps)
    if frames.table.is_numbered and 2 * len(known) < len(values):  # a slower sensor
        is_steady = False
    if is_whole and distinct <= _MOST_MARKS and is_steady:
        return "by frame"
    # A row number stays one even where the rows were shuffled or some were dropped.
    numbers_the_rows = is_whole and distinct == len(values) and np.ptp(known) < 100 * distinct
    numbers_the_rows &= not frames.table.is_numbered  # a few raw readings may all differ too
    return "counter" if goes_one_way or numbers_the_rows else "channel"


def varies(frames: Frames, column: str) -> bool:
    """Return whether the column holds numbers that change within some clip."""
    numbers, text = frames.table.parsed(column)
    is_numeric = len(text) < int(np.count_nonzero(~np.isnan(numbers)))
    return is_numeric and frames.by_clip(column) is None


def follows(frames: Frames, column: str, label: str) -> bool:
    """Return whether the column changes only where the label does, as the label's code would."""
    values = np.nan_to_num(frames.table.numbers(column)[frames.order], nan=-1e300)
    changes = frames.steps(values) != 0
    return (
        bool(changes.any())
        and not (changes & (frames.steps(frames.annotation(label).codes) == 0)).any()
    )
