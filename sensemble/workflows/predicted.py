"""`Predicted` is the result of `Workspace.predict`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sensemble.core.errors import counted
from sensemble.core.notebook import MOST_ROWS, html_card, html_table
from sensemble.data.quality.screening import FLAG, FlaggedPredictions
from sensemble.workflows.output_tables import Form, OutputFiles, write_table
from sensemble.workflows.submissions import like_sample

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Predicted:
    """Holds predicted labels and probabilities, and a score if the input had labels."""

    predictions: FlaggedPredictions
    """The probabilities, in the order of the input."""
    labels: np.ndarray
    """Each row's likeliest class, or the one that quota decoding gave it."""
    metric: str
    """The name of the metric behind the scores."""
    outputs: OutputFiles = field(repr=False)
    score: float | None = None
    """The score without quota decoding, or None if the input has no labels."""
    baseline: float | None = None
    """The score of a constant guess on the same rows, or None."""
    scored_rows: int = 0
    """How many clips had a label to be scored against."""
    trained_on: int = 0
    """How many clips of the input file are identical to training clips."""
    decoded_score: float | None = None
    """The score after quota decoding, or None without a quota or labels."""
    simulated: bool = False
    """Whether the input came from the simulator."""

    @property
    def flags(self) -> dict[str, str]:
        """For each clip that is unlike the training data, the reason, by the clip's id."""
        return self.predictions.flags

    def __repr__(self) -> str:
        score = "" if self.score is None else f", {self.metric} {self.score:.4f}"
        flagged = f", {len(self.flags):,} flagged" if self.flags else ""
        return f"<Predicted: {counted(len(self.labels), 'clip')}{score}{flagged}>"

    def _repr_html_(self) -> str:
        predictions, shown = self.predictions, slice(MOST_ROWS)
        rows = [
            (clip, label, float(row[predictions.classes.index(label)]), self.flags.get(clip))
            for clip, label, row in zip(
                predictions.ids[shown],
                self.labels[shown],
                predictions.probabilities[shown],
                strict=True,
            )
        ]
        header = ["id", "label", "probability", FLAG][: 4 if self.flags else 3]
        facts = {
            self.metric: self.score,
            "after decoding": self.decoded_score,
            "baseline": self.baseline,
            "identical to training clips": self.trained_on or None,
            "flagged": len(self.flags) or None,
        }
        table = html_table(header, [row[: len(header)] for row in rows], len(predictions))
        return html_card(f"Predictions for {counted(len(predictions), 'clip')}", facts, table)

    def to_frame(self) -> "pd.DataFrame":
        """Copy the labels and probabilities into a DataFrame.

        Returns:
            A row for each clip, indexed by `id`, with the predicted `label`, a column for each
            class, and `flag` if any clip is unlike the training data.
        """
        frame = self.predictions.to_frame()
        frame.insert(0, "label", self.labels, allow_duplicates=True)  # a class may have this name
        for name, flags in self.predictions.flag_column.items():
            frame.insert(frame.shape[1], name, flags, allow_duplicates=True)
        return frame

    def summary(self) -> dict[str, Any]:
        """Describe the result, as `sensemble predict --json` does.

        Returns:
            The counts, scores and flags, as plain values.
        """
        return {
            "rows": len(self.predictions),
            "metric": self.metric,
            "score": self.score,
            "baseline": self.baseline,
            "scored_rows": self.scored_rows,
            "trained_on": self.trained_on,
            "decoded_score": self.decoded_score,
            "flags": self.flags,
        }

    def save(
        self,
        path: str | Path,
        *,
        proba: bool = False,
        label_column: str = "label",
        like: str | Path | None = None,
        force: bool = False,
    ) -> None:
        """Write `id,label` for each clip, and `flag` if any clip is unlike the training data.

        Args:
            path: The file to write: CSV, unless it ends in .parquet or .npz.
            proba: Add a column of probabilities for each class.
            label_column: The header of the predicted labels.
            like: A sample submission, whose columns and row order are used instead.
            force: Replace an existing file even if it does not hold predictions.
        """
        predictions = self.predictions
        forms = [
            Form(["id", column], [FLAG], has_probabilities)
            for column in (label_column, "label")
            for has_probabilities in (False, True)
        ]
        if like is not None:
            columns = like_sample(like, predictions, self.labels)
            write_table(
                self.outputs, path, columns, replaces=forms, force=force, for_spreadsheets=False
            )
            return
        by_class: tuple[Any, ...] = (predictions.classes, predictions.probabilities)
        write_table(
            self.outputs,
            path,
            {"id": predictions.ids, label_column: self.labels},
            *(by_class if proba else ()),
            last=predictions.flag_column,
            replaces=forms,
            force=force,
        )
