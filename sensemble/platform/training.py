"""The driver: it hands folds to the trainer as jobs, and it alone writes their results down."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass

from sensemble.core.folds import Fold
from sensemble.core.hashing import fingerprint
from sensemble.core.progress import Advance, Progress
from sensemble.core.settings import to_yaml
from sensemble.platform.experiment import Experiment
from sensemble.platform.logger import RunLogger
from sensemble.platform.records import RECIPE_FILE, Tag
from sensemble.trainers.hardware import Hardware
from sensemble.trainers.job import TRAINER_VERSION, Job
from sensemble.trainers.loop import fit, steps_per_epoch
from sensemble.trainers.recipe import Recipe


class Training:
    """One recipe on one dataset. Asking for it again finds the same run, under any name."""

    def __init__(self, experiment: Experiment, recipe: Recipe, progress: Progress) -> None:
        self._experiment, self._data = experiment, experiment.data
        self._recipe, self._settings, self._progress = recipe, recipe.settings(), progress
        self.key = fingerprint(self._settings, self._data.fingerprint, TRAINER_VERSION)

    def missing(self, folds: Sequence[Fold]) -> list[Fold]:
        run = self._experiment.run_with_key(self.key)
        return [fold for fold in folds if run is None or fold.index not in run.fold_scores]

    @contextmanager
    def open(self, name: str) -> Iterator[RunLogger]:
        """The recipe's run, which is called `name` if it is new."""
        with self._experiment.folder.lock("run", self._data.name, self.key):
            run = self._experiment.run_with_key(self.key)
            logger = self._create(name) if run is None else RunLogger(self._experiment, run.run_id)
            with logger:
                yield logger

    def train(self, logger: RunLogger, fold: Fold) -> None:
        """Fit the fold, unless the run has it."""
        run = logger.run
        if fold.index in run.fold_scores:
            return
        hardware = Hardware(**json.loads(run.tags[Tag.HARDWARE]))
        job = Job.for_fold(self._settings, self._data, fold, hardware)
        title, epochs = f"{run.name} fold {fold.index}", self._recipe.epochs
        steps = epochs * steps_per_epoch(len(fold.train), self._recipe.batch_size)
        with self._progress.task(title, steps) as advance:
            result = fit(job, self._data, _FoldSink(logger, fold, epochs, advance))
        score = logger.log_fold(
            fold,
            result.valid,
            ids=job.valid_ids,
            classes=self._data.classes,
            test=result.test,
            embeddings=result.embeddings,
            weights=result.weights,
            seconds=result.seconds,
        )
        self._progress.note(
            f"{title}: {self._data.metric.name} {score:.4f} ({result.seconds:.0f} s)"
        )

    def _create(self, name: str) -> RunLogger:
        tags = {
            Tag.FAMILY: self._recipe.model.family,
            Tag.HARDWARE: json.dumps(asdict(Hardware.detect())),
            "version.trainer": str(TRAINER_VERSION),
        }
        if self._recipe.early_stopping is not None:
            tags[Tag.STOPPED_ON_VALIDATION] = "true"
        params = {**self._settings, "plugins": [plugin.file for plugin in self._recipe.plugins]}
        logger = RunLogger.create(self._experiment, name, params, tags)
        with self._experiment.artifacts(logger.run_id) as folder:
            (folder / RECIPE_FILE).write_text(to_yaml(self._settings), encoding="utf-8")
        self._experiment.log(logger.run_id, tags={Tag.KEY: self.key})  # only now can it be found
        return logger


@dataclass
class _FoldSink:
    logger: RunLogger
    fold: Fold
    epochs: int
    advance: Advance
    last_loss: str = ""

    def step(self, epoch: int) -> None:
        self.advance(f"epoch {epoch + 1}/{self.epochs}{self.last_loss}")

    def epoch(self, epoch: int, metrics: dict[str, float]) -> None:
        self.logger.log_epoch(self.fold, epoch + 1, metrics)
        self.last_loss = f", loss {metrics['train_loss']:.3f}"
