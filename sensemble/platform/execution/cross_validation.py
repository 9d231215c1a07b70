"""Cross-validation trains one model for each fold that a run lacks, and logs the results.

Each fold becomes a `Job`, which the base class passes to `job_runner.JobRunner`. The results come
back here, because only this process writes to MLflow.
"""

from collections.abc import Sequence
from functools import partial
from threading import Event, Lock

from sensemble.core.progress import Progress
from sensemble.data.folds.fold import Fold
from sensemble.platform.execution.recipe_training import RecipeTraining
from sensemble.platform.execution.workers import Workers
from sensemble.platform.tracking.experiment import Experiment
from sensemble.platform.tracking.logger import RunLogger
from sensemble.platform.tracking.records import Run
from sensemble.scoring.outputs import Output
from sensemble.trainers.recipe import Recipe


class CrossValidation(RecipeTraining):
    """Trains a CV run: a model for each fold, with out-of-fold and test predictions."""

    def __init__(
        self,
        experiment: Experiment,
        recipe: Recipe,
        workers: Workers,
        progress: Progress,
        needs_weights: bool = False,
    ) -> None:
        super().__init__(experiment, recipe, workers, progress, needs_weights)
        self._log_lock = Lock()  # each fold updates the run's summary
        self.has_scored = Event()
        """It is set once this process has trained a fold."""

    def missing_folds(self, folds: Sequence[Fold]) -> list[Fold]:
        run = self._find_run()
        return [fold for fold in folds if run is None or fold.index not in run.fold_scores]

    def pending_fits(self, folds: Sequence[Fold]) -> set[object]:
        run, missing = self._find_run(), self.missing_folds(folds)
        return {key for fold in missing for key in self._fit_keys(run, (fold.index,))}

    def reserve(self, name: str, folds: Sequence[Fold]) -> Run:
        return self._find_or_create_run(name, {})

    def complete(self, name: str, folds: Sequence[Fold], rename: bool = False) -> Run:
        with self.open(name) as logger:
            if rename:
                logger.rename(name)
            self.train_folds(logger, folds)
        return logger.run.for_output(self._output)

    def train_folds(self, logger: RunLogger, folds: Sequence[Fold]) -> None:
        """Train and log those of `folds` that the open run lacks, in parallel."""
        self._workers.run_parallel([partial(self._train_fold, logger, fold) for fold in folds])

    def _train_fold(self, logger: RunLogger, fold: Fold) -> None:
        run, target = logger.run.for_output(self._output), self._recipe.target
        if fold.index in run.fold_scores:
            return
        log_epoch = partial(logger.log_epoch, fold, head=target)
        job, result = self._fit(run, [fold.index], log_epoch)

        def log_output(output: Output, **extras: object) -> float:
            return logger.log_fold(
                fold,
                result.valid[output],
                ids=job.valid_ids,
                classes=self._data.for_head(output.head).classes,
                test=result.test.get(output),
                view=output.view,
                head=output.head,
                **extras,  # type: ignore[arg-type]
            )

        # The main output comes last, since the fold counts as trained once that is stored.
        with self._log_lock:
            for output in result.valid:
                if output != self._output and fold.index not in run.outputs.get(output, ()):
                    log_output(output)
            log_epoch(self._recipe.epochs, {"network_seconds": result.network_seconds})
            score = log_output(
                self._output,
                embeddings=result.embeddings,
                weights=result.weights,
                seconds=result.seconds,
                latency_ms=result.latency_ms,
            )
        self.has_scored.set()
        self._runner.delete_checkpoints(job, run.run_id)
        metric = self._data.for_head(target).metric.name
        self._progress.note(f"{run.name} {job.name}: {metric} {score:.4f} ({result.seconds:.0f} s)")
