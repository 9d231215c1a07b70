"""Teachers give soft labels that carry nothing of the fold on which their student is scored.

OOF probabilities would leak: the model that predicted a training row was trained on the student's
validation fold. So a teacher leaves out two folds, the row's and the student's.
"""

import logging
from collections.abc import Sequence
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np

from sensemble.core.checksums import DamagedFileError
from sensemble.core.hashing import fingerprint
from sensemble.core.identity import identity
from sensemble.core.settings import Settings
from sensemble.platform.execution.job_runner import JobRunner
from sensemble.platform.storage.tags import Kind, Tag
from sensemble.platform.tracking.experiment import Experiment
from sensemble.platform.tracking.records import Run
from sensemble.scoring.predictions import Predictions, average
from sensemble.trainers.job import TRAINER_VERSION, Job
from sensemble.trainers.recipe import Recipe
from sensemble.trainers.runtime.hardware import Hardware

_TEACHER_SETTINGS: Settings = {
    "soft_labels": 0.0,
    "seeds": 1,
    "refit": False,
    "early_stopping": None,
    "views": {},
}
_log = logging.getLogger(__name__)


class Teachers:
    """Trains one recipe's teachers. Students that differ only in `soft_labels` share them."""

    def __init__(self, experiment: Experiment, student: Recipe, runner: JobRunner) -> None:
        self._experiment, self._data, self._runner = experiment, experiment.data, runner
        self._recipe = student.model_copy(update=_TEACHER_SETTINGS)

    def pending_fits(self, held_out: Sequence[int], hardware: Hardware) -> set[str]:
        """Return the keys of the teachers that a student without these folds still needs."""
        keys = (self._key(pair, hardware) for pair in self._pairs(held_out))
        return {key for key in keys if self._stored(key) is None}

    def soft_labels(
        self, held_out: Sequence[int], ids: Sequence[str], student: Run, hardware: Hardware
    ) -> tuple[np.ndarray, float]:
        """For each of `ids`, average the teachers that saw neither it nor these folds.

        Return these soft labels, and the seconds spent on the teachers that had to be trained.
        """
        tasks = [
            partial(self._load_or_train, pair, student, hardware) for pair in self._pairs(held_out)
        ]
        predictions, seconds = zip(*self._runner.workers.run_parallel(tasks), strict=True)
        data = self._data.for_head(self._recipe.target)
        rows = data.clips.rows(ids)
        is_scored = data.fold_of[rows] >= 0  # no teacher leaves the others out, so labels stand in
        soft = np.eye(len(data.classes), dtype=np.float32)[data.labels[rows]]
        soft[is_scored] = average(predictions).select(np.array(ids)[is_scored]).probabilities
        return soft, sum(seconds)

    def _pairs(self, held_out: Sequence[int]) -> list[tuple[int, ...]]:
        pairs = combinations(range(len(self._data.folds)), 2)
        return [pair for pair in pairs if set(held_out) <= set(pair)]

    def _key(self, pair: Sequence[int], hardware: Hardware) -> str:
        recipe = identity(self._recipe)
        return fingerprint(recipe, self._data.fingerprint, TRAINER_VERSION, pair, repr(hardware))

    def _stored(self, key: str) -> Path | None:
        """Find the folder of a teacher's predictions. A damaged teacher counts as untrained."""
        for teacher in reversed(self._experiment.tagged(Tag.TEACHER, key)):
            try:
                return teacher.path("oof")
            except DamagedFileError:
                _log.warning("The teacher '%s' is damaged, and is not used.", teacher.name)
        return None

    def _load_or_train(
        self, pair: tuple[int, ...], student: Run, hardware: Hardware
    ) -> tuple[Predictions, float]:
        experiment, data, key = self._experiment, self._data, self._key(pair, hardware)
        with experiment.store.locks.holding(
            f"teacher {experiment.id} {key}", self._runner.while_waiting()
        ):
            if stored := self._stored(key):
                return Predictions.load(stored), 0.0
            job = Job.without(pair, self._recipe.settings(), data, hardware)
            title = f"{student.name} teacher without {job.name}"
            result = self._runner.run(job, student.run_id, title)
            classes = data.for_head(self._recipe.target).classes
            values = result.valid[self._recipe.output]
            oof = Predictions(np.array(job.valid_ids), classes, values, data.fingerprint, pair)
            run_id = experiment.create_run(title, Kind.FOLD, {Tag.PARENT: student.run_id})
            with experiment.artifacts(run_id) as folder:
                oof.save(folder / "oof")
            experiment.client.set_terminated(run_id)
            metrics = {"train_seconds": result.seconds}
            experiment.log(run_id, metrics=metrics, tags={Tag.TEACHER: key})
            self._runner.delete_checkpoints(job, student.run_id)
            self._runner.progress.note(f"{title} ({result.seconds:.0f} s)")
            return oof, result.seconds
