"""Holds the options that say how a dataset is labelled, split into folds and scored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..scoring.custom_metric import MetricFunction
from .schema import Schema
from .windows import Windowing


@dataclass(frozen=True)
class DatasetOptions:
    """The options of `add_data` that decide a dataset's classes, folds and metric."""

    group: str | None = None
    folds: int | str = 5
    fold_column: str | None = None
    stratify: Sequence[str] = ()
    metric: str | MetricFunction | None = None
    """A metric's name, `file.py:function`, or a function. The default is the source's metric."""
    higher_is_better: bool = True
    """The direction of a metric that is a function. Built-in metrics have a fixed direction."""
    schema: Schema = field(default_factory=Schema)
    windowing: Windowing | None = None
    """The window size and stride with which the recordings were cut, if they were."""
    exact_labels: bool = False
    """Whether every distinct label is a class, however it is spelled and however many there are."""
    units: Mapping[str, str] = field(default_factory=dict)
    """The test clips' unit for each sensor named."""
    insist: bool = False
    """Whether to accept test clips that are unlike the training clips."""
    legacy_rules: bool = False
    """Whether to use the first release's rules, which reproduce the datasets that it stored."""
