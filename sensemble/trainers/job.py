"""One fit, described without any local path so that it can run anywhere."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..core.hashing import derive_seed
from ..core.settings import Settings
from ..data.dataset import Dataset
from ..data.folds.fold import training_rows
from ..scoring.outputs import Output
from .runtime.hardware import Hardware

TRAINER_VERSION = 4
"""Folds of another version are never reused. The golden losses' test says when it must rise."""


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
    soft_labels: np.ndarray | None = None
    """`train_ids` × classes."""
    checkpoint_seconds: float = 50.0

    @classmethod
    def without(
        cls, folds: Sequence[int], recipe: Settings, data: Dataset, hardware: Hardware
    ) -> "Job":
        """Train on all the other folds: one gives a CV model, two a teacher, and none a refit."""
        sides = training_rows(data.fold_of, folds), data.rows_in(folds)
        # Sorted, so that the order of the rows in the user's file has no say.
        train, valid = (tuple(sorted(data.ids[rows].tolist())) for rows in sides)
        test = () if data.test is None or len(folds) > 1 else tuple(data.test.ids.tolist())
        name = " and ".join(f"fold {index}" for index in folds) or "refit"
        return cls(name, recipe, data.fingerprint, train, valid, test, hardware)

    def randomness(self, *moment: object) -> np.random.Generator:
        """Seed torch and NumPy from the moment alone, so no step depends on an earlier draw."""
        seed = derive_seed(self.recipe["seed"], self.name, *moment)
        self.hardware.seed(seed)
        return np.random.default_rng(seed)


@dataclass(frozen=True)
class Fit:
    valid: dict[Output, np.ndarray]
    """Probabilities, in the order of the job's ids and the dataset's classes."""
    embeddings: np.ndarray | None
    test: dict[Output, np.ndarray]
    weights: tuple[bytes, ...]
    """Of each model."""
    seconds: float
    network_seconds: float
    """Of those, in forward and backward passes and in the optimiser. On a GPU, in queuing them."""
    latency_ms: float
    """For one clip, from its raw values to probabilities."""

    @classmethod
    def committee(cls, fits: Sequence["Fit"]) -> "Fit":
        """Several seeds as one model. Their embeddings share no axes, so the first's stand."""
        first = fits[0]
        return cls(
            {key: np.mean([fit.valid[key] for fit in fits], axis=0) for key in first.valid},
            first.embeddings,
            {key: np.mean([fit.test[key] for fit in fits], axis=0) for key in first.test},
            tuple(weights for fit in fits for weights in fit.weights),
            sum(fit.seconds for fit in fits),
            sum(fit.network_seconds for fit in fits),
            sum(fit.latency_ms for fit in fits),
        )


class Sink:
    """How news and checkpoints leave a running job. The base class drops them."""

    def last_checkpoint(self) -> bytes | None:
        """What an earlier attempt at the job left."""
        return None

    def checkpoint(self, content: bytes) -> None:
        pass

    def step(self, epoch: int, done: int, seconds: float) -> None:
        """`done` steps are now behind the fit, and so many of its seconds."""

    def epoch(self, epoch: int, metrics: dict[str, float]) -> None:
        pass
