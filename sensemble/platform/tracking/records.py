"""Runs and blends as they are read back from MLflow."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

import numpy as np

from sensemble.analysis.separation import FoldEmbeddings
from sensemble.core.errors import SensembleError, option
from sensemble.core.plugins import Plugin
from sensemble.core.settings import Settings, read_yaml
from sensemble.ensemble.blend import Blend
from sensemble.ensemble.costs import UNKNOWN_COST, Cost
from sensemble.ensemble.tree import Member, Node
from sensemble.platform.storage import trust
from sensemble.platform.storage.entries import Entry
from sensemble.platform.storage.store import Store
from sensemble.platform.storage.tags import (
    BLEND_FILE,
    CROSS_FITTED,
    EMBEDDINGS_FILE,
    RECIPE_FILE,
    Tag,
    keyed,
    split_folder,
    weights_file,
)
from sensemble.scoring.outputs import MAIN, Output
from sensemble.scoring.predictions import Predictions, average

Status = Literal["running", "interrupted", "partial", "pruned", "complete", "failed"]
Split = Literal["oof", "test"]


@dataclass(frozen=True, eq=False)
class Record:
    name: str
    """What to type for it: with `@version` once a newer one has taken its name."""
    version: int | None
    entry: Entry = field(repr=False)
    store: Store = field(repr=False)
    registered_name: str = field(repr=False)
    """The name that it is a version of, which a rename in MLflow does not change."""

    @property
    def run_id(self) -> str:
        return self.entry.run_id

    @property
    def names(self) -> set[str]:
        """Its registered name, and any that it goes by since a rename in MLflow."""
        return {self.registered_name, self.name.partition("@")[0]}

    @property
    def is_renamed(self) -> bool:
        return len(self.names) > 1

    @property
    def tags(self) -> dict[str, str]:
        return self.entry.tags

    def path(self, part: str = "") -> Path:
        """One of its files or folders, or all of them."""
        return self.store.artifacts.path(self.entry, part)


@dataclass(frozen=True, eq=False)
class Run(Record):
    """One configuration, with the folds that it has finished for one of its outputs."""

    output: Output = MAIN

    @property
    def outputs(self) -> dict[Output, dict[int, str]]:
        return self.entry.fold_runs

    @property
    def totals(self) -> dict[str, float]:
        return self.entry.totals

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
        return {fold: self.entry.metrics[keyed(f"fold_{fold}", self.output)] for fold in folds}

    @property
    def is_usable(self) -> bool:
        return self.status != "failed" and bool(self.fold_scores)

    @property
    def cv(self) -> float:
        """The mean of the fold scores."""
        return fmean(self.fold_scores.values())

    @property
    def cv_std(self) -> float:
        mean = self.cv
        return fmean((score - mean) ** 2 for score in self.fold_scores.values()) ** 0.5

    @property
    def oof(self) -> float:
        """The score of all out-of-fold rows pooled."""
        if (score := self._own(Tag.OOF)) is not None:
            return float(score)
        name = keyed("oof", self.output)  # as earlier releases stored it
        return self.totals[name] if name in self.totals else self.entry.metrics[name]

    @property
    def family(self) -> str:
        return self.tags[Tag.FAMILY]

    @property
    def params(self) -> dict[str, str]:
        return self.entry.params

    @property
    def seconds(self) -> float:
        return self.totals.get("train_seconds", 0.0)

    @property
    def latency_ms(self) -> float | None:
        """For one clip to pass through all the run's models, where that was measured."""
        return self.totals.get("latency_ms")

    @property
    def megabytes(self) -> float | None:
        """Of all the run's weights."""
        return self.totals.get("model_mb")

    @property
    def cost(self) -> Cost:
        return Cost(self.latency_ms or UNKNOWN_COST.ms, self.megabytes or UNKNOWN_COST.mb)

    @property
    def error(self) -> str | None:
        return self.tags.get(Tag.ERROR)

    @property
    def traceback(self) -> str | None:
        """Where a failed run's error was raised."""
        return self.tags.get(Tag.TRACEBACK)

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
    def may_flatter(self) -> bool:
        """Whether its OOF rows may have had a part in its training."""
        return self.stopped_on_validation or not self.verified

    @property
    def has_recipe(self) -> bool:
        return Tag.KEY in self.tags

    @property
    def has_models(self) -> bool:
        return self.has_recipe and Tag.FREED not in self.tags

    @property
    def ranked(self) -> "Run":
        """For the output that it was trained for, whose folds hold the weights."""
        return self.for_output(Output(head=self.params["target"]))

    @property
    def test_source(self) -> str | None:
        return self._own(Tag.TEST)

    @property
    def trials(self) -> list[dict[str, Any]]:
        """The `study` and `number` of each trial that asked for this configuration."""
        return [{"study": study, "number": number} for study, number in self.entry.trials]

    def recipe(self) -> Settings:
        if not self.has_recipe:
            raise SensembleError(
                f"'{self.name}' was not trained by Sensemble, so it has no recipe."
            )
        self.require_trusted()
        return read_yaml(self.path(RECIPE_FILE))

    def plugins(self) -> list[Plugin]:
        """The code that was stored with its recipe. Reading it runs none of it."""
        return trust.plugins_in(self.path(RECIPE_FILE)) if self.has_recipe else []

    def untrusted_plugins(self) -> list[Plugin]:
        """On a shared store anyone can edit a tag, so only the workspace's own list counts."""
        if self.store.addresses.runs is None and Tag.UNTRUSTED not in self.tags:
            return []
        return trust.untrusted(self.store.folder, self.plugins())

    def require_trusted(self) -> None:
        if plugins := self.untrusted_plugins():
            remedy = f"add {option('trust_plugins', True)}"
            raise trust.refusal(self.name, plugins, self.path(RECIPE_FILE), remedy)

    @property
    def tree(self) -> Member:
        """The run as it stands now, as the member of a blend."""
        return Member(
            run=self.name if self.is_renamed else self.registered_name,
            view=self.output.view,
            head=self.output.head,
            version=None if self.is_renamed else self.version,
            run_id=self.run_id,
            folds=tuple(self.fold_scores),
        )

    def fold_entry(self, fold: int) -> Entry:
        child = self.outputs.get(self.output, {}).get(fold)
        if child is None or (entry := self.store.reader.entry(child)) is None:
            raise SensembleError(f"'{self.name}' has lost its fold {fold}. See `sensemble doctor`.")
        return entry

    def fold_path(self, fold: int, part: str = "") -> Path:
        return self.store.artifacts.path(self.fold_entry(fold), part)

    def weight_files(self, folds: Sequence[int]) -> list[str]:
        """`RUN_ID/NAME` of the models that predict new clips: a refit's own, or these folds'."""
        owners = (
            [self.run_id] if self.cv_twin else [self.ranked.fold_entry(its).run_id for its in folds]
        )
        seeds = range(int(self.params["seeds"]))
        return [f"{owner}/{weights_file(number)}" for owner in owners for number in seeds]

    def predictions(self, split: Split = "oof", folds: Sequence[int] | None = None) -> Predictions:
        """The folds' OOF rows joined, or their test probabilities averaged."""
        if split == "test" and self.test_source is None:
            raise SensembleError(
                f"'{self.output.qualify(self.name)}' has no stored test predictions."
            )
        folds = list(self.fold_scores if folds is None else folds)
        joined = self.status == "complete" and folds == list(self.fold_scores)
        if joined or (split == "test" and self.test_source == "whole"):
            return Predictions.load(self.path(split_folder(split, self.output)))
        return average([Predictions.load(self.fold_path(fold, split)) for fold in folds])

    def unbiased_predictions(self) -> Predictions:
        """For rows that had no part in any choice that Sensemble made."""
        return self.predictions()

    def embeddings(self) -> list[FoldEmbeddings]:
        found = []
        for fold in self.fold_scores:
            if (file := self.fold_path(fold, EMBEDDINGS_FILE)).exists():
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


@dataclass(frozen=True, eq=False)
class SavedBlend(Record):
    @cached_property
    def blend(self) -> Blend:
        return Blend.parse(read_yaml(self.path(BLEND_FILE)), f"The blend '{self.name}'")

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
        return Predictions.load(self.path(split))

    def unbiased_predictions(self) -> Predictions:
        """Each fold by the members and weights that were chosen without it."""
        return Predictions.load(self.path(CROSS_FITTED))

    def summary(self) -> dict[str, Any]:
        identity = {"name": self.name, "run_id": self.run_id, "version": self.version}
        return identity | self.blend.summary()
