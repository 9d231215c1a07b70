"""Score and agreement against ensemble size."""

from dataclasses import asdict
from typing import Any

import altair as alt
import pandas as pd
import streamlit as st

from sensemble import Workspace
from sensemble.api.analysis import MOST_SCALED
from sensemble.core.dataset import Dataset
from sensemble.dashboard import picks
from sensemble.ensemble.scaling import Scaling


def show(ws: Workspace, data: Dataset) -> None:
    runs = ws.leaderboard(data)
    ticked = picks.ticked(data, runs)
    members = ticked if len(ticked) > 1 else [run for run in runs if run.status == "complete"]
    if len(members) < 2:
        st.info("Scaling curves need two complete runs, or two runs ticked on the leaderboard.")
        return
    with st.spinner("Scoring random subsets"):
        curve = ws.analysis(data).scaling(members=[run.run_id for run in members[:MOST_SCALED]])
    left, right = st.columns(2, gap="large")
    left.markdown("**Does another member help?**")
    left.altair_chart(_chart(curve, "score", f"OOF {curve.metric}"))
    right.markdown("**How often does a subset answer as all the members do?**")
    right.altair_chart(_chart(curve, "agreement", "Agreement with the full ensemble"))
    st.caption(
        f"{curve.subsets} random subsets of each size, drawn from the {len(curve.members)} "
        f"{'ticked' if members is ticked else 'complete'} runs and scored on {curve.rows:,} rows. "
        "The line is their mean, and the band holds the middle 90% of them."
    )


def _chart(curve: Scaling, quantity: str, title: str) -> Any:
    frame = pd.DataFrame(
        {"size": point.size, **asdict(getattr(point, quantity))} for point in curve.points
    )
    sizes = alt.X(
        "size:Q",
        title="Members",
        axis=alt.Axis(format="d", tickCount=min(len(frame) - 1, 10), tickMinStep=1),
        scale=alt.Scale(domain=[1, len(frame)], nice=False, padding=12),
    )
    base = alt.Chart(frame, height=380).encode(x=sizes)
    scale = alt.Scale(zero=False)
    band = base.mark_area(opacity=0.2).encode(
        y=alt.Y("low:Q", title=title, scale=scale), y2="high:Q"
    )
    line = base.mark_line(point=True).encode(
        y="mean:Q",
        tooltip=[
            "size:Q",
            *(alt.Tooltip(f"{part}:Q", format=".4f") for part in ("mean", "low", "high")),
        ],
    )
    return band + line
