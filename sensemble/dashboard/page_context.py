"""Every page is given a `PageContext`."""

import math
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeVar

import streamlit as st

from sensemble import Workspace
from sensemble.analysis.comparison import Comparison
from sensemble.dashboard.choices import Choices
from sensemble.data.dataset import Dataset
from sensemble.platform.tracking.records import Record, Run, SavedBlend
from sensemble.workflows.analyze import Analysis
from sensemble.workflows.picking import best_complete

_Answer = TypeVar("_Answer")


@dataclass
class PageContext:
    """A page's context holds the workspace, and the dataset and view that the user chose."""

    ws: Workspace
    data: Dataset
    view: str
    stamp: str
    """The hash of the dataset's runs and blends when the page was drawn."""
    datasets: list[str]
    expires: float = math.inf
    """When the page is due to be drawn again even if nothing has changed."""

    @property
    def choices(self) -> Choices:
        """This draws the widgets whose values stay with the dataset, even after a reload."""
        return Choices(self.data.name)

    def is_current(self) -> bool:
        """Return whether the datasets, runs and blends are unchanged since the page was drawn."""
        now = self.ws.datasets(), self.ws.stamp(self.data)
        return now == (self.datasets, self.stamp) and time.monotonic() < self.expires

    def redraw_in(self, seconds: float) -> None:
        """Have the page drawn again after a while, for what changes without changing the stamp."""
        self.expires = time.monotonic() + seconds

    @cached_property
    def runs(self) -> list[Run]:
        """These are the leaderboard's runs, best first."""
        return self.ws.leaderboard(self.data, view=self.view)

    @cached_property
    def best(self) -> Run:
        """This is the best run, preferring those that have every fold."""
        return best_complete(self.runs)

    @cached_property
    def blends(self) -> list[SavedBlend]:
        """These are the saved blends of every view, newest first."""
        return self.ws.blends(self.data)

    @cached_property
    def champion(self) -> SavedBlend | None:
        """This is the blend to ship, if there is one."""
        return self.ws.champion(self.data)

    def is_champion(self, record: Record) -> bool:
        """Return whether this is the blend to ship."""
        return self.champion is not None and self.champion.run_id == record.run_id

    @cached_property
    def analysis(self) -> Analysis:
        """This gives access to the analyses of the chosen dataset."""
        return self.ws.analysis(self.data)

    def compare(self, first: Run, second: Run) -> Comparison:
        """Compare two runs, and cache the result."""
        ask = partial(self.analysis.compare, first.run_id, second.run_id, view=self.view)
        return self.once("compare", [first, second], ask)

    def link(self, record: Record) -> str | None:
        """Return the URL of a run or blend in the MLflow UI, if that is being served."""
        if not (address := os.environ.get("SENSEMBLE_MLFLOW_UI")):
            return None
        experiment = record.entry.experiment_id
        page = f"experiments/{experiment}/runs/{record.run_id}?workflowType=machine_learning"
        return f"{address}/#/{page}"

    def once(self, question: object, about: list[Any], answer: Callable[[], _Answer]) -> _Answer:
        """Cache `answer()` under `question` until the runs in `about` change names or folds."""
        state = [
            (record.run_id, record.name, len(getattr(record, "fold_scores", ())))
            for record in about
        ]
        return _remembered(
            repr((str(self.ws.folder.root), self.data.name, self.view, question, state)), answer
        )


@st.cache_resource(max_entries=40, show_spinner=False)
def _remembered(key: str, _answer: Callable[[], Any]) -> Any:
    return _answer()
