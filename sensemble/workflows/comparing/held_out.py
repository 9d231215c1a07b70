"""Relates a file's clips to one model: which of them it trained on, and what it predicts."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from sensemble.core.errors import SensembleError, listing
from sensemble.core.progress import Progress
from sensemble.data.clips import Clips
from sensemble.data.dataset import Dataset
from sensemble.data.quality.copies import NO_ROW, is_copy, originals
from sensemble.data.quality.near_overlaps import overlapping
from sensemble.data.sensors import require_same_sensors
from sensemble.data.source import Source
from sensemble.platform.storage import integrity
from sensemble.scoring.predictions import Predictions, positions
from sensemble.workflows.comparing.contenders import Contender
from sensemble.workflows.predict import predict


@dataclass(frozen=True)
class HeldOut:
    """A file as one model reads it. A file without sensors names the model's stored test clips."""

    model: Contender
    source: Source
    scratch: Path
    progress: Progress

    @property
    def data(self) -> Dataset:
        """The dataset that the model was trained on."""
        return self.model.experiment.data

    def seen_in_training(self) -> tuple[np.ndarray, np.ndarray]:
        """Mark the clips that are training clips, and those that share frames with one."""
        data, ids = self.data, np.array(self.source.ids)
        if self.source.sensors or self._has_test_clips:
            integrity.require_intact(data, self.model.experiment.folder.cache)
        if self.source.sensors:
            return _seen(self._clips, data.clips)
        # An id that has a test prediction names a test clip, even if a training clip has it too.
        is_copied = np.isin(ids, data.ids) & ~np.isin(ids, self._stored.ids)
        if data.test is None or not self._has_test_clips:
            return is_copied, np.zeros_like(is_copied)
        copies, overlaps = (data.test.ids[marks] for marks in _seen(data.test, data.clips))
        return is_copied | np.isin(ids, copies), np.isin(ids, overlaps)

    def predictions(self, rows: np.ndarray, units: Mapping[str, str], insist: bool) -> Predictions:
        """Predict these rows with the models, or else find them among the test predictions."""
        experiment, record = self.model.experiment, self.model.record
        members = (experiment.member(member) for member, _ in record.tree.shares())
        if self.source.sensors and all(member.has_models for member in members):
            clips = replace(self.source, clips=Source.of(self._clips, "").clips).subset(rows)
            clips = replace(clips, labels=None, notes=())
            return predict(
                experiment, record, clips, None, units, insist, self.progress
            ).predictions
        ids = np.array(self.source.ids)[rows]
        places = positions(np.array(list(self._test_ids(rows))), self._stored.ids)
        if (places == NO_ROW).any():
            why = "has no models to run" if self.source.sensors else "was given no sensors to read"
            raise SensembleError(
                f"'{self.model.name}' {why}, and has no test predictions for these clips of "
                f"{self.source.origin}: {listing(ids[places == NO_ROW])}. Compare on the test "
                f"clips of '{self.data.name}', with their labels."
            )
        return replace(self._stored, ids=ids, probabilities=self._stored.probabilities[places])

    def notes(self) -> Iterator[str]:
        """Say if only ids could show which clips the model was trained on."""
        if not (self.source.sensors or self._has_test_clips):
            yield (
                f"Without sensor values, only ids can show which clips '{self.model.name}' was "
                "trained on."
            )

    def _test_ids(self, rows: np.ndarray) -> Iterator[str]:
        """Name the test clip that each row is, by its values where both have any."""
        test, ids = self.data.test, self.source.ids
        if test is None or not (self._has_test_clips and self.source.sensors):
            yield from (ids[row] for row in rows.tolist())
            return
        copied, namesakes = originals(self._clips, test), positions(self._clips.ids, test.ids)
        for row in rows.tolist():
            if namesakes[row] != NO_ROW and is_copy(self._clips[row], test[namesakes[row]]):
                yield ids[row]
            else:
                yield "" if copied[row] == NO_ROW else test.ids[copied[row]]

    @property
    def _has_test_clips(self) -> bool:
        return self.data.test is not None and bool(self.data.test.sensors)

    @cached_property
    def _clips(self) -> Clips:
        require_same_sensors(self.source.sensors, self.data.clips.sensors, self.source.origin)
        return self.source.store(self.scratch, self.progress, only=())

    @cached_property
    def _stored(self) -> Predictions:
        try:
            return self.model.record.predictions("test")
        except SensembleError as error:
            can_run = self.data.clips.sensors and not self.source.sensors
            remedy = "Give a file of clips." if can_run else "Log or import them."
            raise SensembleError(f"{error} {remedy}") from None


def _seen(clips: Clips, training: Clips) -> tuple[np.ndarray, np.ndarray]:
    is_copied = originals(clips, training) != NO_ROW
    rows = overlapping(clips, training, np.flatnonzero(~is_copied))
    return is_copied, np.isin(np.arange(len(clips)), rows)
