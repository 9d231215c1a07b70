"""Wraps a user's function as a metric, whose source is stored with the dataset."""

import inspect
import math
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Self

import numpy as np

from ..core.errors import SensembleError
from ..core.plugins import Plugin
from .metrics import Metric

MetricFunction = Callable[[np.ndarray, np.ndarray], float]

_MOST_UNITS = 100


class CustomMetric(Metric):
    """A metric that calls the function `name(labels, probabilities)` of a plug-in."""

    def __init__(self, name: str, plugin: Plugin, higher_is_better: bool) -> None:
        self.name, self.plugin, self.higher_is_better = name, plugin, higher_is_better

    @classmethod
    def of(cls, function: str | MetricFunction, higher_is_better: bool) -> Self:
        """Make a metric from `file.py:name`, or from a function that uses no global but `np`."""
        if isinstance(function, str):
            path, _, name = function.rpartition(":")
            return cls(name, Plugin.read(Path(path)), higher_is_better)
        try:
            name, source = function.__name__, textwrap.dedent(inspect.getsource(function))
        except (AttributeError, OSError, TypeError):
            name = source = ""
        if not name.isidentifier():
            raise SensembleError(
                "A metric is stored as source, and this one's cannot be read. Define it with "
                "`def` in a file, and pass 'file.py:name'."
            )
        origin = Path(inspect.getfile(function))
        return cls(name, Plugin.of(name, f"import numpy as np\n{source}", origin), higher_is_better)

    def __call__(self, labels: np.ndarray, probabilities: np.ndarray) -> float:
        module = self.plugin.load()
        try:
            score = float(getattr(module, self.name)(labels, probabilities))
        except Exception as error:
            raise SensembleError(
                f"The metric '{self.name}' failed: {type(error).__name__}: {error}. It takes class "
                "numbers and rows × classes probabilities, and must import what it uses."
            ) from error
        if not math.isfinite(score):
            raise SensembleError(f"The metric '{self.name}' gave {score} on {len(labels)} rows.")
        return score

    def jackknife(
        self, labels: np.ndarray, probabilities: np.ndarray, units: np.ndarray | None
    ) -> np.ndarray:
        """Score without each unit in turn, after pooling the units into at most 100.

        Each score costs a call of the function, and pooled units estimate the same variance.
        """
        units = (np.arange(len(labels)) if units is None else units) % _MOST_UNITS
        kept = (units != unit for unit in range(units.max() + 1))
        return np.array([self(labels[rows], probabilities[rows]) for rows in kept])
