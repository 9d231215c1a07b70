"""This module lists the saved blends, and lets the user download one or make it champion."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import streamlit as st

from sensemble.dashboard.page_context import PageContext
from sensemble.dashboard.text import attempt
from sensemble.platform.tracking.records import SavedBlend


def show(page: PageContext) -> None:
    """Draw the table of saved blends and its buttons, if there are any blends."""
    ws, data = page.ws, page.data
    if not (saved := {record.name: record for record in ws.blends(data)}):
        return
    champion = ws.champion(data)
    st.markdown("**Saved blends**")
    st.dataframe(
        [
            {
                "Blend": name,
                "Estimate": f"{record.estimate:.4f}",
                "95% interval": record.blend.scores.interval_text,
                "Always guessing": record.blend.scores.baseline_text,
                "Members": len(record.members),
                "Weights": record.blend.method,
                "To ship": "champion" if champion and champion.name == name else "",
                "Open": page.link(record),
            }
            for name, record in saved.items()
        ],
        hide_index=True,
        column_config={"Open": st.column_config.LinkColumn(display_text="MLflow ↗")},
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        record = saved[st.selectbox("Saved blend", list(saved), width=240)]
        st.button(
            "Make champion",
            icon=":material/trophy:",
            disabled=champion is not None and champion.run_id == record.run_id,
            on_click=attempt,
            args=(ws.promote, record.run_id, data),
        )
        popover = st.popover(
            "Download", icon=":material/download:", key="download", on_change="rerun"
        )
    if popover.open:
        with popover:
            _downloads(page, record)


def _downloads(page: PageContext, record: SavedBlend) -> None:
    """Draw the download buttons. Files are made up front, as a redraw would lose lazy ones."""
    for label, is_test in {"Test predictions": True, "OOF probabilities": False}.items():
        is_lacking = is_test and bool(record.blend.without_test_predictions)
        make = partial(_as_csv, page, record, is_test)
        st.download_button(
            label,
            b"" if is_lacking else page.once(label, [record], make),
            file_name=f"{record.name}-{'test' if is_test else 'oof'}.csv",
            mime="text/csv",
            disabled=is_lacking,
            help="Some members have no test predictions." if is_lacking else None,
            on_click="ignore",
        )


def _as_csv(page: PageContext, record: SavedBlend, is_test: bool) -> bytes:
    """Return the file that `predict --proba` or `oof` would write."""
    with TemporaryDirectory() as scratch:
        file = Path(scratch) / "predictions.csv"
        if is_test:
            page.ws.predict(record.run_id, data=page.data).save(file, proba=True)
        else:
            page.ws.export_oof(record.run_id, file, page.data)
        return file.read_bytes()
