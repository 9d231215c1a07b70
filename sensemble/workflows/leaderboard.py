"""The ranked list of runs that `Workspace.leaderboard` returns."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, SupportsIndex, overload

from sensemble.core.errors import counted
from sensemble.core.notebook import MOST_ROWS, cell_text, html_card, html_table
from sensemble.platform.tracking.records import Run

if TYPE_CHECKING:
    import pandas as pd

_SCORES = ("cv", "cv_std", "oof")
_SHOWN = ("name", *_SCORES, "status", "family")
_LOGGED = ("params", "metrics", "tags", "note")
_COSTS = ("seconds", "latency_ms", "megabytes")


class Leaderboard(list[Run]):
    """A list of runs, best first, that prints as a table. A slice of it is a leaderboard too.

    Example:
        board = ws.leaderboard(data)
        best = board[0]
        board[:10].to_frame()
    """

    @overload
    def __getitem__(self, index: SupportsIndex) -> Run: ...
    @overload
    def __getitem__(self, index: slice) -> "Leaderboard": ...
    def __getitem__(self, index: Any) -> Any:
        selected = super().__getitem__(index)
        return Leaderboard(selected) if isinstance(index, slice) else selected

    def to_frame(self) -> "pd.DataFrame":
        """Convert the leaderboard to a DataFrame with one row for each run.

        Returns:
            The columns `name`, `cv`, `cv_std`, `oof`, `status`, `family`, `seconds`, `latency_ms`,
            `megabytes` and `run_id`, then `fold_0`, `fold_1` and so on, then `params.KEY`,
            `metrics.KEY` and `tags.KEY` as in `mlflow.search_runs`, and `note` if any run has one.
            What a run lacks is NaN.
        """
        import pandas as pd

        fields = [*_SHOWN, *_COSTS, "run_id"]
        folds = sorted({fold for run in self for fold in run.fold_scores})
        logged = [_logged(run) for run in self]
        keys = sorted({key for values in logged for key in values}, key=_column_order)
        rows = [
            [
                *_values(run, fields),
                *map(run.fold_scores.get, folds),
                *map(values.get, keys),
            ]
            for run, values in zip(self, logged, strict=True)
        ]
        columns = [*fields, *(f"fold_{fold}" for fold in folds), *keys]
        return pd.DataFrame(rows, columns=columns).astype(dict.fromkeys(_COSTS, float))

    def __repr__(self) -> str:
        if not self:
            return "<Leaderboard: 0 runs>"
        rows = [list(_SHOWN), *(list(map(cell_text, row)) for row in self._first_rows())]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        more = [f"… and {len(self) - MOST_ROWS:,} more"] if len(self) > MOST_ROWS else []
        return "\n".join([*lines, *more])

    def _repr_html_(self) -> str:
        table = html_table(_SHOWN, self._first_rows(), len(self))
        return html_card(f"Leaderboard of {counted(len(self), 'run')}", {}, table)

    def _first_rows(self) -> list[list[object]]:
        return [_values(run, _SHOWN) for run in self[:MOST_ROWS]]


def _logged(run: Run) -> dict[str, object]:
    kinds: list[Mapping[str, object]] = [run.params, run.metrics, run.user_tags]
    values = {
        f"{prefix}.{key}": value
        for prefix, kind in zip(_LOGGED, kinds, strict=False)
        for key, value in kind.items()
    }
    return values | ({"note": run.note} if run.note else {})


def _column_order(column: str) -> tuple[int, str]:
    return _LOGGED.index(column.partition(".")[0]), column


def _values(run: Run, fields: Sequence[str]) -> list[object]:
    """Read a run's fields. A run that a user appended to the list may have no scores."""
    lacking = () if run.fold_scores else _SCORES
    return [None if field in lacking else getattr(run, field) for field in fields]
