"""A download holds the very file that a command would write."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import streamlit as st

from sensemble.dashboard.page_context import PageContext
from sensemble.platform.tracking.records import Record

Write = Callable[[Path], object]


def menu(page: PageContext, record: Record, files: Mapping[str, tuple[str, Write | str]]) -> None:
    """Draw a menu of CSV files. Each label maps to a name, and a writer or why there is no file."""
    popover = st.popover("Download", icon=":material/download:", key="download", on_change="rerun")
    if not popover.open:
        return
    for label, (ending, write) in files.items():
        is_lacking = isinstance(write, str)
        popover.download_button(  # its file is made up front, as a redraw would lose a lazy one
            label,
            b"" if is_lacking else page.once(label, [record], partial(_content, write)),
            file_name=f"{record.name}-{ending}.csv",
            mime="text/csv",
            disabled=is_lacking,
            help=str(write) if is_lacking else None,
            on_click="ignore",
            width="stretch",
        )


def _content(write: Write) -> bytes:
    with TemporaryDirectory() as scratch:
        write(file := Path(scratch) / "download.csv")
        return file.read_bytes()
