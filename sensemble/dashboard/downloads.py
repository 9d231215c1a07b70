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
        why_not = write if isinstance(write, str) else None
        make = partial(_content, write)
        popover.download_button(  # its file is made up front, as a redraw would lose a lazy one
            label,
            page.once(label, [record], make),
            file_name=f"{record.name}-{ending}.csv",
            mime="text/csv",
            disabled=why_not is not None,
            help=why_not,
            on_click="ignore",
            width="stretch",
        )


def _content(write: Write | str) -> bytes:
    if isinstance(write, str):
        return b""
    with TemporaryDirectory() as scratch:
        write(file := Path(scratch) / "download.csv")
        return file.read_bytes()
