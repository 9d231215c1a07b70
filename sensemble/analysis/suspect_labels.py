"""Ranks clips by how little the out-of-fold predictions believe their labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from sensemble.core.errors import counted
from sensemble.core.notebook import MOST_ROWS, html_card, html_table
from sensemble.data.dataset import Dataset
from sensemble.data.windows import RECORDING
from sensemble.scoring.predictions import Predictions

if TYPE_CHECKING:
    import pandas as pd

_TINY = 1e-12


@dataclass(frozen=True, eq=False)
class SuspectLabels:
    """Lists a dataset's clips, starting with those whose labels are most likely to be wrong."""

    models: tuple[str, ...]
    """The runs or the blend whose out-of-fold predictions judged the labels."""
    columns: dict[str, np.ndarray]
    """Each clip's `id`, its given `label`, the likeliest class as `suggested`, their
    `label_probability` and `suggested_probability`, and its `subject` if the data names any."""

    def __len__(self) -> int:
        return len(self.columns["id"])

    def __repr__(self) -> str:
        return f"<SuspectLabels: {self.disputed:,} of {counted(len(self), 'label')} disputed>"

    def _repr_html_(self) -> str:
        rows = [list(row.values()) for row in self._rows(MOST_ROWS)]
        table = html_table(list(self.columns), rows, len(self))
        return html_card("Suspect labels", {"disputed": self.disputed}, table)

    @property
    def disputed(self) -> int:
        """The number of clips whose likeliest class is not their label."""
        return int(np.count_nonzero(self.columns["label"] != self.columns["suggested"]))

    def to_frame(self) -> "pd.DataFrame":
        """Copy the list into a DataFrame, which `add_data` takes as `labels` once it is edited.

        Returns:
            A row for each clip, the most suspect first, indexed by `id`, with the other `columns`.
        """
        import pandas as pd

        return pd.DataFrame(self.columns).set_index("id")

    def summary(self, most: int = 20) -> dict[str, Any]:
        """Convert the top of the list to plain values, as `--json` prints it.

        Args:
            most: How many clips to include.

        Returns:
            A dictionary of `models`, `rows`, `disputed` and the most suspect `clips`.
        """
        counts = {"rows": len(self), "disputed": self.disputed}
        return {"models": self.models, **counts, "clips": self._rows(most)}

    def _rows(self, most: int) -> list[dict[str, Any]]:
        rows = zip(*(values[:most].tolist() for values in self.columns.values()), strict=True)
        return [dict(zip(self.columns, row, strict=True)) for row in rows]


def suspect_labels(data: Dataset, predictions: Predictions, models: Sequence[str]) -> SuspectLabels:
    """Sort the clips by the odds of their label against the likeliest other class.

    A label that is improbable only because the models are unsure of every class then ranks lower.
    benchmarks/mislabels.py compares this with other rules.
    """
    rows, probabilities = data.rows(predictions), predictions.in_class_order(data.classes)
    labels, classes = data.labels[rows], np.array(data.classes)
    given, best = probabilities[np.arange(len(rows)), labels], probabilities.max(axis=1)
    columns = {
        "id": data.ids[rows],
        "label": classes[labels],
        "suggested": classes[np.where(given == best, labels, probabilities.argmax(axis=1))],
        "label_probability": given.astype(np.float64).round(6),
        "suggested_probability": best.astype(np.float64).round(6),
    }
    if data.groups is not None and data.group_column != RECORDING:
        columns["subject"] = data.groups[rows]
    rival = np.where(np.arange(len(classes)) == labels[:, None], 0, probabilities).max(axis=1)
    order = np.lexsort((rows, (given.astype(np.float64) + _TINY) / (rival + _TINY)))
    return SuspectLabels(tuple(models), {name: values[order] for name, values in columns.items()})
