"""Runs and blends as they are read back from MLflow."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from statistics import fmean, pstdev
from typing import Any, Literal

import numpy as np
from mlflow.entities import Run as MlflowRun
from mlflow.utils.file_utils import local_file_uri_to_path

from sensemble.core.errors import SensembleError
from sensemble.core.outputs import MAIN, Output
from sensemble.core.predictions import Predictions, average
from sensemble.core.settings import Settings, read_yaml
from sensemble.ensemble.blend import Blend
from sensemble.ensemble.costs import UNKNOWN_COST, Cost
from sensemble.ensemble.separation import FoldEmbeddings
from sensemble.ensemble.tree import Member, Node

Status = Literal["running", "partial", "pruned", "complete", "failed"]
Split = Literal["oof", "test"]

RECIPE_FILE, BLEND_FILE = "recipe.yaml", "blend.yaml"
EMBEDDINGS_FILE = "embeddings.npz"
CROSS_FITTED = "cross-fitted"


class Tag:
    KIND = "sensemble.kind"
    KEY = "sensemble.key"
    """Identifies the recipe of a run that our trainer made."""
    STATUS = "sensemble.status"
    FINGERPRINT = "sensemble.fingerprint"
    FAMILY = "sensemble.family"
    HARDWARE = "sensemble.hardware"
    TRIALS = "sensemble.trials"
    ERROR = "sensemble.error"
    SIMULATED = "sensemble.simulated_data"
    STOPPED_ON_VALIDATION = "sensemble.stopped_on_validation"
    CV_TWIN = "sensemble.cv_twin"
    """Of a refit: the run whose folds gave it its score."""
    REFITTED = "sensemble.refitted"
    """Set once the refit's own weights and test predictions are stored."""
    TEACHER = "sensemble.teacher"
    """Identifies a soft-label teacher, and is set once its predictions are stored."""

    # Each output has its own of these, named by `keyed`.
    FOLD_RUN = "sensemble.fold."
    """Followed by a fold's number, and set last: a fold without it does not count."""
    COMPLETE = "sensemble.complete"
    """Set once the parent run holds the predictions of all the folds."""
    TEST = "sensemble.test"
    """`folds` where each fold has test predictions, `whole` where the run has one set."""
    UNVERIFIED = "sensemble.unverified_folds"


def keyed(name: str, output: Output) -> str:
    """The name of an output's own tag, metric or artifact folder."""
    return name if output == MAIN else f"{name}/{output.view}/{output.head}"


def split_folder(split: str, output: Output) -> str:
    return split if output == MAIN else f"{keyed('outputs', output)}/{split}"


def weights_file(number: int) -> str:
    """A fold has one for each seed."""
    return f"weights-{number}.safetensors" if number else "weights.safetensors"


def artifact_folder(run: MlflowRun) -> Path:
    return Path(local_file_uri_to_path(run.info.artifact_uri))


def fold_runs(run: MlflowRun) -> dict[Output, dict[int, str]]:
    """For each output, the child run of each finished fold."""
    found: dict[Output, dict[int, str]] = {}
    for tag, run_id in run.data.tags.items():
        if tag.startswith(Tag.FOLD_RUN):
            fold, *output = tag.removeprefix(Tag.FOLD_RUN).split("/")
            found.setdefault(Output(*output), {})[int(fold)] = run_id
    return found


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
    def tags(self) -> dict[str, str]:
        return self.mlflow.data.tags

    @property
    def folder(self) -> Path:
        return artifact_folder(self.mlflow)

    def _yaml(self, file: str) -> Any:
        return read_yaml(self.folder / file)


@dataclass(frozen=True, eq=False)
class Run(Record):
    """One configuration, with the folds that it has finished for one of its outputs."""

    fetch: Callable[[str], MlflowRun] = field(repr=False)
    output: Output = MAIN

    @cached_property
    def outputs(self) -> dict[Output, dict[int, str]]:
        return fold_runs(self.mlflow)

    def for_output(self, output: Output) -> "Run":
        return replace(self, output=output)

    @property
    def status(self) -> str:
        if self._own(Tag.COMPLETE):
            return "complete"
        return "partial" if self.tags[Tag.STATUS] == "complete" else self.tags[Tag.STATUS]

    @cached_property
    def fold_scores(self) -> dict[int, float]:
        folds = sorted(self.outputs.get(self.output, ()))
        return {fold: self._metric(f"fold_{fold}") for fold in folds}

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
    def oof(self) -> float:
        """The score of all out-of-fold rows pooled."""
        return self._metric("oof")

    @property
    def family(self) -> str:
        return self.tags[Tag.FAMILY]

    @property
    def params(self) -> dict[str, str]:
        return self.mlflow.data.params

    @property
    def seconds(self) -> float:
        return self.mlflow.data.metrics.get("train_seconds", 0.0)

    @property
    def latency_ms(self) -> float | None:
        """For one clip to pass through all the run's models, where that was measured."""
        return self.mlflow.data.metrics.get("latency_ms")

    @property
    def megabytes(self) -> float | None:
        """Of all the run's weights."""
        return self.mlflow.data.metrics.get("model_mb")

    @property
    def cost(self) -> Cost:
        return Cost(self.latency_ms or UNKNOWN_COST.ms, self.megabytes or UNKNOWN_COST.mb)

    @property
    def error(self) -> str | None:
        return self.tags.get(Tag.ERROR)

    @property
    def stopped_on_validation(self) -> bool:
        return Tag.STOPPED_ON_VALIDATION in self.tags

    @property
    def cv_twin(self) -> str | None:
        """For a refit, the id of the run whose score and OOF predictions it shows."""
        return self.tags.get(Tag.CV_TWIN)

    @property
    def oof_source(self) -> str:
        """The id of the run that made its OOF predictions: its own, or a refit's twin's."""
        return self.cv_twin or self.run_id

    @property
    def verified(self) -> bool:
        """False where the predictions were imported without saying which folds made them."""
        return not self._own(Tag.UNVERIFIED)

    @property
    def has_models(self) -> bool:
        return Tag.KEY in self.tags

    @property
    def test_source(self) -> str | None:
        return self._own(Tag.TEST)

    @property
    def trials(self) -> list[dict[str, Any]]:
        """The `study` and `number` of each trial that asked for this configuration."""
        return json.loads(self.tags.get(Tag.TRIALS, "[]"))

    def recipe(self) -> Settings:
        if not self.has_models:
            raise SensembleError(
                f"'{self.name}' was not trained by Sensemble, so it has no recipe."
            )
        return self._yaml(RECIPE_FILE)

    @property
    def tree(self) -> Member:
        """The run as it stands now, as the member of a blend."""
        return Member(
            run=self.registered_name,
            view=self.output.view,
            head=self.output.head,
            version=self.version,
            run_id=self.run_id,
            folds=tuple(self.fold_scores),
        )

    def fold_folder(self, fold: int) -> Path:
        return artifact_folder(self.fetch(self.outputs[self.output][fold]))

    def weight_files(self, folds: Sequence[int]) -> list[Path]:
        """Of the models that predict new clips: a refit's own, or else those of these folds."""
        if self.cv_twin:
            folders = [self.folder]
        else:
            ranked = self.for_output(Output(head=self.params["target"]))
            folders = [ranked.fold_folder(fold) for fold in folds]
        seeds = range(int(self.params["seeds"]))
        return [folder / weights_file(number) for folder in folders for number in seeds]

    def predictions(self, split: Split = "oof", folds: Sequence[int] | None = None) -> Predictions:
        """The folds' OOF rows joined, or their test probabilities averaged."""
        if split == "test" and self.test_source is None:
            raise SensembleError(
                f"'{self.output.qualify(self.name)}' has no stored test predictions."
            )
        folds = list(self.fold_scores if folds is None else folds)
        joined = self.status == "complete" and folds == list(self.fold_scores)
        if joined or (split == "test" and self.test_source == "whole"):
            return Predictions.load(self.folder / split_folder(split, self.output))
        return average([Predictions.load(self.fold_folder(fold) / split) for fold in folds])

    def unbiased_predictions(self) -> Predictions:
        """For rows that had no part in any choice that Sensemble made."""
        return self.predictions()

    def embeddings(self) -> list[FoldEmbeddings]:
        found = []
        for fold in self.fold_scores:
            if (file := self.fold_folder(fold) / EMBEDDINGS_FILE).exists():
                with np.load(file) as arrays:
                    found.append((arrays["id"], arrays["embeddings"]))
        return found

    def summary(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "run_id": self.run_id,
            "version": self.version,
            "view": self.output.view,
            "head": self.output.head,
            "status": self.status,
            "cv": self.cv,
            "cv_std": self.cv_std,
            "oof": self.oof,
            "folds": list(self.fold_scores.values()),
            "fold_numbers": list(self.fold_scores),
            "family": self.family,
            "seconds": self.seconds,
            "latency_ms": self.latency_ms,
            "megabytes": self.megabytes,
            "stopped_on_validation": self.stopped_on_validation,
            "refit": self.cv_twin is not None,
            "verified": self.verified,
            "trials": self.trials,
        }

    def _own(self, tag: str) -> str | None:
        return self.tags.get(keyed(tag, self.output))

    def _metric(self, name: str) -> float:
        return self.mlflow.data.metrics[keyed(name, self.output)]


@dataclass(frozen=True, eq=False)
class SavedBlend(Record):
    @cached_property
    def blend(self) -> Blend:
        return Blend.parse(self._yaml(BLEND_FILE), f"The blend '{self.name}'")

    @property
    def tree(self) -> Node:
        return self.blend.tree

    @property
    def members(self) -> dict[str, float]:
        return self.blend.members

    @property
    def oof(self) -> float:
        return self.blend.scores.oof

    @property
    def estimate(self) -> float:
        return self.blend.scores.estimate

    @property
    def interval(self) -> tuple[float, float] | None:
        return self.blend.scores.interval

    def predictions(self, split: Split = "oof") -> Predictions:
        if split == "test" and (lacking := self.blend.without_test_predictions):
            raise SensembleError(
                f"'{self.name}' has no stored test predictions, because these members have none: "
                f"{', '.join(lacking)}."
            )
        return Predictions.load(self.folder / split)

    def unbiased_predictions(self) -> Predictions:
        """Each fold by the members and weights that were chosen without it."""
        return Predictions.load(self.folder / CROSS_FITTED)

    def summary(self) -> dict[str, Any]:
        identity = {"name": self.name, "run_id": self.run_id, "version": self.version}
        return identity | self.blend.summary()
