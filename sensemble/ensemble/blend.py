"""A blend is a tree of weighted runs with its scores, and is saved as blend.yaml."""

from collections import defaultdict
from typing import TYPE_CHECKING, Any

from ..core.errors import counted
from ..core.notebook import MOST_ROWS, html_card, html_table
from ..core.options import Options
from ..core.settings import Settings
from ..scoring.outputs import Output, common_view
from .tree import AnyNode, Mean

if TYPE_CHECKING:
    import pandas as pd

PESSIMISTIC = (
    "The estimate may be much too low: it scores fold models that saw very few clips of each "
    "class, and the refits that predict new clips saw them all."
)


class Scores(Options):
    """A blend's scores say how well it did in cross-validation, and how far to trust that."""

    metric: str
    """The name of the metric that every score here uses."""
    oof: float
    """The out-of-fold score on the rows that chose the members and weights. It is optimistic."""
    estimate: float
    """The score to report: each fold is predicted by a blend chosen on the other folds."""
    interval: tuple[float, float] | None
    """The 95% confidence interval of `estimate`, or None if the data has only one subject."""
    baseline: float | None = None
    """The score of always guessing on the same rows, or None if it was not recorded."""
    calibration_error: float | None = None
    """The mean gap between the top class's probability and its accuracy, on the estimate's rows.

    It is None if it was not recorded.
    """
    population: str
    """The kind of data that the estimate applies to, such as "new people"."""
    rows: int
    """The number of rows that the estimate was measured on."""
    uncorrected: tuple[str, ...] = ()
    """The choices that cross-fitting could not repeat, which may leave `estimate` optimistic."""
    may_be_pessimistic: bool = False
    """Whether the blend has refits, and `estimate` is of fold models that saw much less."""

    @property
    def interval_text(self) -> str:
        """The confidence interval is given as text for a report, such as "0.9100 to 0.9400"."""
        if self.interval is None:
            return "none, from one subject"
        return "{:.4f} to {:.4f}".format(*self.interval)

    @property
    def baseline_text(self) -> str:
        """The baseline is given as text for a report, or as "not on record"."""
        return "not on record" if self.baseline is None else f"{self.baseline:.4f}"


class Blend(Options):
    """A blend combines the predictions of several runs, and records how well that scores."""

    method: str
    """The name of the method that chose the members and weights, such as "greedy"."""
    automatic: bool = False
    """Whether `auto` picked the method. If so, the estimate accounts for that choice too."""
    scores: Scores
    """The blend's out-of-fold score, and its cross-fitted estimate."""
    tree: AnyNode
    """The members, and the means, products and routes that combine them."""
    latency_ms: float | None = None
    """The milliseconds for one clip to pass through every model, or None if not all were timed."""
    megabytes: float | None = None
    """The size of all the models' weights, or None if it is not known."""
    cannot_predict_new_data: tuple[str, ...] = ()
    """The members that were imported without their models, and so cannot predict new data."""
    without_test_predictions: tuple[str, ...] = ()
    """The members that have no stored predictions for the test set."""

    @property
    def members(self) -> dict[str, float]:
        """This maps each member's name to its share of the blend; the shares sum to 1.

        A name ends in `@version` only if the blend has several versions of that run.
        """
        shares, runs = list(self.tree.shares()), defaultdict(set)
        for member, _ in shares:
            runs[member.run, member.output].add(member.run_id)
        named: dict[str, float] = defaultdict(float)
        for member, share in shares:
            version = f"@{member.version}" if len(runs[member.run, member.output]) > 1 else ""
            named[member.output.qualify(member.run + version)] += share
        return dict(named)

    @property
    def view(self) -> str:
        """The view in which all its members predict the label, such as `imu`, or else `all`."""
        return common_view(member.output for member, _ in self.tree.shares()).view

    @property
    def temperature(self) -> float:
        """The temperature that calibrates its probabilities. At 1 they are left as they are."""
        return self.tree.temperature

    @property
    def is_flat(self) -> bool:
        """A blend is flat if it is one weighted mean of runs, which `members` describes in full."""
        return isinstance(self.tree, Mean) and not any(node.children for node in self.tree.mean)

    def settings(self) -> Settings:
        """Convert the blend to plain values.

        Returns:
            The contents of blend.yaml, without the keys that have their default values.
        """
        return self.model_dump(mode="json", exclude_defaults=True)

    def summary(self) -> dict[str, Any]:
        """Summarise the blend, as `--json` prints it.

        Returns:
            One flat dictionary of `members`, `view`, `temperature`, the fields of `scores`, and the
            blend's other fields except `tree`.
        """
        rest = self.model_dump(exclude={"scores", "tree"})
        of_tree = {"members": self.members, "view": self.view, "temperature": self.temperature}
        return of_tree | self.scores.model_dump() | rest

    def to_frame(self) -> "pd.DataFrame":
        """Convert the members to a DataFrame.

        Returns:
            A row for each member, heaviest first, indexed by `member`, with the column `weight`.
        """
        import pandas as pd

        frame = pd.DataFrame(self._heaviest_first(), columns=["member", "weight"])
        return frame.set_index("member")

    def __repr__(self) -> str:
        title, members = Output(self.view).qualify("Blend"), counted(len(self.members), "member")
        return f"<{title}: {members}, estimate {self.scores.estimate:.4f}>"

    def _repr_html_(self, title: str = "Blend") -> str:
        scores, members = self.scores, self._heaviest_first()
        facts = {
            "metric": scores.metric,
            "estimate": f"{scores.estimate:.4f}, for {scores.population}",
            "95% interval": scores.interval_text,
            "not corrected for": "; ".join(scores.uncorrected) or None,
            "note": PESSIMISTIC if scores.may_be_pessimistic else None,
            "oof": scores.oof,
            "baseline": scores.baseline,
            "calibration error": scores.calibration_error,
            "method": self.method,
        }
        table = html_table(["member", "weight"], members[:MOST_ROWS], len(members))
        return html_card(Output(self.view).qualify(title), facts, table)

    def _heaviest_first(self) -> list[tuple[str, float]]:
        return sorted(self.members.items(), key=lambda pair: -pair[1])
