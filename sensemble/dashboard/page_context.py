"""What every page is given."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeVar

import streamlit as st

from sensemble import Workspace
from sensemble.analysis.comparison import Comparison
from sensemble.data.dataset import Dataset
from sensemble.platform.tracking.records import Record, Run
from sensemble.workflows.analyze import Analysis
from sensemble.workflows.picking import best_complete

_Answer = TypeVar("_Answer")


@dataclass(frozen=True)
class PageContext:
    ws: Workspace
    data: Dataset
    view: str
    stamp: str
    datasets: list[str]

    def is_current(self) -> bool:
        return (self.ws.datasets(), self.ws.stamp(self.data)) == (self.datasets, self.stamp)

    @cached_property
    def runs(self) -> list[Run]:
        """Best first."""
        return self.ws.leaderboard(self.data, view=self.view)

    @property
    def best(self) -> Run:
        return best_complete(self.runs)

    @cached_property
    def analysis(self) -> Analysis:
        return self.ws.analysis(self.data)

    def compare(self, first: Run, second: Run) -> Comparison:
        ask = partial(self.analysis.compare, first.name, second.name, view=self.view)
        return self.once("compare", [first, second], ask)

    def link(self, record: Record) -> str | None:
        """To its page in MLflow, if that is being served."""
        if not (address := os.environ.get("SENSEMBLE_MLFLOW_UI")):
            return None
        experiment = record.entry.experiment_id
        page = f"experiments/{experiment}/runs/{record.run_id}?workflowType=machine_learning"
        return f"{address}/#/{page}"

    def once(self, question: object, about: list[Any], answer: Callable[[], _Answer]) -> _Answer:
        """Ask once for as long as these runs or blends keep their names and folds."""
        state = [(its.run_id, its.name, len(getattr(its, "fold_scores", ()))) for its in about]
        return _remembered(
            repr((str(self.ws.folder.root), self.data.name, self.view, question, state)), answer
        )

    def key(self, name: str) -> str:
        """For a widget whose value means nothing to another dataset."""
        return f"{name}/{self.data.name}"


@st.cache_resource(max_entries=24, show_spinner=False)
def _remembered(key: str, _answer: Callable[[], Any]) -> Any:
    return _answer()
