"""Converts training data whose files or subjects have their acceleration in different units."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...core.errors import listing
from ..sensors import Sensor
from ..source import Source
from ..units import GRAVITY, frames_near_gravity, includes_gravity


def in_one_unit(source: Source, group_column: str | None) -> tuple[Source, list[str]]:
    """Convert each file or group to the unit that most clips have, and return notes on that."""
    parts, notes = _parts(source, group_column), []
    for sensor in filter(includes_gravity, source.sensors if len(parts) > 1 else ()):
        shown = _units_shown(source, sensor, parts)
        clips = Counter(shown[part] for part in shown for _ in parts[part])
        if len(clips) < 2:
            continue
        target, factors = max(sorted(clips), key=clips.__getitem__), np.ones(len(source.ids))
        for unit in sorted(clips.keys() - {target}):
            names = [part for part in shown if shown[part] == unit]
            factors[np.concatenate([parts[name] for name in names])] = (
                GRAVITY[target] / GRAVITY[unit]
            )
            notes.append(f"Converted '{sensor.name}' of {listing(names)} from {unit} to {target}.")
        settled = replace(sensor, gravity=GRAVITY[target])
        sensors = [settled if other is sensor else other for other in source.sensors]
        source = replace(source.scaled({sensor.name: factors}), sensors=sensors)
    return source, notes


def _parts(source: Source, group_column: str | None) -> dict[str, list[int]]:
    """Group the rows by file, for files that hold several clips, and then by subject."""
    sizes, parts, blank = Counter(source.files), defaultdict(list), [""] * len(source.ids)
    groups: Sequence[str] = source.columns[group_column] if group_column else blank
    for row, (file, group) in enumerate(zip(source.files or blank, groups, strict=True)):
        names = [group, file * (sizes[file] > 1)]
        parts[" in ".join(filter(None, names)) or source.origin].append(row)
    return parts


def _units_shown(source: Source, sensor: Sensor, parts: dict[str, list[int]]) -> dict[str, str]:
    """Map each part to the unit in which most of its readings are near 1 g, if there is one."""
    near, known = np.zeros((len(source.ids), len(GRAVITY))), np.zeros(len(source.ids))
    for row, clip in enumerate(source.clips()):
        magnitudes = np.linalg.norm(clip[sensor.name], axis=1)
        near[row], known[row] = frames_near_gravity(magnitudes), np.count_nonzero(magnitudes >= 0)
    return {
        part: unit
        for part, rows in parts.items()
        for unit, frames in zip(GRAVITY, near[rows].sum(axis=0), strict=True)
        if 2 * frames > known[rows].sum()
    }
