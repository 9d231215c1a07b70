"""What is worth knowing about a dataset before anything is trained on it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from sensemble.core.clips import Clip, Clips
from sensemble.core.errors import counted, listing
from sensemble.core.folds import natural_order
from sensemble.core.sensors import Sensor
from sensemble.core.source import Source


class Inspection:
    """Looks at the training clips as they are stored."""

    def __init__(self, source: Source) -> None:
        self._source, self._moves = source, list[bool]()
        self._ranges = {its.name: np.full((2, *its.shape), np.nan) for its in source.sensors}
        self.watched = replace(source, clips=self._clips)

    def twins(self, clips: Clips) -> list[list[int]]:
        """The rows of each set of identical clips. Flat ones are alike by chance, and left out."""
        rows = defaultdict(list)
        for row in np.flatnonzero(self._moves).tolist():
            rows[clips.digests[row]].append(row)
        return [its for its in rows.values() if len(its) > 1]

    def findings(
        self, clips: Clips, labels: Sequence[str], folds: np.ndarray, test: Clips | None
    ) -> Iterator[str]:
        def example(rows: list[int]) -> str:
            return f"such as {listing(clips.ids[rows], most=3)}"

        if twins := self.twins(clips):
            count = counted(sum(map(len, twins)), "clip")
            if split := [rows for rows in twins if np.ptp(folds[rows])]:
                yield f"Your folds split identical clips, {example(split[0])}, which flatters CV."
            else:
                yield f"{count} have identical twins, {example(twins[0])}. Twins share a fold."
        if unlike := [rows for rows in twins if len({labels[row] for row in rows}) > 1]:
            yield f"Identical clips have different labels, {example(unlike[0])}."
        known = {clips.digests[row] for row in np.flatnonzero(self._moves)}
        if test is not None and len(shared := test.ids[[its in known for its in test.digests]]):
            yield f"Test clips that are also training clips: {listing(shared)}."
        folds_of = defaultdict(set)
        for label, fold in set(zip(labels, folds.tolist(), strict=True)):
            folds_of[label].add(fold)
        last = folds.max()
        if rare := natural_order(name for name, seen in folds_of.items() if len(seen) <= last):
            yield f"Classes with too few clips or subjects to be in every fold: {listing(rare)}."
        if lonely := [name for name in rare if len(folds_of[name]) == 1]:
            yield f"Classes that lie in one fold, and so always count as errors: {listing(lonely)}."
        if constant := [name for its in self._source.sensors for name in self._constant(its)]:
            yield f"Channels that are constant or empty throughout: {listing(constant)}."

    def _clips(self) -> Iterator[Clip]:
        for clip in self._source.clips():
            moves = False
            for name, values in clip.items():
                values = np.asarray(values, dtype=np.float32)
                low, high = np.fmin.reduce(values), np.fmax.reduce(values)
                seen, moves = self._ranges[name], moves or bool((low < high).any())
                seen[:] = np.fmin(seen[0], low), np.fmax(seen[1], high)
            self._moves.append(moves)
            yield clip

    def _constant(self, sensor: Sensor) -> list[str]:
        low, high = self._ranges[sensor.name].reshape(
            2, len(sensor.channels) or sensor.shape[0], -1
        )
        names = (
            sensor.channels or sensor.points or [f"{sensor.name}[{at}]" for at in range(len(low))]
        )
        return [
            name for name, varies in zip(names, (low < high).any(axis=1), strict=True) if not varies
        ]
