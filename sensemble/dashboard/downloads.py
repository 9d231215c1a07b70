"""A download holds the very file that a command would write."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import streamlit as st

from sensemble.dashboard.page_context import PageContext
from sensemble.platform.tracking.records import Record

Write = Callable[[Path], object]


def button(
    page: PageContext, record: Record, label: str, ending: str, write: Write | None, **style: Any
) -> None:
    """Draw a button for a CSV file, which is disabled without `write`.

    The file is made up front, as a redraw would lose a lazy one.
    """
    st.download_button(
        label,
        page.once(label, [record], partial(_content, write)) if write else b"",
        file_name=f"{record.name}-{ending}.csv",
        mime="text/csv",
        disabled=write is None,
        on_click="ignore",
        **style,
    )


def _content(write: Write) -> bytes:
    with TemporaryDirectory() as scratch:
        write(file := Path(scratch) / "download.csv")
        return file.read_bytes()
