"""A refit trains a model on all the rows, and takes its score from a CV run of the same recipe.

`cross_validation.CrossValidation` trains that CV run, while the refit's own job goes to
`job_runner.JobRunner`.
"""

from collections.abc import Callable, Sequence
from functools import partial

from sensemble.core.progress import Progress
from sensemble.data.folds.fold import Fold
from sensemble.platform.execution.cross_validation import CrossValidation
from sensemble.platform.execution.recipe_training import RecipeTraining
from sensemble.platform.execution.workers import Workers
from sensemble.platform.storage.tags import Tag
from sensemble.platform.tracking.experiment import Experiment
from sensemble.platform.tracking.logger import RunLogger
from sensemble.platform.tracking.records import Run
from sensemble.trainers.recipe import Recipe


class Refit(RecipeTraining):
    """Trains a recipe that has `refit: true`, along with a CV run called `NAME-cv`.

    If only some of the folds are asked for, it trains and returns only the CV run.
    """

    def __init__(
        self,
        experiment: Experiment,
        recipe: Recipe,
        workers: Workers,
        progress: Progress,
        needs_weights: bool = False,
    ) -> None:
        cv_recipe = recipe.model_copy(update={"refit": False})
        self._cv = CrossValidation(experiment, cv_recipe, workers, progress)
        super().__init__(experiment, recipe, workers, progress, needs_weights, self._cv.estimate)

    def missing_folds(self, folds: Sequence[Fold]) -> list[Fold]:
        return self._cv.missing_folds(folds)

    def pending_fits(self, folds: Sequence[Fold]) -> set[object]:
        run, keys = self._find_run(), self._cv.pending_fits(folds)
        if self._is_every_fold(folds) and not (run and Tag.REFITTED in run.tags):
            keys |= self._fit_keys(run, ())
        return keys

    def reserve(self, name: str, folds: Sequence[Fold]) -> Run:
        cv_run = self._cv.reserve(f"{name}-cv", folds)
        if not self._is_every_fold(folds):
            return cv_run
        return self._find_or_create_run(name, {Tag.CV_RUN: cv_run.run_id})

    def complete(self, name: str, folds: Sequence[Fold], rename: bool = False) -> Run:
        cross_validate = partial(self._cv.complete, f"{name}-cv", folds)
        if not self._is_every_fold(folds):
            return cross_validate()
        with self.open(name) as logger:
            if rename:
                logger.rename(name)
            refit = partial(self._train_on_all_rows, logger)
            cv_run, _ = self._workers.run_parallel(self._in_turn(cross_validate, refit))
            self._copy_oof_predictions(logger, cv_run)
        return logger.run.for_output(self._output)

    def _in_turn(
        self, cross_validate: Callable[[], Run], refit: Callable[[], Run]
    ) -> list[Callable[[], Run]]:
        """Hold the refit back until a fold is done, unless all can run at once.

        A command that is stopped early then has a score, and a model that a blend can use.
        """
        has_scored = self._cv.has_scored
        if self._workers.slots_for_new_run(self._data, self.estimate) > len(self._data.folds):
            has_scored.set()

        def first() -> Run:
            try:
                return cross_validate()
            finally:
                has_scored.set()

        def second() -> Run:
            has_scored.wait()
            return refit()

        return [first, second]

    def _is_every_fold(self, folds: Sequence[Fold]) -> bool:
        return len(folds) == len(self._data.folds)

    def _train_on_all_rows(self, logger: RunLogger) -> Run:
        run = logger.run
        if Tag.REFITTED not in run.tags:
            job, result = self._fit(run, [])
            for output, values in result.test.items():
                if run.for_output(output).test_source is None:
                    classes = self._data.for_head(output.head).classes
                    logger.log_test(values, classes=classes, view=output.view, head=output.head)
            logger.log_refit(result.weights, result.seconds, result.latency_ms)
            self._runner.delete_checkpoints(job, run.run_id)
            self._progress.note(f"{run.name} refit ({result.seconds:.0f} s)")
        return run

    def _copy_oof_predictions(self, logger: RunLogger, cv_run: Run) -> None:
        """Log the CV run's out-of-fold predictions, since a refit has no held-out rows."""
        run, seconds = logger.run, cv_run.seconds / len(self._data.folds)
        for fold in self._data.folds:
            for output in cv_run.outputs:
                if fold.index not in run.outputs.get(output, ()):
                    oof = cv_run.for_output(output).predictions(folds=[fold.index])
                    logger.log_fold(
                        fold,
                        oof.probabilities,
                        ids=oof.ids,
                        classes=oof.classes,
                        view=output.view,
                        head=output.head,
                        seconds=seconds if output == self._output else 0.0,
                    )
