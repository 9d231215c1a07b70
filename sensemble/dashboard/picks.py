"""The runs that the user has ticked, remembered by id across filters, pages and reloads."""

from collections.abc import Iterable, Mapping

import streamlit as st

from sensemble.dashboard import address
from sensemble.dashboard.page_context import PageContext
from sensemble.platform.tracking.records import Run

_ID_LENGTH = 12


def short_id(run: Run) -> str:
    return run.run_id[:_ID_LENGTH]


def ticked(page: PageContext) -> list[Run]:
    """Best first."""
    return [run for run in page.runs if short_id(run) in _ids(page)]


def lost(page: PageContext) -> int:
    """How many ticked runs are not on this leaderboard."""
    return len(_ids(page)) - len(ticked(page))


def replace(page: PageContext, runs: Iterable[Run]) -> None:
    st.session_state[page.key("ticked")] = set(map(short_id, runs))


def change(page: PageContext, ticks: Mapping[str, bool]) -> None:
    ids = _ids(page) | set(ticks)
    st.session_state[page.key("ticked")] = {its for its in ids if ticks.get(its, True)}


def keep_in_address(page: PageContext) -> None:
    if not st.session_state.get("has_read_address"):
        st.session_state["has_read_address"] = True
        change(page, dict.fromkeys(st.query_params.get("ticked", "").split(), True))
    address.keep("ticked", " ".join(sorted(_ids(page))))


def _ids(page: PageContext) -> set[str]:
    return st.session_state.get(page.key("ticked"), set())
