"""Finds duplicates, leaks, rare classes and dead channels in a dataset as it is added."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ...core.errors import counted, listing, option
from ...core.ordering import natural_order
from ..clips import Clip, Clips
from ..folds.fold import GAP, TRAIN_ONLY
from ..folds.splitter import Folding, Ties
from ..sensors import Sensor
from ..source import Source
from .label_leaks import ChannelMeans, channel_names
from .overlaps import FrameHashes
from .rescaled import comparable


class Inspection:
    """Gathers statistics while the clips of `watched` are stored, and then words notes on them."""

    def __init__(self, source: Source, labels: Sequence[str]) -> None:
        self._source, self._labels, self._moves = source, labels, list[bool]()
        self._ranges = {
            sensor.name: np.full((2, *sensor.shape), np.nan) for sensor in source.sensors
        }
        self._means = ChannelMeans(source.sensors, labels)
        self._hashes, self._test_hashes = FrameHashes(), FrameHashes()
        self.watched = replace(source, clips=self._clips)

    def watching_test(self, test: Source) -> Source:
        """Wrap the test source, so that its frames are hashed as they are read."""

        def clips() -> Iterator[Clip]:
            for clip in test.clips():
                self._test_hashes.add(comparable(clip))
                yield clip

        return replace(test, clips=clips)

    def ties(self, clips: Clips) -> Ties:
        """Find duplicate and overlapping clips. Flat clips match by chance, and are ignored."""
        rows, digests = defaultdict(list), clips.digests
        for row in np.flatnonzero(self._moves).tolist():
            rows[digests[row]].append(row)
        return Ties(
            [duplicates for duplicates in rows.values() if len(duplicates) > 1],
            [pair for pair in self._hashes.overlaps() if digests[pair[0]] != digests[pair[1]]],
        )

    def notes_on_ties(self, ties: Ties, folds: np.ndarray, is_windowed: bool) -> Iterator[str]:
        """Yield notes on duplicate and overlapping clips, and on whether the folds split them."""

        def example(rows: Sequence[int]) -> str:
            return f"such as {listing((self._source.ids[row] for row in rows), most=3)}"

        def split(sets: Sequence[Sequence[int]]) -> Sequence[int] | None:
            return next(
                (rows for rows in sets if len({folds[at] for at in rows} - {GAP}) > 1), None
            )

        duplicates, pairs = ties.duplicates, [overlap[:2] for overlap in ties.overlaps]
        for kind, rows in {"identical": split(duplicates), "overlapping": split(pairs)}.items():
            if rows:
                yield (
                    f"Your folds split {kind} clips, {example(rows)}, which flatters CV. "
                    f"Without {option('fold_column')}, such clips share a fold."
                )
        if duplicates and not split(duplicates):
            count = counted(sum(map(len, duplicates)), "clip")
            yield f"{count} have duplicates, {example(duplicates[0])}. Duplicates share a fold."
        if pairs and not is_windowed and not split(pairs):
            count = counted(len(np.unique(pairs)), "clip")
            yield f"{count} overlap others, {example(min(pairs))}. No two folds share their frames."
        if unlike := [rows for rows in duplicates if len({self._labels[row] for row in rows}) > 1]:
            yield f"Identical clips have different labels, {example(unlike[0])}."

    def notes_on_test(self, clips: Clips, test: Clips, copies: Sequence[int] = ()) -> Iterator[str]:
        """Yield notes on test clips that duplicate or overlap training clips.

        `copies` are test rows that are known to be training clips, though not exactly.
        """
        known = {clips.digests[row] for row in np.flatnonzero(self._moves)}
        is_duplicate = np.array([digest in known for digest in test.digests])
        is_duplicate[list(copies)] = True
        if is_duplicate.any():
            yield f"Test clips that are also training clips: {listing(test.ids[is_duplicate])}."
        rows = [
            row for row in self._test_hashes.rows_overlapping(self._hashes) if not is_duplicate[row]
        ]
        if rows:
            yield (
                f"Test clips that overlap training clips: {listing(test.ids[rows])}. Their score "
                "will be too high, so take the test clips from other recordings."
            )

    def notes_on_classes(self, folding: Folding) -> Iterator[str]:
        """Yield notes on classes that are missing from some folds."""
        folds_of = defaultdict[str, set[int]](set)
        for label, fold in set(zip(self._labels, folding.folds.tolist(), strict=True)):
            folds_of[label] |= {fold} - {GAP}
        last = folding.folds.max()
        rare = natural_order(
            name for name in folds_of if len(folds_of[name] - {TRAIN_ONLY}) <= last
        )
        if rare:
            yield f"Classes with too few clips or subjects to be in every fold: {listing(rare)}."
        if in_one_fold := [
            name for name in rare if len(folds_of[name]) == 1 and min(folds_of[name]) >= 0
        ]:
            yield (
                "Classes that lie in one fold, and so always count as errors: "
                f"{listing(in_one_fold)}. "
                f"Record them {'in other groups too' if folding.group_column else 'more often'}."
            )

    def notes_on_channels(self) -> Iterator[str]:
        """Yield notes on channels that are constant, or that leak the label."""
        if constant := [name for sensor in self._source.sensors for name in self._constant(sensor)]:
            yield f"Channels that are constant or empty throughout: {listing(constant)}."
        if leaking := self._means.leaking_channels():
            yield (
                f"Channels whose mean predicts the label almost by itself: {listing(leaking)}. "
                "If one is no measurement, such as the label's code, add the data without it."
            )

    def _clips(self) -> Iterator[Clip]:
        for row, clip in enumerate(self._source.clips()):
            moves = False
            for name, values in clip.items():
                values = np.asarray(values, dtype=np.float32)
                low, high = np.fmin.reduce(values), np.fmax.reduce(values)
                seen, moves = self._ranges[name], moves or bool((low < high).any())
                seen[:] = np.fmin(seen[0], low), np.fmax(seen[1], high)
            self._moves.append(moves)
            self._means.add(row, clip)
            self._hashes.add(comparable(clip))
            yield clip

    def _constant(self, sensor: Sensor) -> list[str]:
        names = channel_names(sensor)
        low, high = self._ranges[sensor.name].reshape(2, len(names), -1)
        return [
            name for name, varies in zip(names, (low < high).any(axis=1), strict=True) if not varies
        ]
