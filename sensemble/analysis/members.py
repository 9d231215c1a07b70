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
    """The member's score by itself."""
    contribution: float | None
    """How much worse the blend scores without it. None for a blend of one."""
    disagreement: list[float]
    """For each member of the blend, the share of rows on which this one picks another class."""


@dataclass(frozen=True)
class MemberReport:
    """A member report describes a blend's members, on the rows that all of them predicted."""

    metric: str
    """The name of the metric."""
    rows: int
    """The number of rows that were scored."""
    score: float
    """The whole blend's score."""
    oracle: float
    """The share of rows that at least one member gets right."""
    members: list[Contribution]
    """What each member adds."""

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
    pool: Pool, weights: list[float], score: float, without: list[float | None]
) -> MemberReport:
    """Build the report. `without` has the blend's score without each member, on shared rows."""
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
