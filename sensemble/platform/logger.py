"""Writing one configuration's run: a parent in MLflow, and a child for each fold."""

import json
from collections.abc import Mapping, Sequence
from statistics import fmean, pstdev
from types import TracebackType
from typing import Self

import numpy as np

from sensemble.core.errors import SensembleError
from sensemble.core.folds import Fold
from sensemble.core.predictions import Predictions, average
from sensemble.core.settings import flatten
from sensemble.platform.experiment import Experiment
from sensemble.platform.provenance import provenance_tags
from sensemble.platform.records import WEIGHTS_FILE, Run, Status, Tag, fold_score_key

_MLFLOW_STATUS = {"complete": "FINISHED", "failed": "FAILED", "pruned": "KILLED"}


class RunLogger:
    """Use it in a `with` block, which marks the run as failed if an error ends it."""

    def __init__(self, experiment: Experiment, run_id: str) -> None:
        self._experiment, self._client, self._data = experiment, experiment.client, experiment.data
        self.run_id = run_id
        self._open_folds: dict[int, str] = {}
        self._unfinished: Status = "partial"

    @classmethod
    def create(
        cls,
        experiment: Experiment,
        name: str,
        params: Mapping[str, object],
        tags: Mapping[str, str],
    ) -> Self:
        experiment.check_name(name, Run)
        tags = {Tag.STATUS: "running", **provenance_tags(), **tags}
        run_id = experiment.create_run(name, "configuration", tags)
        experiment.log(run_id, params=flatten(params))
        return cls(experiment, run_id)

    @property
    def run(self) -> Run:
        """The run as it stands."""
        return self._experiment.run(self.run_id)

    def __enter__(self) -> Self:
        if self.run.status != "complete":
            self._client.update_run(self.run_id, "RUNNING")
            self._experiment.log(self.run_id, tags={Tag.STATUS: "running"})
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        failed = isinstance(error, Exception)  # Ctrl-C leaves the run partial
        for child in self._open_folds.values():
            self._client.set_terminated(child, "FAILED" if failed else "KILLED")
        run, status, tags = self.run, self._unfinished, {}
        if len(run.fold_scores) == len(self._data.folds):
            status = "complete"
            if run.status != "complete":
                self._store_joined_predictions(run)
        elif failed:
            status, tags = "failed", {Tag.ERROR: str(error)[:2000]}
        if run.status != "complete":
            self._experiment.log(self.run_id, tags={**tags, Tag.STATUS: status})
            self._client.set_terminated(self.run_id, _MLFLOW_STATUS.get(status, "FINISHED"))
        if Tag.ERROR in run.tags and not failed:
            self._client.delete_tag(self.run_id, Tag.ERROR)
        if status != "failed" and run.fold_scores:
            self._experiment.registry.register(run.registered_name, self.run_id)

    def log_epoch(self, fold: Fold, epoch: int, metrics: Mapping[str, float]) -> None:
        """Add a point to the fold's curves."""
        self._experiment.log(self._fold_run(fold), metrics=metrics, step=epoch)

    def log_fold(
        self,
        fold: Fold,
        probabilities: np.ndarray,
        *,
        classes: Sequence[str],
        test: np.ndarray | None = None,
        weights: bytes | None = None,
        seconds: float = 0.0,
    ) -> float:
        """Store a fold, whole or not at all, and return its score.

        The rows of `probabilities` are `fold.valid`, and those of `test` are the test clips.
        """
        run, data = self.run, self._data
        if fold.index in run.fold_scores:
            raise SensembleError(f"'{run.name}' already has fold {fold.index}.")

        def keyed(ids: np.ndarray, values: np.ndarray) -> Predictions:
            return Predictions(ids, tuple(classes), values, data.fingerprint, (fold.index,))

        oof = keyed(data.ids[fold.valid], probabilities)
        score = data.score(oof)
        child = self._fold_run(fold)
        with self._experiment.artifacts(child) as folder:
            oof.save(folder / "oof")
            if test is not None and data.test is not None:
                keyed(data.test.ids, test).save(folder / "test")
            if weights is not None:
                (folder / WEIGHTS_FILE).write_bytes(weights)
        self._experiment.log(child, metrics={"score": score, "train_seconds": seconds})
        self._client.set_terminated(self._open_folds.pop(fold.index))

        scores = [*run.fold_scores.values(), score]
        pooled = average([run.predictions(), oof]) if run.fold_scores else oof
        summary = {
            fold_score_key(fold.index): score,
            "cv_mean": fmean(scores),
            "cv_std": pstdev(scores),
            "oof": data.score(pooled),
            "train_seconds": run.seconds + seconds,
        }
        self._experiment.log(self.run_id, metrics=summary, step=len(scores))
        self._experiment.log(self.run_id, tags={f"{Tag.FOLD_RUN}{fold.index}": child})
        return score

    def rename(self, name: str) -> None:
        self._experiment.check_name(name, Run)
        self._client.update_run(self.run_id, name=name)

    def link_trial(self, study: str, number: int) -> None:
        trials, trial = self.run.trials, {"study": study, "number": number}
        if trial not in trials:
            self._experiment.log(self.run_id, tags={Tag.TRIALS: json.dumps([*trials, trial])})

    def prune(self) -> None:
        self._unfinished = "pruned"

    def _fold_run(self, fold: Fold) -> str:
        if fold.index not in self._open_folds:
            name, tags = f"{self.run.name} fold {fold.index}", {"mlflow.parentRunId": self.run_id}
            self._open_folds[fold.index] = self._experiment.create_run(name, "fold", tags)
        return self._open_folds[fold.index]

    def _store_joined_predictions(self, run: Run) -> None:
        """Written once and never again, because other processes map these files."""
        with self._experiment.artifacts(self.run_id) as folder:
            run.predictions("oof").select(self._data.ids).save(folder / "oof")
            if all((run.fold_folder(fold) / "test").exists() for fold in run.fold_scores):
                run.predictions("test").save(folder / "test")
