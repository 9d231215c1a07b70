"""One fit, described without any local path so that it can run anywhere."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from sensemble.core.dataset import Dataset
from sensemble.core.folds import Fold
from sensemble.core.settings import Settings
from sensemble.trainers.hardware import Hardware

TRAINER_VERSION = 1
"""Raise this whenever seeded losses change. Folds of another version are never reused."""


@dataclass(frozen=True)
class Job:
    name: str
    """With the recipe's seed, the source of all the job's randomness."""
    recipe: Settings
    fingerprint: str
    train_ids: tuple[str, ...]
    valid_ids: tuple[str, ...]
    test_ids: tuple[str, ...]
    hardware: Hardware

    @classmethod
    def for_fold(cls, recipe: Settings, data: Dataset, fold: Fold, hardware: Hardware) -> "Job":
        # Sorted, so that the order of the rows in the user's file has no say.
        train, valid = (tuple(sorted(data.ids[rows].tolist())) for rows in (fold.train, fold.valid))
        test = () if data.test is None else tuple(data.test.ids.tolist())
        return cls(f"fold {fold.index}", recipe, data.fingerprint, train, valid, test, hardware)


@dataclass(frozen=True)
class Fit:
    valid: np.ndarray
    """Probabilities, in the order of the job's ids and the dataset's classes."""
    embeddings: np.ndarray
    test: np.ndarray | None
    weights: bytes
    seconds: float


class Sink(Protocol):
    """How news leaves a running job."""

    def step(self, epoch: int) -> None: ...

    def epoch(self, epoch: int, metrics: dict[str, float]) -> None: ...
