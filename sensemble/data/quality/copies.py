"""Recognises clips that were seen before, even after rounding, resampling or a change of unit.

Each clip is reduced to a short sketch of its shape. A new clip is then compared in full with the
few known clips whose sketches are nearest.
"""

from collections.abc import Iterable

import numpy as np

from ..as_arrays import resampled
from ..clips import Clip, Clips

NO_ROW = -1
_SKETCH_SIZE, _CANDIDATES, _LEAST_SIMILARITY = 128, 3, 0.7
_PAIRS_AT_ONCE = 2**22
_FOUR_DIGITS = 6e-4
"""The largest relative error of a number that was saved with four significant digits."""
_OUTLINE_FRAMES, _FEWEST_RESAMPLED_VALUES = 32, 64
_RESAMPLED_VALUES, _RESAMPLED_STEPS = 0.98, 0.9
"""A resampled copy's values, and its steps from frame to frame, correlate at least this well."""
_BITS_OF_PROOF, _BITS_OF_A_CLOSE_FIT = 40, 5


def originals(new: Clips, known: Clips) -> np.ndarray:
    """Return the row of the known clip that each new clip is a copy of, or NO_ROW."""
    if not known.sensors:
        return np.full(len(new), NO_ROW)
    row_of = {digest: row for row, digest in enumerate(known.digests)}
    found = np.array([row_of.get(digest, NO_ROW) for digest in new.digests])
    rows = np.flatnonzero(found == NO_ROW)
    for row, candidates in zip(rows.tolist(), most_similar(new, rows, known), strict=True):
        copied = (other for other in candidates if other >= 0 and is_copy(new[row], known[other]))
        found[row] = next(copied, NO_ROW)
    rows = np.flatnonzero(found == NO_ROW)
    if len(rows) and len({*new.lengths[rows].tolist(), *known.lengths.tolist()}) > 1:
        sketches = _sketches(_shortened(known[row]) for row in range(len(known)))
        nearest = _nearest(_sketches(_shortened(new[row]) for row in rows.tolist()), sketches)[:, 0]
        for row, other in zip(rows.tolist(), nearest.tolist(), strict=True):
            if other != NO_ROW and _is_resampled(new[row], known[other]):
                found[row] = other
    return found


def moves(clip: Clip) -> bool:
    """Return whether any channel changes. Flat clips equal each other by chance."""
    return bool(_standardised(side_by_side(clip)).any())


def most_similar(new: Clips, rows: np.ndarray, known: Clips) -> np.ndarray:
    """List the known clips that are most like each of these new ones: (rows, candidates).

    The nearest comes first, and NO_ROW stands in where too few are alike.
    """
    nearest = np.full((len(rows), _CANDIDATES), NO_ROW)
    for length in np.intersect1d(new.lengths[rows], known.lengths):
        places = np.flatnonzero(new.lengths[rows] == length)
        others = np.flatnonzero(known.lengths == length)
        sketches = _sketches(known[row] for row in others.tolist())
        found = _nearest(_sketches(new[row] for row in rows[places]), sketches)
        nearest[places] = np.where(found == NO_ROW, NO_ROW, others[found])
    return nearest


def _nearest(sketches: np.ndarray, known: np.ndarray) -> np.ndarray:
    nearest = np.full((len(sketches), _CANDIDATES), NO_ROW)
    step = max(_PAIRS_AT_ONCE // len(known), 1)
    for start in range(0, len(sketches), step):
        similarity = sketches[start : start + step] @ known.T
        for rank in range(min(_CANDIDATES, len(known))):
            best = np.arange(len(similarity)), similarity.argmax(axis=1)
            is_alike = similarity[best] > _LEAST_SIMILARITY
            nearest[start : start + step, rank] = np.where(is_alike, best[1], NO_ROW)
            similarity[best] = -1
    return nearest


def _shortened(clip: Clip, frames: int = _OUTLINE_FRAMES) -> Clip:
    return {"": resampled(side_by_side(clip).T, frames).T}


def _is_resampled(first: Clip, second: Clip) -> bool:
    """Return whether clips of two lengths agree even in the noise that repetitions never share."""
    lengths = [len(next(iter(clip.values()))) for clip in (first, second)]
    a, b = (_shortened(clip, min(lengths))[""] for clip in (first, second))
    moving = np.count_nonzero(_standardised(a).any(axis=0))
    if lengths[0] == lengths[1] or len(a) < 8 or len(a) * moving < _FEWEST_RESAMPLED_VALUES:
        return False
    values = (_standardised(a) * _standardised(b)).sum()
    steps = (_standardised(np.diff(a, axis=0)) * _standardised(np.diff(b, axis=0))).sum()
    return bool(values > _RESAMPLED_VALUES * moving and steps > _RESAMPLED_STEPS * moving)


def is_copy(first: Clip, second: Clip) -> bool:
    """Return whether two clips differ only by rounding, and by each channel's scale and offset."""
    a, b = side_by_side(first), side_by_side(second)
    if a.shape != b.shape:
        return False
    if np.array_equal(a, b, equal_nan=True):
        return True
    unit_a, unit_b = _standardised(a), _standardised(b)
    correlation = (unit_a * unit_b).sum(axis=0)
    (slack_a, levels_a), (slack_b, levels_b) = _rounding(a), _rounding(b)
    fits = np.abs(unit_a - correlation * unit_b).max(axis=0) <= slack_a
    fits |= np.abs(unit_b - correlation * unit_a).max(axis=0) <= slack_b
    # Coarse channels fit each other easily. So the evidence is their levels beyond the two that a
    # scale and an offset explain or, where the fit is close, the frames at which they change.
    bits = -np.log2((1 - correlation**2).clip(min=_FOUR_DIGITS**2)) / 2
    changes = np.count_nonzero(np.diff(unit_a, axis=0), axis=0)
    evidence = np.where(bits >= _BITS_OF_A_CLOSE_FIT, changes, np.minimum(levels_a, levels_b))
    return bool(fits.all() and bits @ (evidence - 2).clip(min=0) >= _BITS_OF_PROOF)


def side_by_side(clip: Clip) -> np.ndarray:
    """Put a clip's sensors side by side: (frames, channels)."""
    parts = [values.reshape(len(values), -1) for values in clip.values()]
    return np.hstack(parts, dtype=np.float32).astype(np.float64)


def _centred(values: np.ndarray) -> np.ndarray:
    """Subtract each channel's mean, and put zeros where values are missing."""
    if not (is_missing := np.isnan(values)).any():
        return values - values.mean(axis=0)
    filled = np.where(is_missing, 0, values)
    return np.where(is_missing, 0, filled - filled.sum(axis=0) / (~is_missing).sum(axis=0).clip(1))


def _norms(centred: np.ndarray) -> np.ndarray:
    return np.linalg.norm(centred, axis=0).clip(min=1e-30)


def _standardised(values: np.ndarray) -> np.ndarray:
    return (centred := _centred(values)) / _norms(centred)


def _rounding(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return how far rounding may have moved each standardised channel, and its count of levels."""
    gaps = np.diff(np.sort(values, axis=0), axis=0)
    finest = np.where(gaps > 0, gaps, np.inf).min(axis=0, initial=np.inf)
    # Rounding moves a value by half a step, and the fitted scale and offset add a little.
    slack = 0.9 * finest + _FOUR_DIGITS * np.abs(np.nan_to_num(values)).max(axis=0)
    return slack / _norms(_centred(values)), (gaps > 0).sum(axis=0) + 1


def _sketches(clips: Iterable[Clip]) -> np.ndarray:
    """Project clips of one length so that their angles are kept: (clips, _SKETCH_SIZE)."""
    sketches, signs, buckets = [], np.empty(0), np.empty(0, np.int64)
    for clip in clips:
        values = _standardised(side_by_side(clip)).ravel()
        if not len(signs):
            rng = np.random.default_rng(0)
            signs, buckets = rng.choice([-1.0, 1.0], len(values)), rng.permutation(len(values))
            buckets %= _SKETCH_SIZE
        sketches.append(np.bincount(buckets, signs * values, _SKETCH_SIZE).astype(np.float32))
    stacked = np.stack(sketches)
    return stacked / _norms(stacked.T)[:, None]
