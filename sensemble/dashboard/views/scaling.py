"""The Scaling page shows how many members are worth having."""

from dataclasses import asdict
from functools import partial
from typing import Any

import altair as alt
import pandas as pd
import streamlit as st

from sensemble.analysis.scaling import Scaling
from sensemble.core.errors import counted, listing
from sensemble.dashboard import charts, picks, text
from sensemble.dashboard.page_context import PageContext
from sensemble.workflows.analyze import MOST_SCALED

_RANDOM, _GREEDY, _ORACLE = "Random subsets", "Greedy picks", "Oracle"
_ENOUGH = "Smallest within noise"


def show(page: PageContext) -> None:
    """Draw the Scaling page."""
    ticked, counting = picks.ticked(page), page.analysis.candidates(page.view)
    sources = {"best": ("The best complete runs", counting), "ticked": ("The ticked runs", ticked)}
    if not (usable := {key: label for key, (label, runs) in sources.items() if len(runs) > 1}):
        st.info("Scaling curves need two complete runs, or two runs ticked on the leaderboard.")
        return
    source = page.choices.select("scaling of", "Of", usable, widget=text.segments)
    runs = sources[source][1][:MOST_SCALED]
    members = [run.run_id for run in runs] if source == "ticked" else None
    with st.spinner("Scoring random subsets"):
        ask = partial(page.analysis.scaling, members=members, view=page.view)
        curve = page.once(("scaling", source), runs, ask)

    first, second, third = st.columns(3)
    with first:
        text.figure(
            _ENOUGH,
            counted(len(curve.smallest), "member"),
            listing(curve.smallest, most=4),
            f"Within one standard error of the best greedy blend, which has {curve.best_size}.",
        )
        smallest = [run for run in runs if run.name in curve.smallest]
    with second:
        note = f"Weighted by CV, on {curve.rows:,} clips"
        if curve.rows < (clips := len(page.data.scored_rows)):
            note += f" of {clips:,}, since some members lack folds"
        text.figure(
            f"All {counted(len(curve.members), 'member')}",
            f"{curve.points[-1].score.mean:.4f}",
            note,
        )
    with third:
        text.figure(
            "Oracle", f"{curve.oracle:.4f}", "The share of clips that some member gets right"
        )
    left, right = st.columns(2, gap="large")
    with left:
        charts.draw(
            "Does another member help?",
            _score_chart(curve, text.score_title(page, "OOF")),
            "Greedy picks are made without the fold that scores them.",
        )
        st.button("Tick the smallest ensemble", on_click=picks.replace, args=(page, smallest))
    with right:
        charts.draw(
            "How often does a subset answer as all the members do?",
            _subsets(curve, "agreement", "Share of clips", {_RANDOM: charts.BLUE}),
            f"The bands hold the middle 90% of {curve.subsets} random subsets of each size.",
        )


def _score_chart(curve: Scaling, title: str) -> Any:
    colors = {_RANDOM: charts.BLUE, _GREEDY: charts.ORANGE, _ENOUGH: charts.GREEN}
    if curve.metric == "accuracy":  # the oracle is an accuracy
        colors[_ORACLE] = charts.GREY
    color = charts.legend("Curve:N", colors)

    def layer(name: str, **columns: Any) -> Any:
        return alt.Chart(pd.DataFrame({"Curve": name, **columns})).encode(color=color)

    sizes, scores = zip(*((point.size, point.greedy) for point in curve.points), strict=True)
    greedy = layer(_GREEDY, Members=sizes, mean=scores).mark_line(point=True)
    chart = _subsets(curve, "score", title, colors)
    chart += greedy.encode(x="Members:Q", y="mean:Q", tooltip=["Members", _figure("mean")])
    enough = layer(_ENOUGH, Members=[len(curve.smallest)]).mark_rule(strokeDash=[2, 3], size=2)
    chart += enough.encode(x="Members:Q")
    if _ORACLE in colors:
        chart += layer(_ORACLE, mean=[curve.oracle]).mark_rule(strokeDash=[6, 4]).encode(y="mean:Q")
    return chart


def _subsets(curve: Scaling, quantity: str, title: str, colors: dict[str, str]) -> Any:
    frame = pd.DataFrame(
        {"Members": point.size, "Curve": _RANDOM, **asdict(getattr(point, quantity))}
        for point in curve.points
    )
    sizes = alt.X(
        "Members:Q",
        axis=alt.Axis(format="d", tickCount=min(len(frame) - 1, 10), tickMinStep=1),
        scale=alt.Scale(domain=[1, len(frame)], nice=False, padding=12),
    )
    base = alt.Chart(frame, height=400).encode(x=sizes)
    band = base.mark_area(opacity=0.2, color=charts.BLUE)
    line = base.mark_line(point=True).encode(
        y="mean:Q",
        color=charts.legend("Curve:N", colors),
        tooltip=["Members", *map(_figure, ("mean", "low", "high"))],
    )
    return band.encode(y=charts.score_axis("low").title(title), y2="high:Q") + line


def _figure(column: str) -> Any:
    return alt.Tooltip(f"{column}:Q", format=".4f")
