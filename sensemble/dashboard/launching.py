"""This module draws the form that launches a study, and a card for each background task."""

import re
from functools import partial
from typing import get_args

import streamlit as st

from sensemble import BackgroundTask, recipes
from sensemble.core.settings import parse_assignments
from sensemble.dashboard.page_context import PageContext
from sensemble.dashboard.text import change, contained, literal
from sensemble.search.pruning import Rule

SHOWN_STUDY = "results_of"
"""The name of the choice of the study whose results are shown."""
_FOLLOWING = "following_launch"
_UNSET = "As in the study"
_PRUNING = {"default": _UNSET} | {rule: rule for rule in get_args(Rule)}
_MOST_FINISHED = 3


def form(page: PageContext, expanded: bool) -> None:
    """Draw the form, and start a study in the background when Launch is pressed."""
    if not (kinds := {sensor.kind for sensor in page.data.clips.sensors}):
        st.info("This dataset has no sensors to train on, so no study can be launched here.")
        return
    shipped = [document.name for document in recipes.shipped() if document.kind == "study"]
    shipped.sort(key=lambda name: name.startswith("radar") != ("map" in kinds))
    choices = page.choices
    with st.expander("Launch a study", expanded):
        columns = st.columns([2, 3, 2, 2])
        with columns[1]:
            file = choices.text(
                "study_file",
                "Or your own study file",
                placeholder="studies/rates.yaml",
                help="A relative path starts from the folder in which the dashboard was started.",
            ).strip()
        with columns[0]:
            built_in = choices.select(
                "built_in_study", "Built-in study", shipped, disabled=bool(file)
            )
        with columns[2]:
            box = partial(
                st.number_input,
                "Trials in all",
                min_value=1,
                value=None,
                placeholder=_UNSET,
                help="Launching a study again takes it up to this total.",
            )
            trials = choices.number("study_trials", box)
        with columns[3]:
            pruning = choices.select("study_pruning", "Pruning", _PRUNING)
        changes = choices.text(
            "study_changes", "Changes to its recipe", placeholder="epochs=3  optimizer.lr=1e-3"
        )
        if st.button("Launch", type="primary"):
            rule = None if pruning == "default" else pruning
            change(_launch, page, file or built_in, trials, rule, changes)


@contained()
def tasks(page: PageContext) -> None:
    """Draw the active tasks with their progress, the unfinished ones, and a few finished ones."""
    all_tasks = page.ws.background(page.data).tasks()
    _follow_launch(page, all_tasks)
    active = [task for task in all_tasks if task.is_active]
    unfinished = [task for task in all_tasks if task.is_unfinished]
    finished = [task for task in all_tasks if task.state == "finished"]
    for task in active + unfinished + finished[:_MOST_FINISHED]:
        _card(page, task)


def _card(page: PageContext, task: BackgroundTask) -> None:
    changes = " ".join(f"{key}={value}" for key, value in task.request.changes.items())
    words = f"**{literal(task.title)}**{literal(f' ({changes})') if changes else ''}: "
    words += f"{task.state}. {literal(task.message)}"
    with st.container(horizontal=True, vertical_alignment="center", border=True):
        if task.is_active:
            st.progress(task.share, words)
            if st.button("Stop", key=f"stop/{task.folder}", disabled=task.state == "stopping"):
                change(task.stop)
            return
        icon = ":red[:material/error:] " if task.state == "failed" else ""
        st.markdown(icon + words, width="stretch")
        if task.is_unfinished and st.button("Resume", key=f"resume/{task.folder}"):
            change(_resume, page, task)
        if st.button("Dismiss", key=f"forget/{task.folder}", type="tertiary"):
            change(task.forget)


def _launch(
    page: PageContext, study: str, trials: int | None, pruning: str | None, changes: str
) -> None:
    overrides = parse_assignments(_assignments(changes))
    page.choices.set(_FOLLOWING, "yes")  # first, since a second click would cut this run short
    page.ws.background(page.data).search(study, trials=trials, pruning=pruning, overrides=overrides)


def _resume(page: PageContext, task: BackgroundTask) -> None:
    if task.request.method == "search":
        page.choices.set(_FOLLOWING, "yes")
    page.ws.background(page.data).resume(task)


def _follow_launch(page: PageContext, all_tasks: list[BackgroundTask]) -> None:
    """Show the results of the study that was launched last, once its task has opened it."""
    task = next((task for task in all_tasks if task.request.method == "search"), None)
    if not page.choices.get(_FOLLOWING) or (task and task.is_active and not task.study):
        return
    page.choices.set(_FOLLOWING)
    if task and task.study and task.study != page.choices.get(SHOWN_STUDY):
        page.choices.set(SHOWN_STUDY, task.study)
        st.rerun()


def _assignments(text: str) -> list[str]:
    """Split text into KEY=VALUE pairs, whose values may hold spaces, as in `[64, 64]`."""
    return [word for word in re.split(r"\s+(?=[\w.]+=)", text.strip()) if word]
