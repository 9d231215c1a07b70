"""What `predict` gives: probabilities, labels, and a score where the input has labels."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from sensemble.data.quality.screening import FLAG, FlaggedPredictions
from sensemble.workflows.output_tables import Form, Outputs, write_table
from sensemble.workflows.submissions import like_sample


@dataclass(frozen=True)
class Predicted:
    predictions: FlaggedPredictions
    """In the order of the input."""
    labels: np.ndarray
    """Each row's likeliest class, or the one that quota decoding gave it."""
    metric: str
    outputs: Outputs = field(repr=False)
    score: float | None = None
    """Of the model alone, where the input has labels."""
    baseline: float | None = None
    """The score of always guessing, on the same rows."""
    scored_rows: int = 0
    trained_on: int = 0
    """How many clips of the input file are identical to training clips."""
    decoded_score: float | None = None
    simulated: bool = False

    @property
    def flags(self) -> dict[str, str]:
        """For the id of each clip that is unlike the training data, what is odd about it."""
        return self.predictions.flags

    def summary(self) -> dict[str, Any]:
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
        """Write `id,label`, with `proba` a column for each class, and `flag` if any clip is odd.

        Or write the columns and rows of the sample submission `like`. A file of another form is
        replaced only with `force`.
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
