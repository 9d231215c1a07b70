"""The Errors page shows where a run or blend fails."""

from functools import partial

import pandas as pd
import streamlit as st

from sensemble.analysis.confusion import Confusion, Example
from sensemble.analysis.mistakes import Mistakes
from sensemble.core.errors import counted
from sensemble.dashboard import charts, downloads, drawing, picks, saved_blends, table, text
from sensemble.dashboard.page_context import PageContext
from sensemble.dashboard.table import Column, Row
from sensemble.data.folds.nouns import group_noun
from sensemble.platform.tracking.records import Run, SavedBlend
from sensemble.workflows.output_tables import OutputFiles, write_labels

_MOST_CLASSES, _MOST_BARS, _MOST_PAIRS = 16, 10, 8
_SUSPECTS = {
    "Label": Column("wrapping"),
    "Its probability": Column("number"),
    "Suggested": Column("wrapping"),
    "That probability": Column("number"),
}


def show(page: PageContext) -> None:
    """Draw the Errors page."""
    blends = list(saved_blends.of_this_view(page))
    first: list[Run | SavedBlend] = list(filter(page.is_champion, blends))
    records = picks.by_id([*first, *([page.best] if page.runs else []), *page.runs, *blends])
    if not records:
        text.no_runs(page)
        return
    record = records[page.choices.select("judged", "Run or blend", picks.names(records), width=520)]
    confusion = page.once(
        "confusion", [record], lambda: page.analysis.confusion(record.run_id, view=page.view)
    )
    wrong, rows = sum(count for *_, count in confusion.commonest()), len(confusion.rows)
    if not wrong:
        st.success(f"It gets all {rows:,} of its out-of-fold clips right.")
        return
    st.markdown(f"It gets **{wrong:,} of {rows:,}** out-of-fold clips wrong ({wrong / rows:.1%}).")
    if isinstance(record, SavedBlend):
        st.caption(
            "These are the cross-fitted predictions behind its estimate: each fold is blended with "
            "weights chosen on the others. `oof --cross-fitted` writes them. Plain `oof` uses the "
            "final weights, so its mistakes can differ."
        )
    left, right = st.columns([3, 2], gap="large")
    with left:
        _matrix(page, confusion)
    with right:
        group = group_noun(page.data.group_column)
        for title, column, accuracies in [
            ("classes", "Class", confusion.accuracy_by_class()),
            (f"{group}s", group.title(), confusion.accuracy_by_subject()),
        ]:
            worst = list(accuracies.items())[:_MOST_BARS]
            if wrong_by := {name: 1 - accuracy for name, accuracy in worst if accuracy < 1}:
                chart = charts.bars(wrong_by, column, "Share of clips wrong", ".0%", charts.RED)
                charts.draw(f"The worst {title}", chart)
    pairs = st.container()
    _clips(page, confusion)
    with text.contained():
        _suspects(page, record)
    with pairs:  # drawn last, since it reads many clips
        mistakes = page.once(
            "mistakes",
            [record],
            lambda: page.analysis.mistakes(record.run_id, pairs=_MOST_PAIRS, view=page.view),
        )
        _pairs(mistakes)


def _matrix(page: PageContext, confusion: Confusion) -> None:
    classes = list(page.data.classes)
    st.markdown("**Which class is taken for which?**")
    label = f"Show all {len(classes)} classes"
    if len(classes) > _MOST_CLASSES and not page.choices.flag("all classes", label, st.toggle):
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
        cells = {f"{a} taken for {b}": (a, b, count) for a, b, count in confusion.commonest()}
        options = {key: f"{key} ({counted(cell[2], 'clip')})" for key, cell in cells.items()}
        label, other, _ = cells[page.choices.select("mistake", "Mistake", options)]
        wrong = confusion.examples(label, other)
        if not page.data.clips.sensors:
            st.dataframe(
                {"Clips, surest first": [_describe(page, clip) for clip in wrong]}, hide_index=True
            )
            return
        clips = {clip.id: _describe(page, clip) for clip in wrong}
        clip_id = page.choices.select("wrong clip", "Clip, surest first", clips, width=360)
        chosen = next(clip for clip in wrong if clip.id == clip_id)
    shown = [(f"Class {label}, taken for {other}", [chosen])]
    shown += [
        (f"Class {name}, recognised", confusion.examples(name, name)) for name in (label, other)
    ]
    for column, (title, examples) in zip(st.columns(3, border=True), shown, strict=True):
        with column:
            st.markdown(f"**{text.literal(title)}**")
            st.caption(text.literal(_describe(page, examples[0])) if examples else "There is none.")
            for row in page.data.clips.rows(example.id for example in examples[:1]):
                drawing.show(page.data, page.data.clips[row])


def _describe(page: PageContext, example: Example) -> str:
    group = (
        ""
        if example.subject is None
        else f" of {group_noun(page.data.group_column)} {example.subject}"
    )
    return f"Clip {example.id}{group}, {example.confidence:.0%} sure"


def _suspects(page: PageContext, record: Run | SavedBlend) -> None:
    ask = partial(page.analysis.labels, record.run_id, view=page.view)
    suspects = page.once("labels", [record], ask)
    st.markdown("**Labels that may be wrong**")
    above, values = st.container(), suspects.columns
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(
            f"It disputes {counted(suspects.disputed, 'label')}, the most suspect first. Correct "
            "the file's column `label`, and give it to `sensemble data add NEW --parent OLD "
            "--labels FILE`."
        )
        shown = table.paged(page, "page of labels", range(suspects.disputed))
        write = partial(write_labels, OutputFiles(page.ws.folder, page.ws.progress), suspects)
        downloads.menu(page, record, {"Every clip, the most suspect first": ("labels", write)})
    group = group_noun(page.data.group_column).title()
    rows = [
        Row(
            str(values["id"][at]),
            {
                group: str(values["subject"][at]) if "subject" in values else "",
                "Label": str(values["label"][at]),
                "Its probability": f"{values['label_probability'][at]:.3f}",
                "Suggested": str(values["suggested"][at]),
                "That probability": f"{values['suggested_probability'][at]:.3f}",
            },
        )
        for at in shown
    ]
    with above:
        table.draw("Clip", {group: Column()} | _SUSPECTS, rows)
