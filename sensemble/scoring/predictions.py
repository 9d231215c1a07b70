"""`Predictions` holds probabilities by clip id and class name. Ensembling reads nothing else."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic_core import from_json, to_json

from ..core.errors import SensembleError, counted, listing
from ..core.notebook import html_card, html_table

if TYPE_CHECKING:
    import pandas as pd

_CELLS_AT_ONCE, _IDS_AT_ONCE = 2**15, 2**12
_ROWS_SHOWN = 10


@dataclass(frozen=True, eq=False)
class Predictions:
    """Predictions are class probabilities, with the id of each row and the name of each column.

    Example:
        oof = run.predictions("oof").select(data.ids)  # in the order of the dataset
        print((oof.labels == data.y).mean())
    """

    ids: np.ndarray
    """The clip id of each row. Clips that were not predicted have no row."""
    classes: tuple[str, ...]
    """The class name of each column."""
    probabilities: np.ndarray
    """A rows × classes array. Stored probabilities are memory-mapped and read-only."""
    fingerprint: str
    """The `fingerprint` of the dataset that the models were trained on."""
    folds: tuple[int, ...]
    """The folds whose models made these predictions."""

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"<Predictions: {counted(len(self), 'row')}, {len(self.classes)} classes>"

    def _repr_html_(self) -> str:
        first = self.probabilities[:_ROWS_SHOWN]
        rows = [
            (clip, self.classes[row.argmax()], float(row.max()))
            for clip, row in zip(self.ids[:_ROWS_SHOWN], first, strict=True)
        ]
        table = html_table(["id", "label", "probability"], rows, len(self))
        return html_card(
            "Predictions", {"rows": len(self), "classes": listing(self.classes)}, table
        )

    def to_frame(self) -> "pd.DataFrame":
        """Copy the probabilities into a DataFrame.

        Returns:
            A row for each clip, indexed by `id`, with a column for each class.
        """
        import pandas as pd

        ids = pd.Index(self.ids, name="id")
        return pd.DataFrame(np.array(self.probabilities), index=ids, columns=list(self.classes))

    @property
    def labels(self) -> np.ndarray:
        """The name of each row's likeliest class."""
        return np.array(self.classes)[self.probabilities.argmax(axis=1)]

    def select(self, ids: np.ndarray) -> "Predictions":
        """Take the rows of some clips, all of which must have been predicted.

        Args:
            ids: An array of clip ids.

        Returns:
            Those rows, in the order of `ids`.
        """
        if same_names(ids, self.ids):
            return self
        return replace(self, ids=ids, probabilities=self.probabilities[locate(ids, self.ids)])

    def among(self, ids: np.ndarray) -> "Predictions":
        """Take the rows of some clips, skipping any that were not predicted.

        Args:
            ids: An array of clip ids.

        Returns:
            The rows that exist, in the order of `ids`.
        """
        if same_names(ids, self.ids):
            return self
        rows = positions(ids, self.ids)
        return replace(self, ids=ids[rows >= 0], probabilities=self.probabilities[rows[rows >= 0]])

    def in_class_order(self, classes: Sequence[str]) -> np.ndarray:
        """Reorder the columns of the probabilities.

        Args:
            classes: The class names, in the order wanted.

        Returns:
            A rows × classes array.
        """
        if tuple(classes) == self.classes:
            return self.probabilities
        return self.probabilities[:, locate(np.array(classes), np.array(self.classes))]

    def save(self, folder: Path) -> None:
        """Write `probabilities.npy` and `index.json` into a new folder."""
        folder.mkdir(parents=True)
        np.save(folder / "probabilities.npy", np.ascontiguousarray(self.probabilities, np.float32))
        index = {"fingerprint": self.fingerprint, "folds": self.folds, "classes": self.classes}
        with (folder / "index.json").open("wb") as file:
            file.write(to_json(index | {"ids": []}).removesuffix(b"]}"))
            for start in range(0, len(self), _IDS_AT_ONCE):  # all at once takes twice as long
                some = self.ids[start : start + _IDS_AT_ONCE].tolist()
                file.write(b"," * bool(start) + to_json(some)[1:-1])
            file.write(b"]}")

    @classmethod
    def load(cls, folder: Path) -> "Predictions":
        """Open a folder that `save` wrote. The probabilities are read only when they are used."""
        index = _parse_index((folder / "index.json").read_bytes())
        return cls(probabilities=np.load(folder / "probabilities.npy", mmap_mode="r"), **index)


@lru_cache(maxsize=16)
def _parse_index(content: bytes) -> dict[str, Any]:
    """Parse an `index.json`. It is cached because a dataset's complete runs all share one."""
    index = from_json(content, cache_strings=False)
    ids = np.array(index["ids"], dtype=str)
    ids.flags.writeable = False
    return {**index, "ids": ids, "classes": tuple(index["classes"]), "folds": tuple(index["folds"])}


def same_names(first: np.ndarray, second: np.ndarray) -> bool:
    """Tell whether two arrays hold the same names in the same order."""
    return first is second or np.array_equal(first, second)


def positions(wanted: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Return the position in `among` of each wanted name, or -1 where it is missing."""
    if same_names(wanted, among):
        return np.arange(len(among))
    position = dict(zip(among.tolist(), range(len(among)), strict=True))
    return np.fromiter(map(position.get, wanted.tolist(), repeat(-1)), np.int64, len(wanted))


def locate(wanted: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Return the position in `among` of each wanted name, and raise an error if one is missing."""
    rows = positions(wanted, among)
    if len(missing := wanted[rows < 0]):
        raise SensembleError(f"There is no entry for {listing(missing)}.")
    return rows


def average(parts: Sequence[Predictions], weights: Sequence[float] | None = None) -> Predictions:
    """Take the weighted mean of each row over the parts that predicted it.

    Parts with the same rows are averaged; parts with different rows are joined.
    """
    first = parts[0]
    if any(part.fingerprint != first.fingerprint for part in parts):
        raise SensembleError(
            "These predictions come from different data or folds, so they cannot be blended."
        )
    ids, weights = first.ids, weights or [1.0] * len(parts)
    tables = [part.in_class_order(first.classes) for part in parts]
    if all(same_names(part.ids, ids) for part in parts):
        mean = weighted_mean(tables, weights, np.arange(len(ids)), np.full(len(ids), sum(weights)))
    else:
        ids, places = np.unique(np.concatenate([part.ids for part in parts]), return_inverse=True)
        total, mass = np.zeros((len(ids), len(first.classes))), np.zeros((len(ids), 1))
        by_part = np.split(places, np.cumsum([len(part) for part in parts[:-1]]))
        for rows, table, weight in zip(by_part, tables, weights, strict=True):
            total[rows] += np.float64(weight) * table
            mass[rows] += weight
        mean = (total / mass).astype(np.float32)
    folds = tuple(sorted({fold for part in parts for fold in part.folds}))
    return Predictions(ids, first.classes, mean, first.fingerprint, folds)


def weighted_mean(
    tables: Sequence[np.ndarray], weights: Iterable[float], rows: np.ndarray, mass: np.ndarray
) -> np.ndarray:
    """Divide the weighted sum of these rows of the tables by each row's `mass`, as float32.

    The sum is in float64, over as many rows at a time as stay in the processor's cache.
    """
    mean = np.empty((len(rows), tables[0].shape[1]), dtype=np.float32)
    weighted = list(zip(map(np.ascontiguousarray, tables), map(np.float64, weights), strict=True))
    step = max(_CELLS_AT_ONCE // mean.shape[1], 1)
    for start in range(0, len(rows), step):
        span = slice(start, start + step)
        total = np.zeros(mean[span].shape)
        for table, weight in weighted:
            total += weight * table.take(rows[span], axis=0)
        mean[span] = total / mass[span, None]
    return mean
