"""The Registry page shows the versions, the champion and its history, and where each came from."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from textwrap import shorten
from typing import Any

import streamlit as st

from sensemble import SensembleError
from sensemble.dashboard import editing, picks, run_table, saved_blends, table, text
from sensemble.dashboard.page_context import PageContext
from sensemble.dashboard.table import Column, Row
from sensemble.dashboard.text import literal
from sensemble.platform.tracking.records import Run, SavedBlend
from sensemble.workflows import lineage_text
from sensemble.workflows.picking import searched

_OPENED = "registered"
_SHARED = {
    "Tags and note": Column("wrapping"),
    "Saved": Column("wrapping", "In UTC"),
    "Open": Column(),
}
_COLUMNS = {
    "Blend": {name: saved_blends.COLUMNS[name] for name in ("Estimate", "Sensors", "To ship")},
    "Run": {"CV": Column("number"), "Status": Column()},
}
_HISTORY = {
    "When": Column(help="In UTC"),
    "How": Column(),
    "By": Column(),
    "Why": Column("wrapping"),
}
_EDITED_HERE = ("Tags", "Note")


def show(page: PageContext) -> None:
    """Draw the Registry page."""
    runs = [*page.runs, *page.ws.unranked(page.data)]
    if not (runs or page.blends):
        text.no_runs(page)
        return
    left, right = st.columns(2, gap="large")
    with left:
        with text.contained():
            _champion(page)
        record = _versions(page, runs)
        with text.contained():
            _history(page)
    with right, st.container(border=True):
        _details(page, record)


def _champion(page: PageContext) -> None:
    if page.champion is None:
        st.info("There is no champion yet. The first blend that you save becomes one.")
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        text.champion(page, "Champion")
        editing.roll_back(page)


def _versions(page: PageContext, runs: Sequence[Run]) -> Run | SavedBlend:
    """Draw the table of versions, and return the one that is opened."""
    first: list[Run | SavedBlend | None] = [page.champion, *page.blends, *runs]
    records = picks.by_id(filter(None, first))
    opened = page.choices.held(_OPENED, records)
    kinds = {kind: f"{kind}s" for kind, them in (("Blend", page.blends), ("Run", runs)) if them}
    with st.container(horizontal=True):
        kind = page.choices.select("kind", "Kind", kinds, widget=text.segments)
        listed: Sequence[Run | SavedBlend] = page.blends if kind == "Blend" else _found(page, runs)
    listed = sorted(listed, key=lambda record: -record.entry.started)
    above = st.container()
    rows = [
        Row(_versioned(record), _cells(page, record), id := picks.short_id(record), id == opened)
        for record in table.paged(page, f"page of {kind.lower()} versions", listed)
    ]

    def open_row(ticks: Mapping[str, bool]) -> None:
        for run_id in ticks:
            page.choices.set(_OPENED, run_id)

    with above:
        table.draw(kind, _COLUMNS[kind] | _SHARED, rows, "radio", open_row)
    return records[opened]


def _versioned(record: Run | SavedBlend) -> str:
    is_bare = record.version is not None and record.name == record.registered_name
    return f"{record.name}@{record.version}" if is_bare else record.name


def _found(page: PageContext, runs: Sequence[Run]) -> Sequence[Run]:
    try:
        return searched(runs, run_table.search_box(page, "search of versions"))
    except SensembleError as error:
        st.warning(text.message(error))
        return runs


def _cells(page: PageContext, record: Run | SavedBlend) -> dict[str, Any]:
    saved = datetime.fromtimestamp(record.entry.started / 1000, UTC)
    remarks = [*map("=".join, record.user_tags.items()), record.note]
    shared = {
        "Tags and note": shorten(", ".join(filter(None, remarks)), 60, placeholder="…"),
        "Saved": f"{saved:%Y-%m-%d}",
    }
    if isinstance(record, SavedBlend):
        return shared | saved_blends.cells(page, record)
    score = f"{record.cv:.4f}" if record.fold_scores else ""
    return shared | {"CV": score, "Status": record.status, "Open": table.link(page, record)}


def _history(page: PageContext) -> None:
    if not (changes := page.ws.promotions(page.data)[::-1]):
        return
    st.markdown("**History of the champion**")
    above = st.container()
    rows = [
        Row(
            change.name,
            {
                "When": change.time[:16].replace("T", " ") if change.time else "not on record",
                "How": "promoted" if change.action == "promote" else "by a rollback",
                "By": change.user,
                "Why": change.reason,
            },
        )
        for change in table.paged(page, "page of history", changes)
    ]
    with above:
        table.draw("Champion", _HISTORY, rows)


def _details(page: PageContext, record: Run | SavedBlend) -> None:
    st.subheader(literal(record.name), anchor=False)
    with st.container(horizontal=True):
        for control in (editing.promote, editing.rename, editing.remove):
            control(page, record)
    with text.contained():
        ask = partial(page.ws.show, record.run_id, page.data)
        lineage = page.once(("lineage", page.stamp), [record], ask).summary()
        st.caption(literal(lineage_text.title(lineage)))
        sections = lineage_text.sections(lineage)
        rows = [
            Row(label, {"": "\n".join(lines)})
            for label, lines in sections.items()
            if label not in _EDITED_HERE
        ]
        table.draw("", {"": Column("wrapping")}, rows)
    editing.tags(page, record)
    editing.note(page, record)
