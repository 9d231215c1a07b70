"""Cross-validation and refitting share this base, which finds a recipe's run and builds its jobs.

It passes each job to `job_runner.JobRunner`. The subclasses are in `cross_validation.py` and
`refit.py`.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace

from sensemble.core.hashing import fingerprint
from sensemble.core.identity import identity
from sensemble.core.progress import Progress
from sensemble.core.settings import to_yaml
from sensemble.data.folds.fold import Fold
from sensemble.platform.execution.job_runner import JobRunner, LogEpoch
from sensemble.platform.execution.teachers import Teachers
from sensemble.platform.execution.workers import Workers
from sensemble.platform.storage.tags import RECIPE_FILE, Kind, Tag
from sensemble.platform.storage.trust import trust
from sensemble.platform.tracking.experiment import Experiment
from sensemble.platform.tracking.logger import RunLogger
from sensemble.platform.tracking.records import Run
from sensemble.trainers.compatibility import adapted_to_data
from sensemble.trainers.job import TRAINER_VERSION, Fit, Job
from sensemble.trainers.recipe import Recipe
from sensemble.trainers.runtime.hardware import Hardware
from sensemble.trainers.runtime.machine import ResourceEstimate


class RecipeTraining(ABC):
    """Trains one recipe on one dataset, into one MLflow run.

    The same recipe and data always lead to the same run, whatever name is asked for.

    Args:
        experiment: The dataset and its runs.
        recipe: What to train. Parts that the data has no sensors for are listed in `left_out`.
        workers: Where the fits run.
        progress: Receives notes and progress bars.
        needs_weights: Whether to ignore an earlier run whose weights were deleted.
        estimate: What one fit needs, if the caller has measured that already.
    """

    def __init__(
        self,
        experiment: Experiment,
        recipe: Recipe,
        workers: Workers,
        progress: Progress,
        needs_weights: bool = False,
        estimate: ResourceEstimate | None = None,
    ) -> None:
        self._client = experiment.client  # now, so that no two threads import MLflow at once
        self._experiment, self._data, self._progress = experiment, experiment.data, progress
        self._workers, self._needs_weights = workers, needs_weights
        self._recipe, self.left_out = adapted_to_data(recipe, self._data)
        self._settings, self._output = self._recipe.settings(), self._recipe.output
        self.key = fingerprint(identity(self._recipe), self._data.fingerprint, TRAINER_VERSION)
        self.estimate = estimate or ResourceEstimate.of(self._recipe, self._data)
        self._runner = JobRunner(experiment.folder, self._data, self.estimate, workers, progress)
        self._teachers = Teachers(experiment, self._recipe, self._runner)

    @abstractmethod
    def missing_folds(self, folds: Sequence[Fold]) -> list[Fold]:
        """Return those of `folds` that have not been trained yet."""

    @abstractmethod
    def pending_fits(self, folds: Sequence[Fold]) -> set[object]:
        """Return a key for each fit that `complete` would run. A shared fit has one key."""

    @abstractmethod
    def reserve(self, name: str, folds: Sequence[Fold]) -> Run:
        """Return the run that `complete` will fill, and create it under `name` if it is new.

        Ties between runs go to the older one, so runs are created in order before threads start.
        """

    @abstractmethod
    def complete(self, name: str, folds: Sequence[Fold], rename: bool = False) -> Run:
        """Train what the run lacks and return it. With `rename`, an earlier run takes `name`."""

    @contextmanager
    def open(self, name: str) -> Iterator[RunLogger]:
        """Lock the recipe's run and yield its logger. A new run is called `name`."""
        run = self.reserve(name, self._data.folds)
        note = f"Waiting for another command, which trains '{run.name}'."
        with (
            self._progress.training(run.run_id),
            RunLogger(self._experiment, run.run_id, self._runner.while_waiting(note)) as logger,
        ):
            trust(self._experiment.folder, self._recipe.plugins)  # the user chose to train them
            yield logger

    def _fit(
        self, run: Run, held_out: list[int], log_epoch: LogEpoch | None = None
    ) -> tuple[Job, Fit]:
        """Train on all folds but `held_out`, after any teachers that the soft labels need."""
        hardware, teacher_seconds = self._hardware(run), 0.0
        job = Job.without(held_out, self._settings, self._data, hardware)
        if self._recipe.soft_labels:
            soft_labels, teacher_seconds = self._teachers.soft_labels(
                held_out, job.train_ids, run, hardware
            )
            job = replace(job, soft_labels=soft_labels)
        result = self._runner.run(job, run.run_id, f"{run.name} {job.name}", log_epoch)
        return job, replace(result, seconds=result.seconds + teacher_seconds)

    def _fit_keys(self, run: Run | None, held_out: tuple[int, ...]) -> set[object]:
        """Return a key for each seed of one job, and for each teacher that it still needs."""
        keys: set[object] = {(self.key, held_out, seed) for seed in range(self._recipe.seeds)}
        if self._recipe.soft_labels:
            keys |= self._teachers.pending_fits(held_out, self._hardware(run))
        return keys

    def _find_run(self) -> Run | None:
        """Find the recipe's run with the most folds, since a pull or a teammate can add another.

        A run that is being trained under locks which this command cannot see is ignored.
        """
        runs = [
            run.for_output(self._output)
            for run in self._experiment.tagged(Tag.KEY, self.key)
            if run.tags[Tag.KIND] != Kind.DRAFT
            and (run.has_models or not self._needs_weights)
            and not self._experiment.store.is_claimed_elsewhere(run.entry)
        ]
        return max(runs, key=lambda run: len(run.fold_scores), default=None)

    def _find_or_create_run(self, name: str, extra_tags: Mapping[str, str]) -> Run:
        if (run := self._find_run()) is None:
            with self._experiment.store.locks.holding(f"recipe {self._experiment.id} {self.key}"):
                run = self._find_run() or self._create_run(name, extra_tags)
        return run

    def _create_run(self, name: str, extra_tags: Mapping[str, str]) -> Run:
        tags = {
            Tag.KEY: self.key,
            Tag.FAMILY: self._recipe.model.family,
            Tag.HARDWARE: json.dumps(asdict(self._hardware(None))),
            Tag.TRAINER_VERSION: str(TRAINER_VERSION),
            **extra_tags,
        }
        if self._recipe.early_stopping is not None:
            tags[Tag.STOPPED_ON_VALIDATION] = "true"
        params = {**self._settings, "plugins": [plugin.file for plugin in self._recipe.plugins]}
        files = {RECIPE_FILE: to_yaml(self._settings).encode()}
        return RunLogger.create(self._experiment, name, params, tags, files).run

    def _hardware(self, run: Run | None) -> Hardware:
        """Return the hardware that the run began on, so that resuming gives the same bytes."""
        if run is None:
            return self._workers.hardware_for(self.estimate, self._data)
        return Hardware(**json.loads(run.tags[Tag.HARDWARE]))
