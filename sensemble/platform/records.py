"""Runs and blends as they are read back from MLflow."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean, pstdev
from typing import Any, Literal

from mlflow.entities import Run as MlflowRun
from mlflow.utils.file_utils import local_file_uri_to_path

from sensemble.core.errors import SensembleError
from sensemble.core.predictions import Predictions, average
from sensemble.core.settings import Settings, from_yaml
from sensemble.ensemble.tree import Blend, Member

Status = Literal["running", "partial", "pruned", "complete", "failed"]
Split = Literal["oof", "test"]

RECIPE_FILE, BLEND_FILE, WEIGHTS_FILE = "recipe.yaml", "blend.yaml", "weights.safetensors"


class Tag:
    KIND = "sensemble.kind"
    KEY = "sensemble.key"
    STATUS = "sensemble.status"
    FINGERPRINT = "sensemble.fingerprint"
    FAMILY = "sensemble.family"
    HARDWARE = "sensemble.hardware"
    TRIALS = "sensemble.trials"
    ERROR = "sensemble.error"
    SIMULATED = "sensemble.simulated_data"
    STOPPED_ON_VALIDATION = "sensemble.stopped_on_validation"
    FOLD_RUN = "sensemble.fold."
    """Followed by a fold's number, and set last: a fold without it does not count."""


def fold_score_key(fold: int) -> str:
    return f"fold_{fold}"


def artifact_folder(run: MlflowRun) -> Path:
    return Path(local_file_uri_to_path(run.info.artifact_uri))


@dataclass(frozen=True, eq=False)
class Record:
    name: str
    """What to type for it: with `@version` once a newer one has taken its name."""
    version: int | None
    mlflow: MlflowRun = field(repr=False)

    @property
    def run_id(self) -> str:
        return self.mlflow.info.run_id

    @property
    def registered_name(self) -> str:
        return self.mlflow.info.run_name

    @property
    def oof(self) -> float:
        """The score of all out-of-fold rows pooled."""
        return self.mlflow.data.metrics["oof"]

    @property
    def tags(self) -> dict[str, str]:
        return self.mlflow.data.tags

    def _yaml(self, file: str) -> Any:
        path = artifact_folder(self.mlflow) / file
        return from_yaml(path.read_bytes(), str(path))

    def _load(self, folder: Path, split: Split) -> Predictions:
        if split == "test" and folder.exists() and not (folder / split).exists():
            raise SensembleError(f"'{self.name}' has no stored test predictions. Give it an input.")
        return Predictions.load(folder / split)


@dataclass(frozen=True, eq=False)
class Run(Record):
    """One configuration, with the folds that it has finished."""

    fetch: Callable[[str], MlflowRun] = field(repr=False)

    @property
    def status(self) -> str:
        return self.tags[Tag.STATUS]

    @property
    def fold_scores(self) -> dict[int, float]:
        tags = (tag for tag in self.tags if tag.startswith(Tag.FOLD_RUN))
        folds = sorted(int(tag.removeprefix(Tag.FOLD_RUN)) for tag in tags)
        return {fold: self.mlflow.data.metrics[fold_score_key(fold)] for fold in folds}

    @property
    def is_usable(self) -> bool:
        return self.status != "failed" and bool(self.fold_scores)

    @property
    def cv(self) -> float:
        """The mean of the fold scores."""
        return fmean(self.fold_scores.values())

    @property
    def cv_std(self) -> float:
        return pstdev(self.fold_scores.values())

    @property
    def family(self) -> str:
        return self.tags[Tag.FAMILY]

    @property
    def seconds(self) -> float:
        return self.mlflow.data.metrics.get("train_seconds", 0.0)

    @property
    def stopped_on_validation(self) -> bool:
        return Tag.STOPPED_ON_VALIDATION in self.tags

    @property
    def trials(self) -> list[dict[str, Any]]:
        """The `study` and `number` of each trial that asked for this configuration."""
        return json.loads(self.tags.get(Tag.TRIALS, "[]"))

    def recipe(self) -> Settings:
        return self._yaml(RECIPE_FILE)

    def as_member(self) -> Member:
        folds = tuple(self.fold_scores)
        return Member(
            run=self.registered_name, version=self.version, run_id=self.run_id, folds=folds
        )

    def fold_folder(self, fold: int) -> Path:
        return artifact_folder(self.fetch(self.tags[f"{Tag.FOLD_RUN}{fold}"]))

    def predictions(self, split: Split = "oof", folds: Sequence[int] | None = None) -> Predictions:
        """The folds' OOF rows joined, or their test probabilities averaged."""
        folds = list(self.fold_scores if folds is None else folds)
        if self.status == "complete" and folds == list(self.fold_scores):
            return self._load(artifact_folder(self.mlflow), split)
        return average([self._load(self.fold_folder(fold), split) for fold in folds])

    def summary(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "run_id": self.run_id,
            "version": self.version,
            "status": self.status,
            "cv": self.cv,
            "cv_std": self.cv_std,
            "oof": self.oof,
            "folds": list(self.fold_scores.values()),
            "fold_numbers": list(self.fold_scores),
            "family": self.family,
            "seconds": self.seconds,
            "stopped_on_validation": self.stopped_on_validation,
            "trials": self.trials,
        }


@dataclass(frozen=True, eq=False)
class SavedBlend(Record):
    @property
    def blend(self) -> Blend:
        return Blend.parse(self._yaml(BLEND_FILE), f"The blend '{self.name}'")

    def predictions(self, split: Split = "oof") -> Predictions:
        return self._load(artifact_folder(self.mlflow), split)

    def summary(self) -> dict[str, Any]:
        identity = {"name": self.name, "run_id": self.run_id, "version": self.version}
        return identity | self.blend.summary()
