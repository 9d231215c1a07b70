"""This module overlays the curves that runs logged while they trained."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import numpy as np
import pandas as pd
import streamlit as st

from sensemble.core.errors import listing
from sensemble.dashboard.page_context import PageContext
from sensemble.dashboard.text import literal
from sensemble.platform.tracking.records import Run

_MOST_RUNS, _MOST_POINTS, _MOST_CHARTS = 10, 400, 3
_SECONDS_BETWEEN_READS = 10


def show(page: PageContext, runs: Sequence[Run]) -> None:
    """Draw a chart for each chosen metric, with a line for each run."""
    st.markdown("**Training curves**")
    notes = [f"Of the first {_MOST_RUNS} of {len(runs)} runs."] * (len(runs) > _MOST_RUNS)
    curves = {run.name: _curves(page, run) for run in runs[:_MOST_RUNS]}
    if lacking := [name for name, points in curves.items() if points.empty]:
        notes.append(f"No curves were logged for {listing(lacking)}.")
    if len(lacking) < len(curves):
        points = pd.concat({name: it for name, it in curves.items() if len(it)}, names=["Run"])
        _charts(page, points.reset_index("Run"))
    st.caption(literal(" ".join([*notes, "Tick runs to overlay their curves."])))


def mean_curves(points: pd.DataFrame) -> pd.DataFrame:
    """Average each run's folds at each step, and thin long curves by averaging neighbours."""
    means = points.groupby(["Run", "step"], sort=False)["value"].mean().reset_index()
    by_run = (means := means.sort_values("step", kind="stable")).groupby("Run")
    part = by_run.cumcount() * _MOST_POINTS // by_run["step"].transform("size")
    thinned = means.groupby(["Run", part.rename("part")]).agg({"step": "last", "value": "mean"})
    return thinned.reset_index("Run").reset_index(drop=True)


def _curves(page: PageContext, run: Run) -> pd.DataFrame:
    """Read a run's finite points. A step that was repeated after a resume counts once."""

    def read() -> pd.DataFrame:
        points = run.curves().drop_duplicates(["name", "fold", "step"], keep="last")
        return points[np.isfinite(points["value"])]

    if run.status != "running":
        return page.once(("curves", run.entry.mark), [run], read)
    page.redraw_in(_SECONDS_BETWEEN_READS)
    return read()


def _charts(page: PageContext, points: pd.DataFrame) -> None:
    names = sorted(set(points["name"]), key=lambda name: ("loss" not in name, name))
    steps = points.groupby("name")["step"].nunique()
    usual = [name for name in names if steps[name] > 1] or names
    folds = {str(fold): f"Fold {fold}" for fold in sorted(points["fold"].dropna().unique())}
    with st.container(horizontal=True):
        style: dict[str, Any] = {"label_visibility": "collapsed"}
        shown = page.choices.several(
            "curves", "Metrics", names, usual, max_selections=_MOST_CHARTS, **style
        )
        options = {"": "The mean of the folds"} | folds
        if folds and (fold := page.choices.select("fold", "Fold", options, width=220, **style)):
            points = points[points["fold"].fillna(int(fold)) == int(fold)]
    runs = list(dict.fromkeys(points["Run"]))
    color = alt.Color(
        "Run:N",
        scale=alt.Scale(domain=runs, scheme="tableau10"),
        legend=alt.Legend(orient="bottom", direction="vertical", title=None, labelLimit=0),
    )
    for name, column in zip(shown, st.columns(max(len(shown), 2), gap="large"), strict=False):
        means = mean_curves(points[points["name"] == name])
        chart = alt.Chart(means, height=260 + 18 * len(runs)).encode(
            x=alt.X("step:Q", title="Step", axis=alt.Axis(format="~s", tickMinStep=1)),
            y=alt.Y("value:Q", title=name, scale=alt.Scale(zero=False)),
            color=color,
            tooltip=["Run", "step", alt.Tooltip("value", format=".4~g")],
        )
        is_sparse = means.groupby("Run").size().min() < 20
        column.altair_chart(chart.mark_line(point=bool(is_sparse)))
