"""This module draws the form that launches a study, and the list of background tasks."""

import re
from typing import get_args

import streamlit as st

from sensemble import SensembleError, recipes
from sensemble.core.settings import parse_assignments
from sensemble.dashboard.page_context import PageContext
from sensemble.dashboard.text import literal
from sensemble.search.pruning import Rule

_PRUNING = get_args(Rule)
_MOST_ENDED = 3


def form(page: PageContext, expanded: bool) -> None:
    """Draw the form, and start a study in the background when it is submitted."""
    if not (kinds := {sensor.kind for sensor in page.data.clips.sensors}):
        st.info("This dataset has no sensors to train on, so it has no studies.")
        return
    shipped = [document.name for document in recipes.shipped() if document.kind == "study"]
    shipped.sort(key=lambda name: name.startswith("radar") != ("map" in kinds))
    with st.expander("Launch a study", expanded), st.form("launch", border=False):
        first, second, third = st.columns([3, 1, 1])
        study = first.selectbox(
            "Study",
            shipped,
            accept_new_options=True,
            help="Or type the path of your own YAML file.",
        )
        trials = second.number_input(
            "Trials in all", 1, value=10, help="Launching a study again takes it up to this total."
        )
        pruning = third.selectbox("Pruning", _PRUNING)
        changes = st.text_input("Changes to its recipe", placeholder="epochs=3  optimizer.lr=1e-3")
        if st.form_submit_button("Launch", type="primary"):
            try:
                overrides = parse_assignments(_assignments(changes))
                background = page.ws.background(page.data)
                background.search(study, trials=trials, pruning=pruning, overrides=overrides)
            except SensembleError as error:
                st.error(literal(str(error)))


def tasks(page: PageContext) -> None:
    """Draw the active tasks with their progress, and the last few that ended."""
    all_tasks = page.ws.background(page.data).tasks()
    ended = [task for task in all_tasks if not task.is_active][:_MOST_ENDED]
    for task in [task for task in all_tasks if task.is_active] + ended:
        with st.container(horizontal=True, vertical_alignment="center", border=True):
            words = f"**{literal(task.title)}**: {task.state}. {literal(task.message)}"
            key = str(task.folder)
            if task.is_active:
                st.progress(task.share, words)
                st.button(
                    "Stop", key=f"stop/{key}", on_click=task.stop, disabled=task.state == "stopping"
                )
            else:
                st.markdown(
                    f":red[:material/error:] {words}" if task.state == "failed" else words,
                    width="stretch",
                )
                st.button("Dismiss", key=f"forget/{key}", on_click=task.forget, type="tertiary")


def _assignments(text: str) -> list[str]:
    """Split text into KEY=VALUE pairs, whose values may hold spaces, as in `[64, 64]`."""
    return [word for word in re.split(r"\s+(?=[\w.]+=)", text.strip()) if word]
