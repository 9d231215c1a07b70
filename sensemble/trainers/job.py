"""A job describes one fit without any local path, so that it can run on any machine."""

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
"""Folds trained by another version are never reused. Raise it when the golden losses change."""


@dataclass(frozen=True)
class Job:
    """A job says which recipe to train, on which clips and hardware, and which clips to predict."""

    name: str
    """The name and the recipe's seed determine all of the job's randomness."""
    recipe: Settings
    fingerprint: str
    train_ids: tuple[str, ...]
    valid_ids: tuple[str, ...]
    test_ids: tuple[str, ...]
    hardware: Hardware
    soft_labels: np.ndarray | None = None
    """These are the teachers' (N, K) probabilities, for the N `train_ids` and K classes."""
    checkpoint_seconds: float = 50.0

    @classmethod
    def without(
        cls, folds: Sequence[int], recipe: Settings, data: Dataset, hardware: Hardware
    ) -> "Job":
        """Make a job that trains on all the folds except `folds`.

        A job holds out one fold for CV, two for a soft-label teacher, or none for a refit.
        """
        sides = training_rows(data.fold_of, folds), data.rows_in(folds)
        # Sorted, so that the order of the rows in the user's file has no say.
        train, valid = (tuple(sorted(data.ids[rows].tolist())) for rows in sides)
        test = () if data.test is None or len(folds) > 1 else tuple(data.test.ids.tolist())
        name = " and ".join(f"fold {index}" for index in folds) or "refit"
        return cls(name, recipe, data.fingerprint, train, valid, test, hardware)

    def randomness(self, *key: object) -> np.random.Generator:
        """Seed torch, and return a NumPy generator, from a key such as `(epoch, step)`.

        No step then depends on an earlier draw, so a resumed fit needs no saved random state.
        """
        seed = derive_seed(self.recipe["seed"], self.name, *key)
        self.hardware.seed(seed)
        return np.random.default_rng(seed)


@dataclass(frozen=True)
class Fit:
    """A fit is the result of a job: its predictions, its weights and its timings."""

    valid: dict[Output, np.ndarray]
    """Each output has (N, K) probabilities, ordered by the job's ids and the dataset's classes."""
    embeddings: np.ndarray | None
    test: dict[Output, np.ndarray]
    weights: tuple[bytes, ...]
    """There is one safetensors file for each seed's model."""
    seconds: float
    network_seconds: float
    """This part of `seconds` went on the network and optimiser, or on a GPU on queuing them."""
    latency_ms: float
    """This is the time from one clip's raw values to its probabilities."""

    @classmethod
    def committee(cls, fits: Sequence["Fit"]) -> "Fit":
        """Average several seeds' fits. Embeddings cannot be averaged, so the first's are kept."""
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


class FitCallbacks:
    """These receive a fit's progress and checkpoints. The base class discards them."""

    def last_checkpoint(self) -> bytes | None:
        """Return the last checkpoint of an earlier attempt at the job, if there is one."""
        return None

    def checkpoint(self, content: bytes) -> None:
        """Store a checkpoint in place of the previous one."""

    def step(self, epoch: int, done: int, seconds: float) -> None:
        """Report that the fit has finished `done` steps in all, in `seconds` seconds."""

    def epoch(self, epoch: int, metrics: dict[str, float]) -> None:
        """Report an epoch's training loss, learning rate and validation metrics."""
