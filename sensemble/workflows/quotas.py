"""Quota decoding picks the likeliest labels that respect a limit on each class's count."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from sensemble.core.errors import SensembleError, listing, option
from sensemble.data.columns import find_column
from sensemble.data.dataset import Dataset
from sensemble.ensemble.decoding import decode
from sensemble.ensemble.tree import Context
from sensemble.platform.tracking.blend_logger import stored_context
from sensemble.platform.tracking.experiment import Experiment
from sensemble.platform.tracking.records import Run, SavedBlend
from sensemble.scoring.intervals import Interval, paired_difference
from sensemble.scoring.metrics import Accuracy, DecisionMetric
from sensemble.scoring.outputs import Output
from sensemble.scoring.predictions import average

_ARRIVAL_ORDERS = 20

Bucket = tuple[str, ...]


@dataclass(frozen=True)
class Quota:
    """A quota says that each class occurs at most `limit` times among the clips of a bucket.

    Example:
        ws.predict("final", "test.csv", quota=sensemble.Quota(2, by=["subject"]))
    """

    limit: int
    """The most clips of one class in a bucket."""
    by: Sequence[str] = ()
    """Columns whose values make the buckets."""
    by_head: Sequence[str] = ()
    """Further columns that new clips lack, whose values the model's auxiliary heads predict."""
    online: bool = False
    """Whether to label each clip as it arrives, without seeing the later ones."""

    def __post_init__(self) -> None:
        if not (self.by or self.by_head):
            raise SensembleError(
                f"A quota needs buckets. Name their columns with {option('by')} or "
                f"{option('by_head')}."
            )

    def buckets(
        self,
        experiment: Experiment,
        record: Run | SavedBlend,
        context: Context,
        ids: np.ndarray,
        origin: str,
        columns: Mapping[str, Any],
    ) -> list[Bucket]:
        """Return the bucket of each of `ids`. `columns` has a value for each, in that order."""
        parts = []
        for name in _several(self.by):
            parts.append(np.asarray(columns[str(find_column(origin, columns, name))]))
            if len(empty := ids[parts[-1] == ""]):
                raise SensembleError(f"{origin}: '{name}' is missing for the ids {listing(empty)}.")
        parts += [
            _predicted(experiment, record, head, context, ids) for head in _several(self.by_head)
        ]
        return list(zip(*(part.tolist() for part in parts), strict=True))


@dataclass(frozen=True)
class DecodingReport:
    """Reports what quota decoding gains on the out-of-fold rows."""

    metric: str
    """The name of the metric. It is accuracy if the dataset's metric needs probabilities."""
    score: float
    """The score without decoding."""
    decoded: float
    """The score with decoding. Online, it is the median over random orders of arrival."""
    gain: float
    """How much decoding improves the score."""
    interval: Interval
    """The 95% interval around the gain."""
    over_orders: Interval | None
    """Online, the lowest and highest score over random orders of arrival. Otherwise None."""
    buckets: int
    """The number of buckets."""
    overflowing: int
    """The number of buckets with more clips than the quota has room for."""
    against_the_labels: int
    """The number of buckets whose true labels exceed the quota, which then costs accuracy."""

    def summary(self) -> dict[str, Any]:
        """Describe the report, as `sensemble analyze decoding --json` does.

        Returns:
            Its fields, as plain values.
        """
        return asdict(self)


def decision_metric(data: Dataset) -> DecisionMetric:
    """Return the dataset's metric, or accuracy if that cannot score labels alone."""
    return data.metric if isinstance(data.metric, DecisionMetric) else Accuracy()


def report(experiment: Experiment, record: Run | SavedBlend, quota: Quota) -> DecodingReport:
    """Measure what decoding gains on the OOF rows."""
    data, oof = experiment.data, record.unbiased_predictions()
    rows, metric, classes = data.rows(oof), decision_metric(data), len(data.classes)
    columns = {name: values[rows] for name, values in data.columns.items()}
    context = stored_context(experiment, "oof")
    buckets = quota.buckets(experiment, record, context, oof.ids, f"'{data.name}'", columns)
    labels, probabilities = data.labels[rows], np.asarray(oof.in_class_order(data.classes))

    number: dict[Bucket, int] = {}
    bucket_of = np.array([number.setdefault(bucket, len(number)) for bucket in buckets])

    def decoded_in(order: np.ndarray) -> np.ndarray:
        arriving = bucket_of[order].tolist()
        return decode(probabilities[order], arriving, quota.limit, quota.online)[order.argsort()]

    # A file is often sorted by class, which no real order of arrival is.
    rng = np.random.default_rng(0)
    tries = [
        decoded_in(rng.permutation(len(rows)))
        for _ in range(_ARRIVAL_ORDERS if quota.online else 1)
    ]
    tries.sort(key=lambda decisions: metric.of_decisions(labels, decisions, classes))
    least, middle, most = tries[0], tries[len(tries) // 2], tries[-1]
    difference = paired_difference(metric, labels, middle, probabilities, data.units_of(rows))

    cells, counts = np.unique(bucket_of * classes + labels, return_counts=True)
    return DecodingReport(
        metric=metric.name,
        score=metric(labels, probabilities),
        decoded=metric(labels, middle),
        gain=difference.gain,
        interval=difference.interval,
        over_orders=(metric(labels, least), metric(labels, most)) if quota.online else None,
        buckets=len(number),
        overflowing=int((np.bincount(bucket_of) > quota.limit * classes).sum()),
        against_the_labels=len(np.unique(cells[counts > quota.limit] // classes)),
    )


def _several(names: Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _predicted(
    experiment: Experiment, record: Run | SavedBlend, head: str, context: Context, ids: np.ndarray
) -> np.ndarray:
    """Predict a head's labels from the mean over the members that have that head."""
    parts, shares = [], []
    for member, share in record.tree.shares():
        run = experiment.member(member).for_output(Output(member.view, head))
        if run.fold_scores:
            folds = member.folds if run.has_models else tuple(run.fold_scores)
            parts.append(run.tree.model_copy(update={"folds": folds}).evaluate(context))
            shares.append(share)
    if not parts:
        raise SensembleError(
            f"No member of '{record.name}' predicts '{head}'. Train one with heads.{head}, or "
            f"import such predictions under a member's name with {option('head', head)}."
        )
    return average(parts, shares).select(ids).labels
