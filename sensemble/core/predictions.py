"""Probabilities keyed by sample id and class name: all that the ensembler ever reads."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from sensemble.core.errors import SensembleError, listing


@dataclass(frozen=True, eq=False)
class Predictions:
    ids: np.ndarray
    """A row that nobody predicted is absent."""
    classes: tuple[str, ...]
    probabilities: np.ndarray
    """ids × classes."""
    fingerprint: str
    """Of the dataset, with its folds, that the models were trained on."""
    folds: tuple[int, ...]
    """The folds whose models made these predictions."""

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def labels(self) -> np.ndarray:
        """The name of each row's likeliest class."""
        return np.array(self.classes)[self.probabilities.argmax(axis=1)]

    def select(self, ids: np.ndarray) -> "Predictions":
        """These rows, in this order."""
        if np.array_equal(ids, self.ids):
            return self
        return replace(self, ids=ids, probabilities=self.probabilities[locate(ids, self.ids)])

    def among(self, ids: np.ndarray) -> "Predictions":
        """Those of these rows that were predicted, in this order."""
        return self if np.array_equal(ids, self.ids) else self.select(ids[np.isin(ids, self.ids)])

    def in_class_order(self, classes: Sequence[str]) -> np.ndarray:
        if tuple(classes) == self.classes:
            return self.probabilities
        return self.probabilities[:, locate(np.array(classes), np.array(self.classes))]

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        np.save(folder / "probabilities.npy", np.ascontiguousarray(self.probabilities, np.float32))
        index = {
            "fingerprint": self.fingerprint,
            "folds": self.folds,
            "classes": self.classes,
            "ids": self.ids.tolist(),
        }
        (folder / "index.json").write_text(json.dumps(index), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> "Predictions":
        """The probabilities are memory-mapped, so they are read only when used."""
        index = _parse_index((folder / "index.json").read_bytes())
        return cls(probabilities=np.load(folder / "probabilities.npy", mmap_mode="r"), **index)


@lru_cache(maxsize=16)
def _parse_index(content: bytes) -> dict[str, Any]:
    """All the complete runs on a dataset have the same index."""
    index = json.loads(content)
    ids = np.array(index["ids"], dtype=str)
    ids.flags.writeable = False
    return {**index, "ids": ids, "classes": tuple(index["classes"]), "folds": tuple(index["folds"])}


def locate(wanted: np.ndarray, among: np.ndarray) -> np.ndarray:
    """The position in `among` of each wanted name."""
    if np.array_equal(wanted, among):
        return np.arange(len(among))
    order = np.argsort(among)
    positions = order[np.searchsorted(among, wanted, sorter=order).clip(max=len(among) - 1)]
    if len(missing := wanted[among[positions] != wanted]):
        raise SensembleError(f"There is no entry for {listing(missing)}.")
    return positions


def average(parts: Sequence[Predictions], weights: Sequence[float] | None = None) -> Predictions:
    """The weighted mean of each row over the parts that predicted it.

    Parts with the same rows are averaged; parts with different rows are joined.
    """
    first = parts[0]
    if any(part.fingerprint != first.fingerprint for part in parts):
        raise SensembleError(
            "These predictions come from different data or folds, so they cannot be blended."
        )
    ids = first.ids
    if not all(np.array_equal(part.ids, ids) for part in parts):
        ids = np.unique(np.concatenate([part.ids for part in parts]))
    total, mass = np.zeros((len(ids), len(first.classes))), np.zeros((len(ids), 1))
    for part, weight in zip(parts, weights or [1.0] * len(parts), strict=True):
        rows = slice(None) if np.array_equal(part.ids, ids) else locate(part.ids, ids)
        total[rows] += np.float64(weight) * part.in_class_order(first.classes)
        mass[rows] += weight
    folds = tuple(sorted({fold for part in parts for fold in part.folds}))
    mean = (total / mass).astype(np.float32)
    return Predictions(ids, first.classes, mean, first.fingerprint, folds)
