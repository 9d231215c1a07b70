"""The Errors page shows where a run or blend fails."""

import pandas as pd
import streamlit as st

from sensemble.analysis.confusion import Confusion, Example
from sensemble.analysis.mistakes import Mistakes
from sensemble.core.errors import counted
from sensemble.dashboard import charts, drawing, text
from sensemble.dashboard.page_context import PageContext

_MOST_CLASSES, _MOST_BARS, _MOST_PAIRS = 16, 10, 8


def show(page: PageContext) -> None:
    """Draw the Errors page."""
    ws, data = page.ws, page.data
    best = [page.best] if page.runs else []
    records = {
        record.name: record
        for record in [ws.champion(data), *best, *page.runs, *ws.blends(data)]
        if record
    }
    if not records:
        text.no_runs(page)
        return
    record = records[st.selectbox("Run or blend", list(records), key=page.key("judged"), width=360)]
    confusion = page.once(
        "confusion", [record], lambda: page.analysis.confusion(record.name, view=page.view)
    )
    wrong, rows = sum(count for *_, count in confusion.commonest()), len(confusion.rows)
    if not wrong:
        st.success(f"It gets all {rows:,} of its out-of-fold clips right.")
        return
    st.markdown(f"It gets **{wrong:,} of {rows:,}** out-of-fold clips wrong ({wrong / rows:.1%}).")
    left, right = st.columns([3, 2], gap="large")
    with left:
        _matrix(page, confusion)
    with right:
        for title, column, accuracies in [
            ("classes", "Class", confusion.accuracy_by_class()),
            ("subjects", "Subject", confusion.accuracy_by_subject()),
        ]:
            worst = list(accuracies.items())[:_MOST_BARS]
            if wrong_by := {name: 1 - accuracy for name, accuracy in worst if accuracy < 1}:
                chart = charts.bars(wrong_by, column, "Share of clips wrong", ".0%", charts.RED)
                charts.draw(f"The worst {title}", chart)
    pairs = st.container()
    _clips(page, confusion)
    with pairs:  # drawn last, since it reads many clips
        mistakes = page.once(
            "mistakes",
            [record],
            lambda: page.analysis.mistakes(record.name, pairs=_MOST_PAIRS, view=page.view),
        )
        _pairs(mistakes)


def _matrix(page: PageContext, confusion: Confusion) -> None:
    classes = list(page.data.classes)
    st.markdown("**Which class is taken for which?**")
    if len(classes) > _MOST_CLASSES and not st.toggle(f"Show all {len(classes)} classes"):
        classes = [classes[label] for label in confusion.most_confused(_MOST_CLASSES)]
        note = f"The {len(classes)} most confused classes, each beside its partner. "
    else:
        note = ""
    cells = pd.DataFrame(
        [cell for cell in confusion.commonest() if cell[0] in classes and cell[1] in classes],
        columns=["True class", "Taken for", "Clips"],
    )
    st.altair_chart(charts.heatmap(cells, classes, classes, "d", color=charts.RED))
    st.caption(f"{note}Right answers are left out, so that the mistakes show.")


def _pairs(mistakes: Mistakes) -> None:
    st.markdown("**Confused pairs**")
    frame = pd.DataFrame(
        {
            "A": pair.classes[0],
            "B": pair.classes[1],
            "A taken for B": pair.confusions[0],
            "B taken for A": pair.confusions[1],
            "Share of their clips": 100 * pair.rate,
            "Template distance": pair.template_distance,
            "Silhouette": pair.silhouette,
        }
        for pair in mistakes.pairs
    )
    number = st.column_config.NumberColumn
    st.dataframe(
        frame.dropna(axis=1, how="all"),
        hide_index=True,
        placeholder="",
        column_config={
            "Share of their clips": number(format="%.1f%%"),
            "Template distance": number(format="%.3f", help="Near 0, their mean clips are alike"),
            "Silhouette": number(
                format="%.2f", help="Near 1, the model's embeddings keep them apart"
            ),
        },
    )


def _clips(page: PageContext, confusion: Confusion) -> None:
    st.markdown("**The misclassified clips**")
    with st.container(horizontal=True):
        label, other, _ = st.selectbox(
            "Mistake",
            confusion.commonest(),
            format_func=lambda cell: f"{cell[0]} taken for {cell[1]} ({counted(cell[2], 'clip')})",
        )
        wrong = confusion.examples(label, other)
        if not page.data.clips.sensors:
            st.dataframe({"Clips, surest first": list(map(_describe, wrong))}, hide_index=True)
            return
        chosen = st.selectbox("Clip, surest first", wrong, format_func=_describe, width=360)
    shown = [(f"Class {label}, taken for {other}", [chosen])]
    shown += [
        (f"Class {name}, recognised", confusion.examples(name, name)) for name in (label, other)
    ]
    for column, (title, examples) in zip(st.columns(3, border=True), shown, strict=True):
        with column:
            st.markdown(f"**{text.literal(title)}**")
            st.caption(text.literal(_describe(examples[0])) if examples else "There is none.")
            for row in page.data.clips.rows(example.id for example in examples[:1]):
                drawing.show(page.data, page.data.clips[row])


def _describe(example: Example) -> str:
    subject = "" if example.subject is None else f" by {example.subject}"
    return f"Clip {example.id}{subject}, {example.confidence:.0%} sure"
