"""Learns a long table's frame rate from its clock, and reports rates that differ."""

import numpy as np

from ....core.errors import option
from ..reading import Reading
from .frames import Frames

_SAME_RATE = 1.25
"""Rates within this factor of each other count as one, since phones' clocks wander."""
_MOST_COMPARED = 200


def learned_rate(
    frames: Frames, time: str | None, reading: Reading
) -> tuple[float | None, list[str]]:
    """Return the frames per second, if the schema or the clock gives them, and notes on that."""
    clock = frames.clock
    if reading.schema.rate or clock is None or reading.keys.has_legacy_rules:
        return reading.schema.rate, []
    if (rate := clock.rate(frames.steps(clock.ticks))) is None:
        return None, []
    notes = []
    if reading.sensors:
        trained_at = reading.sensors[0].rate
        if trained_at and not 1 / _SAME_RATE < rate / trained_at < _SAME_RATE:
            notes.append(
                f"{frames.table.origin} has {rate:g} frames a second, and the training data has "
                f"{trained_at:g}. Resample it, since the model sees its movements at another speed."
            )
        return rate, notes
    if clock.is_guessed and clock.unit != "s":
        notes.append(
            f"'{time}' names no unit, and was taken to be in {clock.unit}. If {rate:g} frames a "
            f"second is wrong, set 'rate' in a file for {option('schema')}."
        )
    by_id = np.argsort(frames.ids)[:: max(1, len(frames.ids) // _MOST_COMPARED)]
    times = {clip: clock.ticks[frames.bounds[clip] : frames.bounds[clip + 1]] for clip in by_id}
    rates = {
        frames.ids[clip]: clock.rate(np.diff(ticks)) or rate
        for clip, ticks in times.items()
        if len(np.unique(ticks)) > 10
    }
    if rates and max(rates.values()) > _SAME_RATE * min(rates.values()):
        slowest, fastest = (extreme(rates, key=rates.__getitem__) for extreme in (min, max))
        notes.append(
            f"The clips differ in rate, from {rates[slowest]:g} frames a second ({slowest}) to "
            f"{rates[fastest]:g} ({fastest}). They are stored as they are."
        )
    return rate, notes
