"""This module measures what each member adds to a blend, and how much the members differ."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from sensemble.ensemble.pool import Pool


@dataclass(frozen=True)
class Contribution:
    """A contribution describes what one member adds to a blend."""

    name: str
    """The member's name."""
    weight: float
    """The member's share of the blend."""
    alone: float
    """The member's score by itself, on its own folds."""
    contribution: float | None
    """How much worse the blend scores on all its rows without it. None for a blend of one.

    The rows that no other member predicts are then guessed from the classes' frequencies.
    """
    disagreement: list[float]
    """For each member, the share of the shared rows on which this one picks another class.

    It is empty if the members have no fold in common.
    """
    folds: int
    """The number of folds that the member has."""


@dataclass(frozen=True)
class MemberReport:
    """A member report describes what a blend's members add, and how much they differ."""

    metric: str
    """The name of the metric."""
    rows: int
    """The number of rows that the blend predicts, which `score` and the contributions are on."""
    score: float
    """The whole blend's score."""
    oracle: float | None
    """The share of the shared rows that at least one member gets right. None if there are none."""
    members: list[Contribution]
    """What each member adds."""
    shared_rows: int
    """The number of rows that every member predicts, which disagreement and `oracle` are on."""

    def summary(self) -> dict[str, Any]:
        """Convert the report to plain values.

        Returns:
            A dictionary of the fields, as `--json` prints it.
        """
        return asdict(self)


def oracle(pool: Pool, rows: np.ndarray) -> float:
    """Return the share of rows that at least one member gets right."""
    decisions = pool.decisions(range(len(pool)), rows)
    return float((decisions == pool.data.labels[rows]).any(axis=0).mean())


def disagreement(pool: Pool, rows: np.ndarray) -> np.ndarray:
    """Return the share of rows on which each pair disagrees, of shape (members, members)."""
    decisions = pool.decisions(range(len(pool)), rows)
    return np.stack(
        [(decisions != member_decisions).mean(axis=1) for member_decisions in decisions]
    )


def member_report(
    pool: Pool, weights: list[float], rows: int, score: float, without: list[float | None]
) -> MemberReport:
    """Build the report. `without` has the blend's score on its rows without each member."""
    data, shared = pool.data, np.flatnonzero(pool.covered.all(axis=0))
    differences = disagreement(pool, shared) if len(shared) else np.empty((len(pool), 0))
    members = [
        Contribution(
            name,
            weights[member],
            data.metric(data.labels[is_own], pool.probabilities(member)[is_own]),
            None if (rest := without[member]) is None else data.metric.oriented(score - rest),
            differences[member].tolist(),
            len(pool.candidates[member].fold_scores),
        )
        for member, (name, is_own) in enumerate(zip(pool.names, pool.covered, strict=True))
    ]
    any_right = oracle(pool, shared) if len(shared) else None
    return MemberReport(data.metric.name, rows, score, any_right, members, len(shared))
