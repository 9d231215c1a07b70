"""How a dataset is to be labelled and cross-validated."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..scoring.custom_metric import MetricFunction
from .schema import Schema
from .windows import Windowing


@dataclass(frozen=True)
class Validation:
    """How models on a dataset are to be cross-validated."""

    group: str | None = None
    folds: int | str = 5
    fold_column: str | None = None
    stratify: Sequence[str] = ()
    metric: str | MetricFunction | None = None
    """A name, `file.py:function`, or a function. By default, the source's."""
    higher_is_better: bool = True
    """For a function. The named metrics know their own direction."""
    schema: Schema = field(default_factory=Schema)
    windowing: Windowing | None = None
    """That by which the sources were cut."""
    exact_labels: bool = False
    """Whether every distinct label is a class, however it is spelled and however many there are."""
    units: Mapping[str, str] = field(default_factory=dict)
    """The test clips' unit for a sensor."""
    insist: bool = False
    """Whether to take test clips that are unlike the training clips."""
    original: bool = False
    """Whether to follow the first release's rules, by which the datasets it stored are known."""
