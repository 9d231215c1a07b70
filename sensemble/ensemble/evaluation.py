"""A blend is evaluated by scoring each fold with a tree that was chosen on the other folds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..core.errors import SensembleError
from ..core.progress import Progress
from ..data.dataset import Dataset
from ..data.out_of_fold import OutOfFold
from ..scoring.calibration import calibration_error, fit_temperature, sample_to_fit
from ..scoring.intervals import score_interval
from ..scoring.metrics import baseline
from ..scoring.predictions import Predictions, locate, same_names
from .blend import Scores
from .cross_fitting import cross_fit
from .pool import Pool
from .selection import Selection
from .tree import Context, Mean, Member, Node

Choice = Callable[[Sequence[int]], Node]
"""A choice builds a fully weighted tree, looking only at the folds that it is given."""


@dataclass(frozen=True)
class Evaluation:
    """An evaluation holds a chosen tree, with its scores and the predictions behind them."""

    tree: Node
    """The tree that was chosen on all the folds."""
    scores: Scores
    oof: Predictions
    cross_fitted: Predictions
    """Each fold's predictions by a tree chosen without it, which `scores.estimate` scores."""


def evaluate(choose: Choice, context: Context, progress: Progress) -> Evaluation:
    """Choose a tree on all the folds, and estimate its score on new data by cross-fitting."""
    data, folds, joined = context.data, range(len(context.data.folds)), OutOfFold(context.data)

    def predict(tree: Node, fold: int) -> tuple[np.ndarray, Predictions]:
        return _predict_rows(tree, context, data.folds[fold].valid)

    with progress.task("Choosing without each fold", len(folds)) as advance:
        for _, (rows, predictions) in cross_fit(folds, choose, predict):
            joined.add(rows, predictions)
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
        calibration_error=calibration_error(labels, cross_fitted.probabilities),
        population=data.population,
        rows=len(rows),
    )
    return Evaluation(tree, scores, oof, cross_fitted)


def _predict_rows(tree: Node, context: Context, rows: np.ndarray) -> tuple[np.ndarray, Predictions]:
    """Return those of the dataset's `rows` that the tree predicts, and its predictions for them."""
    ids = context.data.ids[rows]
    predictions = tree.evaluate(_only(context, rows, ids))
    return rows[locate(predictions.ids, ids)], predictions


def _only(context: Context, rows: np.ndarray, ids: np.ndarray) -> Context:
    """Restrict a context to some of the dataset's rows, whose ids are `ids`."""

    def predictions(member: Member) -> Predictions:
        whole = context.predictions(member)
        if same_names(whole.ids, context.data.ids):
            return replace(whole, ids=ids, probabilities=whole.probabilities.take(rows, axis=0))
        return whole.among(ids)

    return replace(context, predictions=predictions)


def choice_from_pool(pool: Pool, nodes: Sequence[Node], selection: Selection) -> Choice:
    """Make a choice of a weighted mean from a pool. `nodes` has a node for each member."""

    def choose(folds: Sequence[int]) -> Node:
        weights = selection.choose(pool, folds)
        chosen = [index for index in (-weights).argsort(kind="stable") if weights[index]]
        return Mean(mean=tuple(nodes[index].weighted(float(weights[index])) for index in chosen))

    return choose


def choice_of_open_weights(tree: Node, context: Context, selection: Selection) -> Choice:
    """Make a choice of the weights that a tree leaves open, innermost means first."""

    def choose(folds: Sequence[int]) -> Node:
        def weigh(node: Node, head: str) -> Node:
            if not isinstance(node, Mean) or node.mean[0].weight is not None:
                return node
            data = context.data.for_head(head)
            pool = Pool(data, [_Part(data, child.evaluate(context)) for child in node.mean])
            chosen = choice_from_pool(pool, node.mean, selection)(folds)
            return node.model_copy(update={"mean": chosen.children})

        return tree.transformed(weigh)

    return choose


def calibrated(choice: Choice, context: Context) -> Choice:
    """Extend a choice, so that it fits its tree's temperature on the same folds."""
    return lambda folds: with_fitted_temperature(choice(folds), context, folds)


def with_fitted_temperature(tree: Node, context: Context, folds: Sequence[int]) -> Node:
    """Return the tree with the temperature that calibrates it on these folds."""
    data, plain = context.data, tree.at_temperature(1.0)
    sample = sample_to_fit(data.rows_in(folds), len(data.classes))
    rows, predictions = _predict_rows(plain, context, sample)
    if not len(rows):  # its members have none of these folds
        return plain
    probabilities = predictions.in_class_order(data.classes)
    return tree.at_temperature(fit_temperature(data.labels[rows], probabilities))


@dataclass
class _Part:
    """This wraps a subtree's predictions, so that a pool can treat it as a candidate."""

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
