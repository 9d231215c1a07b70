"""The runs that the user has ticked, remembered by id across filters, pages and reloads."""

from collections.abc import Iterable, Mapping

import streamlit as st

from sensemble.dashboard import address
from sensemble.dashboard.scene import Scene
from sensemble.platform.records import Run

_ID_LENGTH = 12


def short_id(run: Run) -> str:
    return run.run_id[:_ID_LENGTH]


def ticked(scene: Scene) -> list[Run]:
    """Best first."""
    return [run for run in scene.runs if short_id(run) in _ids(scene)]


def lost(scene: Scene) -> int:
    """How many ticked runs are not on this leaderboard."""
    return len(_ids(scene)) - len(ticked(scene))


def replace(scene: Scene, runs: Iterable[Run]) -> None:
    st.session_state[scene.key("ticked")] = set(map(short_id, runs))


def change(scene: Scene, ticks: Mapping[str, bool]) -> None:
    ids = _ids(scene) | set(ticks)
    st.session_state[scene.key("ticked")] = {its for its in ids if ticks.get(its, True)}


def keep_in_address(scene: Scene) -> None:
    if not st.session_state.get("has_read_address"):
        st.session_state["has_read_address"] = True
        change(scene, dict.fromkeys(st.query_params.get("ticked", "").split(), True))
    address.keep("ticked", " ".join(sorted(_ids(scene))))


def _ids(scene: Scene) -> set[str]:
    return st.session_state.get(scene.key("ticked"), set())
