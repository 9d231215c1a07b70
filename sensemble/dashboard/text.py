"""This module formats text and headline figures for the pages."""

import re
import shlex
from collections.abc import Callable

import streamlit as st

from sensemble import SensembleError
from sensemble.dashboard.page_context import PageContext
from sensemble.scoring.intervals import Difference


def literal(text: str) -> str:
    """Escape what Streamlit would read as Markdown, a colour, a link or a formula."""
    escaped = re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", text)
    # Icons, emoji and arrows are found after the escapes are undone. A word joiner hides them.
    return re.sub(r"(\\:(?=\S)|\\-(?=\\[->])|\\[<>](?=\\[-=]))", "\\1\u2060", escaped)


def interval(difference: Difference) -> str:
    """Format a difference's confidence interval."""
    return "95% interval {:+.4f} to {:+.4f}".format(*difference.interval)


def figure(label: str, value: str, note: str, help: str | None = None) -> None:
    """Draw a headline figure in a card, with a line of plain text under it."""
    with st.container(border=True, height="stretch", gap=None):
        st.metric(label, value, help=help)
        st.caption(literal(note))


def attempt(action: Callable[..., object], *arguments: object) -> None:
    """Run a button's callback, showing errors as a toast because the page is not yet drawn."""
    try:
        action(*arguments)
    except (SensembleError, OSError) as error:
        st.toast(literal(str(error)), icon=":material/error:", duration="long")


def no_runs(page: PageContext) -> None:
    """Say that there are no runs yet, and show a command that makes one."""
    st.info("No run has finished a fold yet. This page will fill as soon as one has.")
    data = shlex.quote(page.data.name)
    if page.data.clips.sensors:
        command = f"sensemble auto --budget 300 --data {data}"
    else:
        command = f"sensemble import oof.csv --name NAME --data {data}"
    st.code(command, language="shell")
