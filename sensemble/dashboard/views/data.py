"""The Data page shows what is in the dataset, and what augmentation does to a clip."""

from collections import Counter

import altair as alt
import numpy as np
import pandas as pd
import streamlit as st

from sensemble import SensembleError, recipes
from sensemble.core.errors import listing
from sensemble.core.ordering import natural_order
from sensemble.dashboard import charts, drawing, text
from sensemble.dashboard.page_context import PageContext
from sensemble.dashboard.text import literal
from sensemble.data.dataset import Dataset
from sensemble.data.folds.fold import GAP, TRAIN_ONLY
from sensemble.data.folds.nouns import group_noun


def show(page: PageContext) -> None:
    """Draw the Data page."""
    data = page.data
    left, right = st.columns(2, gap="large")
    with left:
        _classes(data)
        if data.clips.sensors:
            _lengths(data)
    with right:
        _folds(data)
        if data.clips.sensors:
            _sensors(data)
    if data.clips.sensors:
        _preview(page)
    else:
        st.info("This dataset has labels and no sensors. It serves imported predictions.")


def _classes(data: Dataset) -> None:
    counts = np.bincount(data.labels)
    frame = pd.DataFrame({"Class": data.classes, "Clips": counts})
    axis = alt.Axis(
        labelOverlap=len(counts) > 40, labelLimit=200, labelAngle=charts.slant(data.classes)
    )
    chart = alt.Chart(frame).mark_bar(color=charts.BLUE).properties(height=360)
    chart = chart.encode(
        x=alt.X("Class:N", sort=None, axis=axis), y="Clips:Q", tooltip=["Class", "Clips"]
    )
    sizes = " to ".join(f"{size:,}" for size in sorted({counts.min(), counts.max()}))
    charts.draw(
        "Classes", chart, f"Each has {sizes} clips. Always guessing scores {data.baseline:.4f}."
    )


def _lengths(data: Dataset) -> None:
    lengths = data.clips.lengths
    if lengths.min() == lengths.max():
        st.markdown(f"**Lengths**\n\nEvery clip has {lengths[0]:,} frames.")
        return
    edges = np.arange(lengths.min(), lengths.max() + 1 + (step := np.ptp(lengths) // 30 + 1), step)
    frame = pd.DataFrame(
        {"Frames": edges[:-1], "Up to": edges[1:], "Clips": np.histogram(lengths, edges)[0]}
    )
    chart = alt.Chart(frame).mark_bar(color=charts.BLUE).properties(height=240)
    chart = chart.encode(
        x=alt.X("Frames:Q", bin="binned", title="Frames"), x2="Up to:Q", y="Clips:Q"
    )
    note = "From {:,.0f} to {:,.0f} frames; median {:,.0f}.".format(
        *np.quantile(lengths, [0, 1, 0.5])
    )
    charts.draw("Lengths", chart, note)


def _folds(data: Dataset) -> None:
    titles = {fold.index: f"Fold {fold.index}" for fold in data.folds}
    titles |= {TRAIN_ONLY: "Training only", GAP: "Between folds"}
    counts = Counter(data.fold_of.tolist())
    sizes = {title: counts[index] for index, title in titles.items() if counts[index]}
    note = f"Scores are on {literal(data.population)}."
    if data.unused_groups:
        note += f" Columns that could be the group: {literal(listing(data.unused_groups))}."
    if data.groups is None:
        chart = charts.bars(sizes, "Fold", "Clips", "d")
        charts.draw("Folds", chart, f"The folds are not grouped by subject. {note}")
        return
    group = group_noun(data.group_column)
    frame = pd.DataFrame({"Fold": pd.Series(data.fold_of).map(titles), group.title(): data.groups})
    cells = frame.value_counts().reset_index(name="Clips")
    is_apart = data.folds_keep_groups_apart
    apart = f"Each {group} is in one fold." if is_apart else f"Folds share {group}s."
    chart = charts.heatmap(cells, list(sizes), natural_order(data.groups.tolist()), "d")
    charts.draw(f"Clips by fold and {group}", chart, f"{apart} {note}")


def _sensors(data: Dataset) -> None:
    st.markdown("**Sensors**")
    splits = {"Missing in training": data.clips, "Missing in test": data.test}
    rows = [
        {"Sensor": str(sensor)}
        | {
            title: f"{(~clips.has(sensor.name)).sum():,} of {len(clips):,} clips"
            for title, clips in splits.items()
            if clips is not None
        }
        for sensor in data.clips.sensors
    ]
    st.dataframe(rows, hide_index=True)


def _preview(page: PageContext) -> None:
    data = page.data
    st.markdown("**A clip before and after augmentation**")
    shipped = [document.name for document in recipes.shipped() if document.kind == "recipe"]
    usual = "radar-cnn" if any(sensor.kind == "map" for sensor in data.clips.sensors) else "conv1d"
    options = dict.fromkeys([usual, *(run.name for run in page.runs if run.has_recipe), *shipped])
    choices = page.choices
    with st.container(horizontal=True, vertical_alignment="bottom"):
        label = choices.select("class", "Class", data.classes, width=220)
        clip = choices.select("clip", "Clip", data.ids[data.y == label].tolist(), width=220)
        recipe = choices.select(
            "previewed", "Recipe or run", list(options), width=320, accept_new_options=True
        )
        first = choices.count("draw") or 1
        again = "draw", str(first + 2)
        st.button("Draw again", icon=":material/casino:", on_click=choices.set, args=again)
    before, *afters = st.columns(3, border=True)
    with before:
        st.markdown("**As recorded**")
        drawing.show(data, data.clips[data.clips.rows([clip])[0]])
    for seed, column in enumerate(afters, start=first - 1):
        with column:
            st.markdown(f"**Augmented, draw {seed + 1}**")
            try:
                with st.spinner("Loading the trainer"):
                    after = page.ws.preview(recipe, clip, data, seed=seed)
                drawing.show(data, after)
            except SensembleError as error:
                st.warning(text.message(error))
