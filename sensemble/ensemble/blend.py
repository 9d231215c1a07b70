"""A chosen tree with its scores: what is saved as blend.yaml."""

from collections import defaultdict
from typing import TYPE_CHECKING, Any

from ..core.errors import counted
from ..core.notebook import MOST_ROWS, html_card, html_table
from ..core.options import Options
from ..core.settings import Settings
from .tree import AnyNode, Mean

if TYPE_CHECKING:
    import pandas as pd


class Scores(Options):
    metric: str
    oof: float
    """On the rows that picked the members and weights, so it flatters."""
    estimate: float
    """On rows that had no part in the choice."""
    interval: tuple[float, float] | None
    """95%, around the estimate."""
    baseline: float | None = None
    """The score of always guessing, on the same rows."""
    population: str
    rows: int
    uncorrected: tuple[str, ...] = ()
    """Choices that the estimate could not redo, and that may still flatter it."""

    @property
    def interval_text(self) -> str:
        if self.interval is None:
            return "none, from one subject"
        return "{:.4f} to {:.4f}".format(*self.interval)

    @property
    def baseline_text(self) -> str:
        return "not on record" if self.baseline is None else f"{self.baseline:.4f}"


class Blend(Options):
    method: str
    automatic: bool = False
    """Whether `auto` took the method, in which case the estimate covers that choice too."""
    scores: Scores
    tree: AnyNode
    latency_ms: float | None = None
    """For one clip to pass through every model, where all were measured."""
    megabytes: float | None = None
    cannot_predict_new_data: tuple[str, ...] = ()
    """Members that were imported without their models."""
    without_test_predictions: tuple[str, ...] = ()

    @property
    def members(self) -> dict[str, float]:
        """Each member's name and share. A version is added only to tell namesakes apart."""
        shares, runs = list(self.tree.shares()), defaultdict(set)
        for member, _ in shares:
            runs[member.run, member.output].add(member.run_id)
        named: dict[str, float] = defaultdict(float)
        for member, share in shares:
            version = f"@{member.version}" if len(runs[member.run, member.output]) > 1 else ""
            named[member.output.qualify(member.run + version)] += share
        return dict(named)

    @property
    def is_flat(self) -> bool:
        """Whether the members' weights say all that there is to say."""
        return isinstance(self.tree, Mean) and not any(node.children for node in self.tree.mean)

    def settings(self) -> Settings:
        return self.model_dump(mode="json", exclude_defaults=True)

    def summary(self) -> dict[str, Any]:
        rest = self.model_dump(exclude={"scores", "tree"})
        return {"members": self.members, **self.scores.model_dump(), **rest}

    def to_frame(self) -> "pd.DataFrame":
        """Convert the members to a DataFrame.

        Returns:
            A row for each member, heaviest first, indexed by `member`, with the column `weight`.
        """
        import pandas as pd

        frame = pd.DataFrame(self._heaviest_first(), columns=["member", "weight"])
        return frame.set_index("member")

    def __repr__(self) -> str:
        members = counted(len(self.members), "member")
        return f"<Blend: {members}, estimate {self.scores.estimate:.4f}>"

    def _repr_html_(self, title: str = "Blend") -> str:
        scores, members = self.scores, self._heaviest_first()
        facts = {
            "metric": scores.metric,
            "estimate": f"{scores.estimate:.4f}, for {scores.population}",
            "95% interval": scores.interval_text,
            "not corrected for": "; ".join(scores.uncorrected) or None,
            "oof": scores.oof,
            "baseline": scores.baseline,
            "method": self.method,
        }
        table = html_table(["member", "weight"], members[:MOST_ROWS], len(members))
        return html_card(title, facts, table)

    def _heaviest_first(self) -> list[tuple[str, float]]:
        return sorted(self.members.items(), key=lambda pair: -pair[1])
