"""The runs that the user has ticked are remembered by id across filters, pages and reloads."""

from collections.abc import Iterable, Mapping

import streamlit as st

from sensemble.dashboard import address
from sensemble.dashboard.page_context import PageContext
from sensemble.platform.tracking.records import Run

_ID_LENGTH = 12


def short_id(run: Run) -> str:
    """Return the start of a run's id, which is short enough for the URL."""
    return run.run_id[:_ID_LENGTH]


def ticked(page: PageContext) -> list[Run]:
    """List the ticked runs, best first."""
    return [run for run in page.runs if short_id(run) in _ids(page)]


def lost(page: PageContext) -> int:
    """Count the ticked runs that are not on this leaderboard."""
    return len(_ids(page)) - len(ticked(page))


def replace(page: PageContext, runs: Iterable[Run]) -> None:
    """Tick exactly these runs."""
    st.session_state[page.key("ticked")] = set(map(short_id, runs))


def change(page: PageContext, ticks: Mapping[str, bool]) -> None:
    """Tick or untick runs by their short ids."""
    ids = _ids(page) | set(ticks)
    st.session_state[page.key("ticked")] = {run_id for run_id in ids if ticks.get(run_id, True)}


def keep_in_address(page: PageContext) -> None:
    """Read the ticks from the URL on the first draw, and write them to it on every draw."""
    if not st.session_state.get("has_read_address"):
        st.session_state["has_read_address"] = True
        change(page, dict.fromkeys(st.query_params.get("ticked", "").split(), True))
    address.keep("ticked", " ".join(sorted(_ids(page))))


def _ids(page: PageContext) -> set[str]:
    return st.session_state.get(page.key("ticked"), set())
