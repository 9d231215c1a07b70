"""This module draws the filtered, paged table in which runs are ticked."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import streamlit as st

from sensemble import SensembleError
from sensemble.core.errors import counted, duration
from sensemble.dashboard import picks
from sensemble.dashboard.page_context import PageContext
from sensemble.dashboard.text import literal
from sensemble.platform.tracking.records import Run

_PAGE = 20
_HERE = Path(__file__)
_STYLE, _SCRIPT = (
    _HERE.with_suffix(suffix).read_text(encoding="utf-8") for suffix in (".css", ".js")
)
_COLUMNS = {
    "CV": ("number", "The mean of the fold scores"),
    "Spread": ("number", "Their standard deviation"),
    "Tied": ("", "≈ cannot be told from the best complete run"),
    "Fold scores": ("", "A dot for each fold and a bar for their mean, on one scale for the page"),
    "Folds": ("number", "A run that lacks folds is ranked on those that it has"),
    "Status": ("wrapping", ""),
    "Model": ("", ""),
    "Training": ("number", "For all its folds"),
    "Size": ("number", "Of all its models' weights"),
    "Latency": ("number", "For one clip through all its models"),
    "Open": ("", ""),
}
BRIEF = ("CV", "Tied", "Folds", "Model")


def show(page: PageContext, columns: Sequence[str] = tuple(_COLUMNS)) -> list[Run]:
    """Draw the table, and return all the runs that pass its filters."""
    runs = _filtered(page)
    if not runs:
        st.info("No run passes these filters.")
        return runs
    table, pages, number = st.container(), math.ceil(len(runs) / _PAGE), 1
    with st.container(horizontal=True, vertical_alignment="center"):
        ticked = picks.ticked(page)
        of = f" of {len(page.runs):,}" if len(runs) < len(page.runs) else ""
        st.caption(f"{counted(len(runs), 'run')}{of}, {len(ticked)} ticked")
        if pages > 1:
            number = st.pagination(pages, key=page.key(f"page of {pages}"), persist_state="session")
    with table:
        _table(page, runs[(number - 1) * _PAGE : number * _PAGE], columns)
    return runs


def _filtered(page: PageContext) -> list[Run]:
    runs, pick = page.runs, dict[str, Any]()
    choices = {
        "family": ("Any model", {run.family for run in runs}),
        "study": ("Any study", {trial["study"] for run in runs for trial in run.trials}),
    }
    shared: dict[str, Any] = {"label_visibility": "collapsed", "persist_state": "session"}
    with st.container(horizontal=True):
        for key, (hint, options) in choices.items():
            if len(options) > (key == "family"):
                pick[key] = st.selectbox(
                    key.title(),
                    sorted(options),
                    None,
                    key=page.key(key),
                    placeholder=hint,
                    width=170,
                    **shared,
                )
        typed = st.text_input(
            "Search",
            key=page.key("where"),
            placeholder="A name, or epochs>=10",
            icon=":material/search:",
            **shared,
        )
    try:
        return page.ws.leaderboard(page.data, view=page.view, search=typed, **pick)
    except SensembleError as error:
        st.warning(literal(str(error)))
        return runs


def _table(page: PageContext, runs: list[Run], columns: Sequence[str]) -> None:
    tied = page.once(
        "tied", [page.best, *runs], lambda: page.analysis.tied_with_best(page.runs, runs)
    )
    tied_ids, ticked = {run.run_id for run in tied}, picks.ticked(page)
    scores = [score for run in runs for score in run.fold_scores.values()]
    rows = [
        {
            "id": picks.short_id(run),
            "name": run.name,
            "ticked": any(run.run_id == other.run_id for other in ticked),
            "cells": _cells(page, run, run.run_id in tied_ids, min(scores), max(scores)),
        }
        for run in runs
    ]
    header = [
        {"title": title, "style": _COLUMNS[title][0], "help": _COLUMNS[title][1]}
        for title in columns
        if any(row["cells"][title] for row in rows)  # type: ignore[index]
    ]
    component = st.components.v2.component(
        "run_table", html='<div class="scroller"></div>', css=_STYLE, js=_SCRIPT
    )
    component(
        key="run_table",
        data={"columns": header, "rows": rows},
        on_ticks_change=lambda: picks.change(page, st.session_state["run_table"]["ticks"] or {}),
    )


def _cells(page: PageContext, run: Run, is_tied: bool, low: float, high: float) -> dict[str, Any]:
    def place(score: float) -> float:
        return (score - low) / (high - low) if high > low else 0.5

    caveats = {
        "stopped on validation": run.stopped_on_validation,
        "refit, scored by its CV run": run.cv_run_id is not None,
        "unverified folds": not run.verified,
    }
    scores, link = run.fold_scores, page.link(run)
    return {
        "CV": f"{run.cv:.4f}",
        "Spread": f"± {run.cv_std:.4f}" if len(scores) > 1 else "",
        "Tied": "best" if run.run_id == page.best.run_id else "≈" * is_tied,
        "Fold scores": {
            "folds": list(map(place, scores.values())),
            "mean": place(run.cv),
            "title": "\n".join(f"Fold {fold}: {score:.4f}" for fold, score in scores.items()),
        },
        "Folds": f"{len(scores)}/{len(page.data.folds)}",
        "Status": ", ".join([run.status, *(text for text, holds in caveats.items() if holds)]),
        "Model": run.family,
        "Training": duration(run.seconds),
        "Size": run.megabytes and f"{run.megabytes:,.1f} MB",
        "Latency": run.latency_ms and f"{run.latency_ms:,.0f} ms",
        "Open": link and {"href": link, "text": "MLflow ↗"},
    }
