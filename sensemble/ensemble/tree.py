"""A blend is a small tree. The same tree runs on stored predictions and on live models."""

from collections.abc import Callable, Iterator
from typing import Any

from pydantic import PositiveFloat

from sensemble.core.options import Options
from sensemble.core.predictions import Predictions, average

Lookup = Callable[["Member"], Predictions]


class Member(Options):
    """One configuration, pinned: folds that its run finishes later do not change the blend."""

    run: str
    version: int | None
    run_id: str
    folds: tuple[int, ...]
    weight: PositiveFloat = 1.0

    def evaluate(self, lookup: Lookup) -> Predictions:
        return lookup(self)

    def shares(self) -> Iterator[tuple["Member", float]]:
        yield self, 1.0


class Mean(Options):
    mean: "tuple[Member | Mean, ...]"
    weight: PositiveFloat = 1.0

    def evaluate(self, lookup: Lookup) -> Predictions:
        parts = [node.evaluate(lookup) for node in self.mean]
        return average(parts, [node.weight for node in self.mean])

    def shares(self) -> Iterator[tuple[Member, float]]:
        """Each member with its share of the result."""
        total = sum(node.weight for node in self.mean)
        for node in self.mean:
            for member, share in node.shares():
                yield member, share * node.weight / total


class Scores(Options):
    metric: str
    oof: float
    """On the rows that picked the members and weights, so it flatters."""
    estimate: float
    """On rows that had no part in the choice."""
    interval: tuple[float, float] | None
    """95%, around the estimate."""
    population: str
    rows: int
    uncorrected: tuple[str, ...] = ()
    """Choices that the estimate could not redo, and that may still flatter it."""

    @property
    def interval_text(self) -> str:
        if self.interval is None:
            return "none, from one subject"
        return "{:.4f} to {:.4f}".format(*self.interval)


class Blend(Options):
    method: str
    scores: Scores
    tree: Mean

    @property
    def members(self) -> dict[str, float]:
        """Each member's name and share. A version is added only to tell namesakes apart."""
        shares = list(self.tree.shares())
        names = [member.run for member, _ in shares]
        return {
            member.run if names.count(member.run) == 1 else f"{member.run}@{member.version}": share
            for member, share in shares
        }

    def summary(self) -> dict[str, Any]:
        return {"method": self.method, "members": self.members, **self.scores.model_dump()}
