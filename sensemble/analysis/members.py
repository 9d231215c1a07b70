"""What each member of a blend adds, and how far the members differ."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from sensemble.ensemble.pool import Pool


@dataclass(frozen=True)
class Contribution:
    name: str
    weight: float
    alone: float
    """The member's own score."""
    contribution: float | None
    """How much worse the blend scores without it. None for a blend of one."""
    disagreement: list[float]
    """With each member, the share of rows on which they pick different classes."""


@dataclass(frozen=True)
class MemberReport:
    metric: str
    rows: int
    score: float
    oracle: float
    members: list[Contribution]

    def summary(self) -> dict[str, Any]:
        return asdict(self)


def oracle(pool: Pool, rows: np.ndarray) -> float:
    """The share of rows that at least one member gets right."""
    decisions = pool.decisions(range(len(pool)), rows)
    return float((decisions == pool.data.labels[rows]).any(axis=0).mean())


def disagreement(pool: Pool, rows: np.ndarray) -> np.ndarray:
    """members × members."""
    decisions = pool.decisions(range(len(pool)), rows)
    return np.stack([(decisions != own).mean(axis=1) for own in decisions])


def member_report(
    pool: Pool, weights: list[float], score: float, without: list[float | None]
) -> MemberReport:
    """`without` holds the blend's score on the shared rows without each member."""
    data, rows = pool.data, pool.shared_rows()
    members = [
        Contribution(
            name,
            weights[member],
            data.metric(data.labels[rows], pool.probabilities(member)[rows]),
            None if (rest := without[member]) is None else data.metric.oriented(score - rest),
            differences.tolist(),
        )
        for member, (name, differences) in enumerate(
            zip(pool.names, disagreement(pool, rows), strict=True)
        )
    ]
    return MemberReport(data.metric.name, len(rows), score, oracle(pool, rows), members)
