"""Finds where a recording's takes start: its clock starts again, or an empty line ends one."""

import numpy as np

from .table import Table

_FEWEST_FRAMES = 4
_FEWEST_TAKES = 3
"""Fewer blocks than this may come from a stray empty line, unless they are equally long."""


def restarts(times: np.ndarray, clip_of: np.ndarray) -> np.ndarray:
    """List the rows at which a clip's clock goes back over times that it has covered already.

    Shuffled or reversed rows have none, and nor do pieces that were only saved out of order.
    """
    order = np.argsort(clip_of, kind="stable")
    times, clips = times[order], clip_of[order]
    steps, continues = np.diff(times), np.diff(clips) == 0
    goes_back, rises = (steps < 0) & continues, (steps > 0) & continues
    if not goes_back.any() or _FEWEST_FRAMES * goes_back.sum() > len(times) or not rises.any():
        return order[:0]
    leaps = goes_back & (steps < -1.5 * np.median(steps[rises]))  # less is a clock's jitter
    bounds = np.flatnonzero(np.r_[True, leaps | ~continues, True])
    overlapping = set()
    for start, leap, end in zip(bounds, bounds[1:-1], bounds[2:], strict=False):
        if leaps[leap - 1]:
            before, after = times[start:leap], times[leap:end]
            shorter, longer = sorted([before, after], key=len)
            shared = min(_count_within(before, after), _count_within(after, before))
            if len(longer) >= _FEWEST_FRAMES and shared >= max(2, len(shorter) / 2):
                overlapping.add(clips[leap])
    return order[1:][leaps & np.isin(clips[1:], list(overlapping))]


def pauses(table: Table, times: np.ndarray | None) -> np.ndarray:
    """List the rows after an empty line, except those at which the clock runs on unbroken."""
    rows = table.after_empty_lines
    if times is None or not len(rows):
        return rows
    steps = np.diff(times)
    usual = np.quantile(abs(np.delete(steps, rows - 1)), 0.99) if len(steps) > len(rows) else np.inf
    return rows[(steps[rows - 1] < 0) | (steps[rows - 1] > 3 * usual)]


def are_takes(starts: np.ndarray, clip_of: np.ndarray) -> bool:
    """Return whether empty lines before these rows plainly end takes, and are no stray ones."""
    if not len(starts):
        return False
    clips = clip_of.max() + 1
    lengths = np.diff(np.union1d(np.flatnonzero(np.diff(clip_of, prepend=-1, append=-1)), starts))
    is_common = 2 * len(np.unique(clip_of[starts])) > clips
    are_several = len(lengths) >= _FEWEST_TAKES * clips or (clips > 1 and np.ptp(lengths) == 0)
    return bool(is_common and are_several and np.median(lengths) >= _FEWEST_FRAMES)


def numbered_takes(
    ids: list[str], clip_of: np.ndarray, starts: np.ndarray
) -> tuple[list[str], np.ndarray]:
    """Start a take at each of these rows. Return ids such as `walk#2`, and each row's take."""
    order = np.argsort(clip_of, kind="stable")
    is_first = np.isin(order, starts) | (np.diff(clip_of[order], prepend=-1) != 0)
    take_of = np.empty_like(clip_of)
    take_of[order] = is_first.cumsum() - 1
    counts = np.bincount(clip_of[order[is_first]]).tolist()
    names = [
        f"{id}#{number + 1}" if count > 1 else id
        for id, count in zip(ids, counts, strict=True)
        for number in range(count)
    ]
    return names, take_of


def _count_within(times: np.ndarray, others: np.ndarray) -> int:
    return int(np.count_nonzero((times >= others.min()) & (times <= others.max())))
