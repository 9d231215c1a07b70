"""The pruning rules decide when to stop a trial.

Optuna's pruners see only scores, while these compare two trials' predictions row by row.
"""

from typing import Literal

from sensemble.data.dataset import Dataset
from sensemble.scoring.intervals import paired_difference
from sensemble.scoring.predictions import Predictions

Rule = Literal["forgiving", "strict", "none"]


def should_prune(rule: Rule, data: Dataset, trial: Predictions, best: Predictions) -> bool:
    """Tell whether the trial trails the best complete trial, on the rows that it has so far.

    The forgiving rule lets it trail by one standard error of their paired difference, because an
    idea that loses one fold by a hair often wins over five.
    """
    if rule == "none":
        return False
    difference = paired_difference(
        data.metric,
        data.labels[data.rows(trial)],
        trial.in_class_order(data.classes),
        best.select(trial.ids).in_class_order(data.classes),
    )
    allowance = difference.standard_error if rule == "forgiving" else 0.0
    return difference.gain < -allowance
