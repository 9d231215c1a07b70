"""Scoring a choice honestly: each fold is scored by a tree that was chosen on the other folds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sensemble.core.dataset import Dataset
from sensemble.core.errors import SensembleError
from sensemble.core.predictions import Predictions, average
from sensemble.core.progress import Progress
from sensemble.core.uncertainty import score_interval
from sensemble.ensemble.blend import Scores
from sensemble.ensemble.pool import Pool
from sensemble.ensemble.selection import Selection, without
from sensemble.ensemble.tree import Context, Mean, Member, Node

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
    data, folds, parts = context.data, range(len(context.data.folds)), []
    with progress.task("Choosing without each fold", len(folds)) as advance:
        for fold in data.folds:
            chosen = choose(without(folds, fold.index))
            parts.append(chosen.evaluate(_only(context, fold.valid)))
            advance("")
        tree = choose(folds)
    oof, cross_fitted = tree.evaluate(context), average(parts).among(data.ids)
    if not len(cross_fitted):
        raise SensembleError("These members share too few folds for their choice to be scored.")
    rows = data.rows(cross_fitted)
    labels, probabilities = data.labels[rows], cross_fitted.in_class_order(data.classes)
    scores = Scores(
        metric=data.metric.name,
        oof=data.score(oof),
        estimate=data.metric(labels, probabilities),
        interval=score_interval(data.metric, labels, probabilities, data.groups_of(rows)),
        population=data.population,
        rows=len(rows),
    )
    return Evaluation(tree, scores, oof.among(data.ids), cross_fitted)


def _only(context: Context, rows: np.ndarray) -> Context:
    """The context on some of the dataset's rows."""
    data, ids = context.data, context.data.ids[rows]

    def predictions(member: Member) -> Predictions:
        found = context.predictions(member)
        if np.array_equal(found.ids, data.ids):
            return replace(found, ids=ids, probabilities=found.probabilities[rows])
        return found.among(ids)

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
