"""Scoring a choice honestly: each fold is scored by a tree that was chosen on the other folds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..core.errors import SensembleError
from ..core.progress import Progress
from ..data.dataset import Dataset
from ..data.out_of_fold import OutOfFold
from ..scoring.intervals import score_interval
from ..scoring.metrics import baseline
from ..scoring.predictions import Predictions, locate, same_names
from .blend import Scores
from .pool import Pool
from .selection import Selection, without
from .tree import Context, Mean, Member, Node

Choice = Callable[[Sequence[int]], Node]
"""Gives a tree with all its weights, looking only at the given folds."""


@dataclass(frozen=True)
class Evaluation:
    tree: Node
    """As chosen on all the folds."""
    scores: Scores
    oof: Predictions
    cross_fitted: Predictions
    """What the estimate scores."""


def evaluate(choose: Choice, context: Context, progress: Progress) -> Evaluation:
    data, folds, joined = context.data, range(len(context.data.folds)), OutOfFold(context.data)
    with progress.task("Choosing without each fold", len(folds)) as advance:
        for fold in data.folds:
            ids = data.ids[fold.valid]
            part = choose(without(folds, fold.index)).evaluate(_only(context, fold.valid, ids))
            joined.add(fold.valid[locate(part.ids, ids)], part)
            advance("")
        tree = choose(folds)
    oof, cross_fitted = tree.evaluate(context).among(data.ids), joined.predictions()
    if not len(cross_fitted):
        raise SensembleError("These members share too few folds for their choice to be scored.")
    rows = data.rows(cross_fitted)
    labels = data.labels[rows]
    condensed = data.metric.condensed(labels, cross_fitted.probabilities)
    scores = Scores(
        metric=data.metric.name,
        oof=data.score(oof),
        estimate=data.metric(labels, condensed),
        interval=score_interval(data.metric, labels, condensed, data.units_of(rows)),
        baseline=baseline(data.metric, labels, len(data.classes)),
        population=data.population,
        rows=len(rows),
    )
    return Evaluation(tree, scores, oof, cross_fitted)


def _only(context: Context, rows: np.ndarray, ids: np.ndarray) -> Context:
    """The context on some of the dataset's rows, which have these ids."""

    def predictions(member: Member) -> Predictions:
        whole = context.predictions(member)
        if same_names(whole.ids, context.data.ids):
            return replace(whole, ids=ids, probabilities=whole.probabilities.take(rows, axis=0))
        return whole.among(ids)

    return replace(context, predictions=predictions)


def among(pool: Pool, nodes: Sequence[Node], selection: Selection) -> Choice:
    """The choice of a weighted mean from a pool, whose members `nodes` stand for."""

    def choose(folds: Sequence[int]) -> Node:
        weights = selection.choose(pool, folds)
        chosen = [index for index in (-weights).argsort(kind="stable") if weights[index]]
        return Mean(mean=tuple(nodes[index].weighted(float(weights[index])) for index in chosen))

    return choose


def within(tree: Node, context: Context, selection: Selection) -> Choice:
    """The choice of the weights that a tree leaves open, from its innermost means outwards."""

    def choose(folds: Sequence[int]) -> Node:
        def weigh(node: Node, head: str) -> Node:
            if not isinstance(node, Mean) or node.mean[0].weight is not None:
                return node
            data = context.data.for_head(head)
            pool = Pool(data, [_Part(data, child.evaluate(context)) for child in node.mean])
            return among(pool, node.mean, selection)(folds).weighted(node.weight)

        return tree.transformed(weigh)

    return choose


@dataclass
class _Part:
    """A subtree, as a pool's candidate."""

    data: Dataset
    oof: Predictions
    name = family = "part"

    @cached_property
    def fold_scores(self) -> dict[int, float]:
        folds = np.unique(self.data.fold_of[self.data.rows(self.oof)]).tolist()
        ids = {fold: self.data.ids[self.data.folds[fold].valid] for fold in folds}
        return {fold: self.data.score(self.oof.among(ids[fold])) for fold in folds}

    def predictions(self) -> Predictions:
        return self.oof
