"""The Leaderboard page shows which run is best, and whether its lead is more than noise."""

import altair as alt
import pandas as pd
import streamlit as st

from sensemble import SensembleError
from sensemble.core.errors import counted
from sensemble.dashboard import charts, picks, run_table, text
from sensemble.dashboard.page_context import PageContext
from sensemble.dashboard.text import literal
from sensemble.platform.tracking.records import Run


def show(page: PageContext) -> None:
    """Draw the Leaderboard page."""
    if not page.runs:
        text.no_runs(page)
        _unranked(page, expanded=True)
        return
    _headlines(page)
    runs = run_table.show(page)
    if ticked := picks.ticked(page):
        label = f"Blend the {counted(len(ticked), 'ticked run')}"
        st.page_link(
            st.session_state["pages"]["Ensemble"], label=label, icon=":material/arrow_forward:"
        )
    _unranked(page, expanded=False)
    if len(page.runs) > 1:
        left, right = st.columns(2, gap="large")
        with left:
            _side_by_side(page, ticked)
        with right:
            _latency(page, runs)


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
        by_standing = sorted(page.runs, key=lambda run: run.status != "complete")
        rivals = (run for run in by_standing if run.oof_source != best.oof_source)
        rival = next(
            (run for run in rivals if run.fold_scores.keys() & best.fold_scores.keys()), None
        )
        if rival is None:
            text.figure("Is its lead real?", "No rival yet", "Train a second run to compare.")
        else:
            lead = page.compare(best, rival).difference
            answer = "Within noise" if lead.is_noise else "Yes" if lead.gain > 0 else "No"
            note = f"{lead.gain:+.4f} over {rival.name}; {text.interval(lead)}"
            text.figure("Is its lead real?", answer, note)
    with third:
        if (champion := page.ws.champion(page.data)) is None:
            text.figure(
                "Blend to ship", "None yet", "Tick runs, and save their blend under Ensemble."
            )
        else:
            scores = champion.blend.scores
            note = (
                f"{champion.name}; 95% interval {scores.interval_text}; "
                f"always guessing {scores.baseline_text}"
            )
            text.figure(
                "Blend to ship", f"{champion.estimate:.4f}", note, "The champion's estimate."
            )


def _unranked(page: PageContext, expanded: bool) -> None:
    if not (runs := page.ws.unranked(page.data)):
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
    """Compare two runs, by default the best two of those ticked, or else of all."""
    st.markdown("**Two runs side by side**")
    runs = {run.name: run for run in [*ticked, *page.runs]}
    first_two = [run.run_id for run in ticked[:2]]
    first, second = (
        runs[column.selectbox(label, list(runs), index, key=page.key(f"{label} of {first_two}"))]
        for index, (label, column) in enumerate(zip(["Run A", "Run B"], st.columns(2), strict=True))
    )
    if first is second:
        st.info("Choose two different runs.")
        return
    try:
        comparison = page.compare(first, second)
        gain, (a, b) = comparison.difference, comparison.scores
        verdict = "Within noise" if gain.is_noise else f"{'A' if gain.gain > 0 else 'B'} is better"
        st.markdown(f"**{verdict}.** A leads B by {gain.gain:+.4f}; {text.interval(gain)}.")
        st.caption(
            f"A scores {a:.4f} and B {b:.4f} on the {comparison.rows:,} clips that both predicted."
        )
    except SensembleError as error:
        st.info(literal(str(error)))
    if differences := page.analysis.differences(first, second):
        rows = [
            {"Setting": key, "A": a or "not set", "B": b or "not set"}
            for key, (a, b) in differences.items()
        ]
        st.dataframe(rows, hide_index=True, height="content" if len(rows) < 8 else 300)
    else:
        st.caption("Their recorded settings are the same.")


def _latency(page: PageContext, runs: list[Run]) -> None:
    title, x, y = (
        "Score against latency",
        "Milliseconds for one clip",
        f"CV {page.data.metric.name}",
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
