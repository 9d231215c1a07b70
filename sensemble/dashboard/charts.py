"""Several pages draw these kinds of chart. Each axis is named after its column."""

from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt
import pandas as pd
import streamlit as st

BLUE, ORANGE, GREEN, GREY, RED = "#3b88dd", "#e8853d", "#35a56b", "#8a919c", "#dc5a54"
PALETTE = (BLUE, ORANGE, GREEN, RED, "#a070d0", "#2fb3b8", "#d070a8", "#c9a227", "#9c755f", GREY)
_ROW = 24
_LONGEST_LABEL = 260


def draw(title: str, chart: Any, note: str = "") -> None:
    """Draw a chart under a title, with an optional note below."""
    st.markdown(f"**{title}**")
    st.altair_chart(chart)
    if note:
        st.caption(note)


def names_axis(column: str, order: Sequence[str] | None = None, **axis: Any) -> dict[str, Any]:
    """Configure an axis of names that keeps their order and labels every one."""
    style = alt.Axis(labelLimit=_LONGEST_LABEL, labelOverlap=False, labelFlush=False, **axis)
    return {"field": column, "type": "nominal", "sort": order and list(order), "axis": style}


def slant(names: Sequence[str]) -> int:
    """Return the angle at which these labels fit under a chart."""
    return 0 if len(names) * (max(map(len, names)) + 1) <= 80 else -60


def bars(
    values: Mapping[str, float], names: str, quantity: str, form: str, color: str = BLUE
) -> Any:
    """Make a horizontal bar chart. `names` and `quantity` are titles, and `form` a D3 format."""
    frame = pd.DataFrame({names: list(values), quantity: list(values.values())})
    base = alt.Chart(frame, height=alt.Step(_ROW)).encode(
        y=alt.Y(**names_axis(names, list(values), title=None)),
        x=alt.X(
            field=quantity,
            type="quantitative",
            axis=alt.Axis(tickCount=5, format=form, tickMinStep=int(form == "d"), title=quantity),
        ),
        tooltip=[names, alt.Tooltip(quantity, format=form)],
    )
    figures = base.mark_text(align="left", dx=4, color=GREY).encode(
        text=alt.Text(quantity, format=form)
    )
    return base.mark_bar(color=color, cornerRadiusEnd=2) + figures


def heatmap(
    cells: pd.DataFrame,
    rows: Sequence[str],
    columns: Sequence[str],
    form: str,
    *,
    color: str = BLUE,
) -> Any:
    """Make a heatmap from a table of three columns: row name, column name and value."""
    row, column, value = cells.columns
    is_roomy = max(len(rows), len(columns)) <= 30
    lines = {"grid": True, "tickBand": "extent"}
    y, x = (
        names_axis(row, rows, **lines),
        names_axis(column, columns, **lines, labelAngle=slant(columns)),
    )
    if not is_roomy:
        y["axis"] = x["axis"] = alt.Axis(labelOverlap="greedy", labelLimit=120)
    base = alt.Chart(cells, height=alt.Step(26) if len(rows) <= 30 else 640).encode(
        y=alt.Y(**y, scale=alt.Scale(domain=list(rows))),
        x=alt.X(**x, scale=alt.Scale(domain=list(columns))),
        tooltip=[row, column, alt.Tooltip(value, format=form)],
    )
    shade = alt.Opacity(
        value, scale=alt.Scale(range=[0.1, 0.75] if is_roomy else [0.25, 1], zero=True), legend=None
    )
    squares = base.mark_rect(color=color).encode(opacity=shade)
    if not is_roomy:
        return squares
    ink = "#fafafa" if st.context.theme.type == "dark" else "#31333f"
    return squares + base.mark_text(color=ink, fontSize=11).encode(
        text=alt.Text(value, format=form)
    )


def score_axis(column: str) -> Any:
    """Make a y axis for scores, which does not start at zero."""
    return alt.Y(
        field=column, type="quantitative", scale=alt.Scale(zero=False, nice=False, padding=16)
    )


def legend(column: str, colors: Mapping[str, str]) -> Any:
    """Colour marks by a column, with a legend on top."""
    scale = alt.Scale(domain=list(colors), range=list(colors.values()))
    return alt.Color(column, scale=scale, legend=alt.Legend(orient="top", title=None, labelLimit=0))
