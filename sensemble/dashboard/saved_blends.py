"""This module lists the saved blends, and lets the user download one or make it champion."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st

from sensemble import SensembleError
from sensemble.dashboard import downloads, picks, table
from sensemble.dashboard.page_context import PageContext
from sensemble.dashboard.table import Column, Row
from sensemble.dashboard.text import change, contained
from sensemble.platform.tracking.records import SavedBlend
from sensemble.scoring.outputs import ALL_SENSORS

CHOICE = "saved blend"
COLUMNS = {
    "Estimate": Column("number", "Each fold is scored by a choice made on the other folds"),
    "95% interval": Column("wrapping"),
    "Members": Column("number"),
    "Sensors": Column(help="Given for a blend that uses only some of the sensors"),
    "To ship": Column(),
    "Open": Column(),
}


def show(page: PageContext) -> None:
    """Draw the table of saved blends and its buttons, if there are any blends."""
    if not page.blends:
        return
    st.markdown("**Saved blends**")
    above = st.container()
    shown = table.paged(page, "page of blends", page.blends)
    with above:
        table.draw("Blend", COLUMNS, [Row(blend.name, cells(page, blend)) for blend in shown])
    saved = picks.by_id(filter(None, [page.champion, *page.blends]))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        record = saved[page.choices.hold(CHOICE, "Saved blend", picks.names(saved))]
        is_asked = st.button(
            "Make champion",
            key=f"promote {record.run_id}",
            icon=":material/trophy:",
            disabled=page.is_champion(record),
        )
        if is_asked:
            change(page.ws.promote, record.run_id, page.data)
        with contained():
            _downloads(page, record)


def cells(page: PageContext, record: SavedBlend) -> dict[str, Any]:
    """Fill a blend's `COLUMNS`. A damaged blend must not hide the others."""
    known = {"To ship": "champion" * page.is_champion(record), "Open": table.link(page, record)}
    try:
        return known | {
            "Estimate": f"{record.estimate:.4f}",
            "95% interval": record.blend.scores.interval_text,
            "Members": len(record.members),
            "Sensors": "" if record.view == ALL_SENSORS else f"{record.view} only",
        }
    except (SensembleError, OSError):
        return dict.fromkeys(COLUMNS) | known | {"Estimate": "unreadable"}


def of_this_view(page: PageContext) -> Iterable[SavedBlend]:
    """List the readable blends of the chosen sensors."""
    for blend in page.blends:
        try:
            if blend.view == page.view:
                yield blend
        except (SensembleError, OSError):
            continue


def _downloads(page: PageContext, record: SavedBlend) -> None:
    """Draw the menu of the files that `predict --proba` and `oof` would write."""

    def write_test(file: Path) -> None:
        page.ws.predict(record.run_id, data=page.data).save(file, proba=True)

    write_oof = partial(page.ws.export_oof, record.run_id, data=page.data)
    files: list[tuple[str, str, downloads.Write]] = [
        ("Test predictions", "test", write_test),
        ("OOF probabilities, with the final weights", "oof", write_oof),
        ("OOF probabilities, cross-fitted", "cross-fitted", partial(write_oof, cross_fitted=True)),
    ]
    popover = st.popover("Download", icon=":material/download:", key="download", on_change="rerun")
    with popover:  # its buttons are there while it is closed, so that it opens where they fit
        for label, ending, write in files:
            is_lacking = ending == "test" and record.blend.without_test_predictions
            why_not = "Some members have no test predictions." if is_lacking else None
            ready = write if popover.open and not is_lacking else None
            downloads.button(page, record, label, ending, ready, help=why_not, width="stretch")
