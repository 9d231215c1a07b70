"""The driver: it hands folds to the trainer as jobs, and it alone writes their results down."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial
from threading import Lock

from sensemble.core.hashing import fingerprint
from sensemble.core.identity import identity
from sensemble.core.progress import Progress
from sensemble.core.settings import to_yaml
from sensemble.data.folds.fold import Fold
from sensemble.platform.execution.job_runner import Curves, Fitter
from sensemble.platform.execution.teachers import Teachers
from sensemble.platform.execution.workers import Workers
from sensemble.platform.storage.tags import RECIPE_FILE, Kind, Tag
from sensemble.platform.storage.trust import trust
from sensemble.platform.tracking.experiment import Experiment
from sensemble.platform.tracking.logger import RunLogger
from sensemble.platform.tracking.records import Run
from sensemble.scoring.outputs import Output
from sensemble.trainers.compatibility import suited
from sensemble.trainers.job import TRAINER_VERSION, Fit, Job
from sensemble.trainers.recipe import Recipe
from sensemble.trainers.runtime.hardware import Hardware
from sensemble.trainers.runtime.machine import ResourceEstimate


class Training:
    """One recipe on one dataset. Asking for it again finds the same run, under any name."""

    def __init__(
        self,
        experiment: Experiment,
        recipe: Recipe,
        workers: Workers,
        progress: Progress,
        needs_weights: bool = False,
    ) -> None:
        """With `needs_weights`, a run whose weights were freed does not count."""
        self._needs_weights = needs_weights
        self._client = experiment.client  # now, so that no two threads import MLflow at once
        self._experiment, self._data, self._progress = experiment, experiment.data, progress
        self._recipe, self.left_out = suited(recipe, self._data)
        self._settings, self._output = self._recipe.settings(), self._recipe.output
        self.key = fingerprint(identity(self._recipe), self._data.fingerprint, TRAINER_VERSION)
        self._workers, self._twin = workers, None
        if recipe.refit:
            twin = self._recipe.model_copy(update={"refit": False})
            self._twin = Training(experiment, twin, workers, progress)
        self._demand: ResourceEstimate = (
            self._twin._demand if self._twin else ResourceEstimate.of(self._recipe, self._data)
        )
        self._fitter = Fitter(experiment.folder, self._data, self._demand, workers, progress)
        self._teachers = Teachers(experiment, self._recipe, self._fitter)
        self._writing = Lock()  # each fold adds to the run's summary

    def missing(self, folds: Sequence[Fold]) -> list[Fold]:
        if self._twin is not None:
            return self._twin.missing(folds)
        run = self._stored()
        return [fold for fold in folds if run is None or fold.index not in run.fold_scores]

    def pending(self, folds: Sequence[Fold]) -> set[object]:
        """One token for each fit that `complete` would run, equal where trainings share a fit."""
        run, fits = self._stored(), set()
        held_out: list[tuple[int, ...]] = [(fold.index,) for fold in self.missing(folds)]
        if self._twin is not None:
            fits = self._twin.pending(folds)
            is_due = len(folds) == len(self._data.folds) and not (run and Tag.REFITTED in run.tags)
            held_out = [()] * is_due
        for its in held_out:
            fits |= {(self.key, its, seed) for seed in range(self._recipe.seeds)}
            if self._recipe.soft_labels:
                fits |= self._teachers.pending(its, self._hardware(run))
        return fits

    def reserve(self, name: str, folds: Sequence[Fold]) -> Run:
        """The run that `complete` gives, created now if it is new.

        Ties between runs go to the older, so the order of their creation is not left to threads.
        """
        twin = None if self._twin is None else self._twin.reserve(f"{name}-cv", folds)
        if twin is not None and len(folds) < len(self._data.folds):
            return twin
        if (run := self._stored()) is None:
            with self._experiment.store.locks.holding(f"recipe {self._experiment.id} {self.key}"):
                tags = {} if twin is None else {Tag.CV_TWIN: twin.run_id}
                run = self._stored() or self._create(name, tags).run
        return run

    def complete(self, name: str, folds: Sequence[Fold], rename: bool = False) -> Run:
        """Fit what the run lacks. Short of all the folds, a refit is only its twin."""
        if self._twin is not None and len(folds) < len(self._data.folds):
            return self._twin.complete(f"{name}-cv", folds)
        with self.open(name) as logger:
            if rename:
                logger.rename(name)
            if self._twin is None:
                self.train(logger, *folds)
            else:
                twin = partial(self._twin.complete, f"{name}-cv", folds)
                scored, _ = self._workers.together([twin, partial(self._refit, logger)])
                self._copy_folds(logger, scored)
        return logger.run.for_output(self._output)

    @contextmanager
    def open(self, name: str) -> Iterator[RunLogger]:
        """The recipe's run, which gets `name` if it is new."""
        run = self.reserve(name, self._data.folds)
        waiting = self._fitter.waiting(f"Waiting for another command, which trains '{run.name}'.")
        with RunLogger(self._experiment, run.run_id, waiting) as logger:
            trust(self._experiment.folder, self._recipe.plugins)  # they have just run on request
            yield logger

    def train(self, logger: RunLogger, *folds: Fold) -> None:
        """Fit those of the folds that the run lacks, side by side."""
        self._workers.together([partial(self._train, logger, fold) for fold in folds])

    def _train(self, logger: RunLogger, fold: Fold) -> None:
        run, target = logger.run.for_output(self._output), self._recipe.target
        if fold.index in run.fold_scores:
            return
        curves = partial(logger.log_epoch, fold, head=target)
        job, result = self._fit(run, [fold.index], curves)

        def log(output: Output, **more: object) -> float:
            return logger.log_fold(
                fold,
                result.valid[output],
                ids=job.valid_ids,
                classes=self._data.for_head(output.head).classes,
                test=result.test.get(output),
                view=output.view,
                head=output.head,
                **more,  # type: ignore[arg-type]
            )

        # The main output comes last, since the fold counts as trained once that is stored.
        with self._writing:
            for output in result.valid:
                if output != self._output and fold.index not in run.outputs.get(output, ()):
                    log(output)
            curves(self._recipe.epochs, {"network_seconds": result.network_seconds})
            score = log(
                self._output,
                embeddings=result.embeddings,
                weights=result.weights,
                seconds=result.seconds,
                latency_ms=result.latency_ms,
            )
        self._fitter.forget(job, run.run_id)
        metric = self._data.for_head(target).metric.name
        self._progress.note(f"{run.name} {job.name}: {metric} {score:.4f} ({result.seconds:.0f} s)")

    def _refit(self, logger: RunLogger) -> Run:
        """Models on all the rows."""
        run = logger.run
        if Tag.REFITTED not in run.tags:
            job, result = self._fit(run, [])
            for output, values in result.test.items():
                if run.for_output(output).test_source is None:
                    classes = self._data.for_head(output.head).classes
                    logger.log_test(values, classes=classes, view=output.view, head=output.head)
            logger.log_refit(result.weights, result.seconds, result.latency_ms)
            self._fitter.forget(job, run.run_id)
            self._progress.note(f"{run.name} refit ({result.seconds:.0f} s)")
        return run

    def _copy_folds(self, logger: RunLogger, twin: Run) -> None:
        """The twin's OOF predictions, to score a refit by."""
        run, seconds = logger.run, twin.seconds / len(self._data.folds)
        for fold in self._data.folds:
            for output in twin.outputs:
                if fold.index not in run.outputs.get(output, ()):
                    oof = twin.for_output(output).predictions(folds=[fold.index])
                    logger.log_fold(
                        fold,
                        oof.probabilities,
                        ids=oof.ids,
                        classes=oof.classes,
                        view=output.view,
                        head=output.head,
                        seconds=seconds if output == self._output else 0.0,
                    )

    def _fit(self, run: Run, held_out: list[int], curves: Curves | None = None) -> tuple[Job, Fit]:
        hardware, teaching = self._hardware(run), 0.0
        job = Job.without(held_out, self._settings, self._data, hardware)
        if self._recipe.soft_labels:
            soft, teaching = self._teachers.soft_labels(held_out, job.train_ids, run, hardware)
            job = replace(job, soft_labels=soft)
        result = self._fitter.every_seed(job, run.run_id, f"{run.name} {job.name}", curves)
        return job, replace(result, seconds=result.seconds + teaching)

    def _stored(self) -> Run | None:
        """Find the recipe's run that got furthest, since a pull or a teammate can add another.

        One that is being trained under locks which this command cannot see does not count.
        """
        runs = [
            run.for_output(self._output)
            for run in self._experiment.tagged(Tag.KEY, self.key)
            if run.tags[Tag.KIND] != Kind.DRAFT
            and (run.has_models or not self._needs_weights)
            and not self._experiment.store.is_claimed_elsewhere(run.entry)
        ]
        return max(runs, key=lambda run: len(run.fold_scores), default=None)

    def _hardware(self, run: Run | None) -> Hardware:
        if run is None:
            return self._workers.hardware_for(self._demand, self._data)
        return Hardware(**json.loads(run.tags[Tag.HARDWARE]))

    def _create(self, name: str, more_tags: Mapping[str, str]) -> RunLogger:
        tags = {
            Tag.KEY: self.key,
            Tag.FAMILY: self._recipe.model.family,
            Tag.HARDWARE: json.dumps(asdict(self._hardware(None))),
            Tag.TRAINER_VERSION: str(TRAINER_VERSION),
            **more_tags,
        }
        if self._recipe.early_stopping is not None:
            tags[Tag.STOPPED_ON_VALIDATION] = "true"
        params = {**self._settings, "plugins": [plugin.file for plugin in self._recipe.plugins]}
        files = {RECIPE_FILE: to_yaml(self._settings).encode()}
        return RunLogger.create(self._experiment, name, params, tags, files)
