"""The Leaderboard page shows which run is best, and whether its lead is more than noise."""

import altair as alt
import pandas as pd
import streamlit as st

from sensemble import SensembleError
from sensemble.core.errors import counted
from sensemble.dashboard import charts, picks, run_table, text, training_curves
from sensemble.dashboard.page_context import PageContext
from sensemble.platform.tracking.records import Run
from sensemble.workflows.picking import runner_up

_CURVES = 3


def show(page: PageContext) -> None:
    """Draw the Leaderboard page."""
    unranked = page.ws.unranked(page.data)
    starting = [run for run in unranked if run.status == "running"]
    if not page.runs:
        text.no_runs(page)
        _unranked(page, unranked, expanded=True)
        if starting:
            training_curves.show(page, starting)
        return
    _headlines(page)
    runs = run_table.show(page)
    if ticked := picks.ticked(page):
        label = f"Blend the {counted(len(ticked), 'ticked run')}"
        st.page_link(
            st.session_state["pages"]["Ensemble"], label=label, icon=":material/arrow_forward:"
        )
    _unranked(page, unranked, expanded=False)
    curves = st.container()
    if len(page.runs) > 1:
        left, right = st.columns(2, gap="large")
        with left, text.contained():
            _side_by_side(page, ticked)
        with right:
            _latency(page, runs)
    with curves, text.contained():  # drawn last, since it may read many points
        running = [run for run in page.runs if run.status == "running"]
        usual = dict.fromkeys([*running, *starting, *runs[:_CURVES]])
        training_curves.show(page, ticked or list(usual))


def _headlines(page: PageContext) -> None:
    best, (first, second, third) = page.best, st.columns(3)
    with first:
        text.figure(
            "Best run",
            f"{best.cv:.4f}",
            best.name,
            "Its CV score, which is optimistic because it was picked as the best.",
        )
    with second:
        if (rival := runner_up(page.runs)) is None:
            text.figure("Is its lead real?", "No rival yet", "Train a second run to compare.")
        else:
            lead = (comparison := page.compare(best, rival)).difference
            note = f"{lead.gain:+.4f} over {rival.name}; {text.interval(comparison)}"
            text.figure("Is its lead real?", text.verdict(comparison, "Yes", "No"), note)
    with third, text.contained():
        text.champion(page, "Blend to ship")


def _unranked(page: PageContext, runs: list[Run], expanded: bool) -> None:
    if not runs:
        return
    with st.expander(f"{counted(len(runs), 'run')} without a score", expanded):
        st.dataframe(
            [
                {
                    "Run": run.name,
                    "Status": run.status,
                    "Why": run.error or "It has not finished a fold.",
                    "Open": page.link(run),
                }
                for run in runs
            ],
            hide_index=True,
            column_config={"Open": st.column_config.LinkColumn(display_text="MLflow ↗")},
        )


def _side_by_side(page: PageContext, ticked: list[Run]) -> None:
    """Compare two runs, by default the best two that are ticked, or else the best and its rival."""
    st.markdown("**Two runs side by side**")
    runs, pair = picks.by_id(page.runs), []
    usual = ticked[:2] if len(ticked) > 1 else _best_pair(page, ticked)
    for side, default, column in zip("AB", usual, st.columns(2), strict=True):
        with column:
            name, label, default_id = f"run {side}", f"Run {side}", picks.short_id(default)
            pair.append(runs[page.choices.select(name, label, picks.names(runs), default_id)])
    first, second = pair
    if first is second:
        st.info("Choose two different runs.")
        return
    try:
        comparison = page.compare(first, second)
        gain, (a, b) = comparison.difference, comparison.scores
        verdict = text.verdict(comparison, "A is better", "B is better")
        st.markdown(f"**{verdict}.** A leads B by {gain.gain:+.4f}; {text.interval(comparison)}.")
        st.caption(
            f"A scores {a:.4f} and B {b:.4f} on the {comparison.rows:,} clips that both predicted."
        )
    except SensembleError as error:
        st.info(text.message(error))
    if differences := page.analysis.differences(first, second):
        rows = [
            {"Setting": key, "A": a or "not set", "B": b or "not set"}
            for key, (a, b) in differences.items()
        ]
        st.dataframe(rows, hide_index=True, height="content" if len(rows) < 8 else 300)
    else:
        st.caption("Their recorded settings are the same.")


def _best_pair(page: PageContext, ticked: list[Run]) -> list[Run]:
    others = [run for run in page.runs if run is not page.best]
    rival = next((run for run in ticked if run is not page.best), None) or runner_up(page.runs)
    return [page.best, rival or others[0]]


def _latency(page: PageContext, runs: list[Run]) -> None:
    title, x, y = (
        "Score against latency",
        "Milliseconds for one clip",
        text.score_title(page, "CV"),
    )
    timed = [run for run in runs if run.latency_ms and run.status == "complete"]
    if not timed:
        st.markdown(f"**{title}**")
        st.caption("None of these runs is complete and has recorded its latency.")
        return
    frame = pd.DataFrame(
        {"Run": run.name, "Model": run.family, x: run.latency_ms, "CV": run.cv} for run in timed
    )
    chart = alt.Chart(frame, height=340).mark_circle(size=110, opacity=0.8)
    chart = chart.encode(
        x=alt.X(x, scale=alt.Scale(type="log", nice=False, padding=24), axis=alt.Axis(grid=False)),
        y=charts.score_axis("CV").title(y),
        color=alt.Color(
            "Model", scale=alt.Scale(scheme="tableau10"), legend=alt.Legend(title=None)
        ),
        tooltip=["Run", alt.Tooltip("CV", format=".4f"), alt.Tooltip(x, format=".1f")],
    )
    charts.draw(
        title, chart, "Complete runs, with all their models, on the machine that trained them."
    )
