"""A heartbeat keeps a page up to date by checking for changes every few seconds."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import streamlit as st

from sensemble import SensembleError

_SCRIPT = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")


@st.fragment
def watch(is_current: Callable[[], bool], live_part: Callable[[], None] | None = None) -> None:
    """Every few seconds, draw `live_part` again, and the whole page if it is out of date.

    A page can have only one, since two would beat at once and one beat would be lost.
    """
    if live_part is not None:
        live_part()
    component = st.components.v2.component("heartbeat", js=_SCRIPT)
    if component(key="heartbeat", height=1, on_beat_change=lambda: None).get("beat"):
        with suppress(SensembleError):  # the rerun will show the error
            if is_current():
                return
        st.rerun()
