"""Scores a blend without each of its members, to find what each one adds."""

from dataclasses import dataclass

import numpy as np

from sensemble.analysis.members import MemberReport, member_report
from sensemble.data.dataset import Dataset
from sensemble.ensemble.evaluation import with_fitted_temperature
from sensemble.ensemble.mixtures import Mixtures
from sensemble.ensemble.pool import Pool
from sensemble.ensemble.tree import Mean, Member, Node
from sensemble.platform.tracking.blend_logger import stored_context
from sensemble.platform.tracking.experiment import Experiment
from sensemble.platform.tracking.records import Run
from sensemble.scoring.calibration import fit_temperature, sample_to_fit, tempered
from sensemble.scoring.metrics import DecisionMetric
from sensemble.scoring.outputs import LABEL
from sensemble.scoring.predictions import Predictions


def report_members(experiment: Experiment, tree: Node) -> MemberReport:
    """Score the tree without each of its members in turn, on all the rows that it predicts."""
    data, shares = experiment.data, dict[Member, float]()
    for member, share in tree.shares():
        if member.head == LABEL:
            shares[member.weighted(None)] = shares.get(member.weighted(None), 0) + share
    context = stored_context(experiment, "oof")
    pool = Pool(data, [_Pinned(experiment.member(member), member) for member in shares])
    weights = np.array(list(shares.values()))
    # Fewer members need another temperature, but none changes a clip's top class.
    recalibrates = tree.temperature != 1 and not isinstance(data.metric, DecisionMetric)

    if isinstance(tree, Mean) and not any(
        its.children or its.temperature != 1 for its in tree.mean
    ):
        rows = np.flatnonzero(pool.covered.any(axis=0))
        # Many weightings are scored in one pass, but each must predict every row.
        has_fold = ~np.isnan(pool.scores)
        is_spare = ~(has_fold & (has_fold.sum(axis=0) == 1)).any(axis=1)
        spare = (member for member, keep in zip(shares, is_spare, strict=True) if keep)
        if recalibrates:
            whole, *scores = _calibrated_scores(pool, weights, is_spare, rows, tree.temperature)
        else:
            weightings = np.vstack([weights, (weights * (1 - np.eye(len(pool))))[is_spare]])
            whole, *scores = (
                Mixtures(pool, list(range(len(pool))), rows).scores(weightings).tolist()
            )
        without = dict(zip(spare, scores, strict=True))
    else:
        predictions = tree.evaluate(context).among(data.ids)
        rows, whole, without = data.rows(predictions), data.score(predictions), {}
    for member in shares.keys() - without.keys():
        if (rest := tree.without(member)) is not None:
            if recalibrates:
                rest = with_fitted_temperature(rest, context, range(len(data.folds)))
            without[member] = _score_with_guesses(data, rest.evaluate(context), rows)
    return member_report(pool, weights.tolist(), len(rows), whole, list(map(without.get, shares)))


def _calibrated_scores(
    pool: Pool, weights: np.ndarray, is_spare: np.ndarray, rows: np.ndarray, temperature: float
) -> list[float]:
    """Score the weighted mean of the pool, and then recalibrate it without each spare member."""
    metric, labels = pool.data.metric, pool.data.labels[rows]
    sample = sample_to_fit(np.arange(len(rows)), len(pool.data.classes))

    def share_of(member: int) -> np.ndarray:
        return weights[member] * pool.probabilities(member)[rows].astype(np.float64)

    total = np.asarray(sum(map(share_of, range(len(pool)))))
    scores = [metric(labels, tempered(total, temperature))]
    for member in np.flatnonzero(is_spare).tolist():
        rest = (total - share_of(member)).clip(min=0)
        rest = (rest / rest.sum(axis=1, keepdims=True)).astype(np.float32)
        scores.append(metric(labels, tempered(rest, fit_temperature(labels[sample], rest[sample]))))
    return scores


def _score_with_guesses(data: Dataset, predictions: Predictions, rows: np.ndarray) -> float:
    """Score these rows. One that has no prediction is guessed from the classes' frequencies."""
    labels, predictions = data.labels[rows], predictions.among(data.ids)
    frequencies = np.bincount(labels, minlength=len(data.classes)) / len(labels)
    probabilities = np.tile(frequencies.astype(np.float32), (len(data), 1))
    probabilities[data.rows(predictions)] = predictions.in_class_order(data.classes)
    return data.metric(labels, probabilities[rows])


@dataclass(frozen=True)
class _Pinned:
    """Presents a run to a pool with only the folds that a blend uses."""

    run: Run
    member: Member

    @property
    def name(self) -> str:
        return self.member.output.qualify(self.member.run)

    @property
    def family(self) -> str:
        return self.run.family

    @property
    def fold_scores(self) -> dict[int, float]:
        return {fold: self.run.fold_scores[fold] for fold in self.member.folds}

    def predictions(self) -> Predictions:
        return self.run.predictions("oof", self.member.folds)
