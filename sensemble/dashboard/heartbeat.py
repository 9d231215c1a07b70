"""Keeping a page up to date."""

from pathlib import Path

import streamlit as st

_SCRIPT = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")


def beat(key: str) -> None:
    """Has the fragment that calls it run again every few seconds."""
    component = st.components.v2.component("heartbeat", js=_SCRIPT)
    component(key=f"heartbeat/{key}", height=1, on_beat_change=lambda: None)
