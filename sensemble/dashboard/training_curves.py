"""This module overlays the curves that runs logged while they trained."""

import re
from collections.abc import Sequence
from html import escape
from typing import Any

import altair as alt
import numpy as np
import pandas as pd
import streamlit as st

from sensemble.core.errors import listing
from sensemble.dashboard import charts
from sensemble.dashboard.page_context import PageContext
from sensemble.dashboard.text import literal
from sensemble.platform.tracking.records import Run

_MOST_RUNS, _MOST_POINTS, _MOST_CHARTS = len(charts.PALETTE), 400, 3
_TELLING = re.compile("loss|val|acc|score|f1", re.IGNORECASE)
"""The metrics that are drawn until the user chooses, unlike timings or a learning rate."""
_SECONDS_BETWEEN_READS = 10


def show(page: PageContext, runs: Sequence[Run]) -> None:
    """Draw a chart for each chosen metric, with a line for each run."""
    st.markdown("**Training curves**")
    notes = [f"Of the first {_MOST_RUNS} of {len(runs)} runs."] * (len(runs) > _MOST_RUNS)
    by_id = {run.run_id: run for run in page.runs}  # a refit is scored by its CV run
    curves = {run.name: _curves(page, by_id.get(run.oof_source, run)) for run in runs[:_MOST_RUNS]}
    if lacking := [name for name, points in curves.items() if points.empty]:
        notes.append(f"No curves were logged for {listing(lacking)}.")
    if len(lacking) < len(curves):
        points = pd.concat({name: it for name, it in curves.items() if len(it)}, names=["Run"])
        _charts(page, points.reset_index("Run"))
    st.caption(literal(" ".join(notes)) or "Tick runs to overlay their curves.")


def mean_curves(points: pd.DataFrame) -> pd.DataFrame:
    """Average each run's folds at each step, and thin long curves by averaging neighbours."""
    means = points.groupby(["Run", "step"], sort=False)["value"].mean().reset_index()
    by_run = (means := means.sort_values("step", kind="stable")).groupby("Run")
    part = by_run.cumcount() * _MOST_POINTS // by_run["step"].transform("size")
    thinned = means.groupby(["Run", part.rename("part")]).agg({"step": "last", "value": "mean"})
    return thinned.reset_index("Run").reset_index(drop=True)


def _curves(page: PageContext, run: Run) -> pd.DataFrame:
    """Read the finite points of a run's curves. A step that a resume repeated counts once."""

    def read() -> pd.DataFrame:
        points = run.curves().drop_duplicates(["name", "fold", "step"], keep="last")
        is_curve = points.groupby("name")["step"].transform("nunique") > 1
        return points[is_curve & np.isfinite(points["value"])]

    if run.status != "running":
        return page.once(("curves", run.entry.mark), [run], read)
    page.redraw_in(_SECONDS_BETWEEN_READS)
    return read()


def _charts(page: PageContext, points: pd.DataFrame) -> None:
    names = sorted(set(points["name"]), key=lambda name: (not _TELLING.search(name), name))
    usual = list(filter(_TELLING.search, names)) or names
    folds = {str(fold): f"Fold {fold}" for fold in sorted(points["fold"].dropna().unique())}
    colors = dict(zip(dict.fromkeys(points["Run"]), charts.PALETTE, strict=False))
    with st.container(horizontal=True):
        style: dict[str, Any] = {"label_visibility": "collapsed"}
        shown = page.choices.several(
            "curves", "Metrics", names, usual, max_selections=_MOST_CHARTS, **style
        )
        options = {"": "The mean of the folds"} | folds
        if folds and (fold := page.choices.select("fold", "Fold", options, width=220, **style)):
            points = points[points["fold"].fillna(int(fold)) == int(fold)]
    for name, column in zip(shown, st.columns(max(len(shown), 2), gap="large"), strict=False):
        means = mean_curves(points[points["name"] == name])
        chart = alt.Chart(means, height=280).encode(
            x=alt.X("step:Q", title="Step", axis=alt.Axis(format="~s", tickMinStep=1)),
            y=alt.Y("value:Q", title=name, scale=alt.Scale(zero=False)),
            color=charts.legend("Run:N", colors).legend(None),
            tooltip=["Run", "step", alt.Tooltip("value", format=".4~g")],
        )
        is_sparse = means.groupby("Run").size().min() < 20
        column.altair_chart(chart.mark_line(point=bool(is_sparse)))
    dots = (
        f'<span style="color:{color}">●</span>&nbsp;{escape(run)}' for run, color in colors.items()
    )
    st.html(f"<small>{' &emsp; '.join(dots)}</small>")
