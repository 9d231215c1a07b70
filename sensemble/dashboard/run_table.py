"""This module draws the filtered, paged table in which runs are ticked."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import streamlit as st

from sensemble import SensembleError
from sensemble.analysis.comparison import Comparison
from sensemble.core.errors import counted, duration
from sensemble.dashboard import picks, table, text
from sensemble.dashboard.page_context import PageContext
from sensemble.dashboard.table import Column, Row
from sensemble.dashboard.text import literal
from sensemble.platform.tracking.records import Run
from sensemble.workflows.replacement import not_replaced

_MARKS = {"better": ">", "noise": "≈"}
_COLUMNS = {
    "CV": Column("number", "The mean of the fold scores"),
    "Spread": Column("number", "Their standard deviation"),
    "Tied": Column(help="How it compares with the best complete run, on the clips of both"),
    "Fold scores": Column(help="A dot for each fold and a bar for their mean, on one scale"),
    "Folds": Column("number", "A run that lacks folds is ranked on those that it has"),
    "Status": Column("wrapping"),
    "Model": Column("wrapping"),
    "Training": Column("number", "For all its folds"),
    "Size": Column("number", "Of all its models' weights"),
    "Latency": Column("number", "For one clip through all its models"),
    "Open": Column(),
}
BRIEF = ("CV", "Tied", "Folds", "Model")


def show(page: PageContext, columns: Sequence[str] = tuple(_COLUMNS)) -> list[Run]:
    """Draw the table, and return all the runs that pass its filters."""
    runs = _filtered(page)
    if not runs:
        st.info("No run passes these filters.")
        return runs
    above = st.container()
    caption, on_page = st.empty(), table.paged(page, "page", runs)
    ask = partial(page.analysis.against_best, page.runs, on_page)
    against_best = page.once("against the best", [page.best, *on_page], ask)
    of = f" of {len(page.runs):,}" if len(runs) < len(page.runs) else ""
    words = [f"{counted(len(runs), 'run')}{of}, {len(picks.ticked(page))} ticked."]
    for comparison in against_best.values():
        if mark := _mark(comparison):
            words.append(f"{mark} {text.doubt(comparison) or 'better on the folds that it has'}.")
    caption.caption(literal(" ".join(dict.fromkeys(words))))
    with above:
        shown = {title: _COLUMNS[title] for title in columns}
        table.draw(
            "Run",
            shown,
            _rows(page, on_page, against_best),
            "checkbox",
            partial(picks.change, page),
        )
    return runs


def search_box(page: PageContext, name: str) -> str:
    """Draw the box that takes what `leaderboard --search` takes."""
    return page.choices.text(
        name,
        "Search",
        placeholder="A name, or epochs>=10",
        icon=":material/search:",
        label_visibility="collapsed",
    )


def _filtered(page: PageContext) -> list[Run]:
    runs, pick = page.runs, dict[str, Any]()
    filters = {
        "family": ("Any model", {run.family for run in runs}),
        "study": ("Any study", {trial["study"] for run in runs for trial in run.trials}),
    }
    with st.container(horizontal=True):
        for key, (anything, names) in filters.items():
            if len(names) > (key == "family"):
                options = {"": anything} | {name: name for name in sorted(names)}
                chosen = page.choices.select(
                    f"of {key}", key.title(), options, width=170, label_visibility="collapsed"
                )
                pick[key] = chosen or None
        typed = search_box(page, "search")
    try:
        return page.ws.leaderboard(page.data, view=page.view, search=typed, **pick)
    except SensembleError as error:
        st.warning(text.message(error))
        return runs


def _mark(comparison: Comparison) -> str:
    return "~" if comparison.too_few else _MARKS.get(comparison.outcome, "")


def _rows(
    page: PageContext, runs: Sequence[Run], against_best: Mapping[str, Comparison]
) -> list[Row]:
    marks = {run_id: _mark(comparison) for run_id, comparison in against_best.items()}
    marks[page.best.run_id] = "best"
    ticked, counting = set(picks.ticked(page)), set(not_replaced(page.runs))
    scores = [score for run in runs for score in run.fold_scores.values()]
    return [
        Row(
            run.name,
            {"Tied": marks.get(run.run_id, "")}
            | _cells(page, run, run not in counting, min(scores), max(scores)),
            picks.short_id(run),
            run in ticked,
        )
        for run in runs
    ]


def _cells(
    page: PageContext, run: Run, is_replaced: bool, low: float, high: float
) -> dict[str, Any]:
    def place(score: float) -> float:
        return (score - low) / (high - low) if high > low else 0.5

    caveats = {
        "stopped on validation": run.stopped_on_validation,
        "refit, scored by its CV run": run.cv_run_id is not None,
        "unverified folds": not run.verified,
        "replaced": is_replaced,
    }
    scores = run.fold_scores
    return {
        "CV": f"{run.cv:.4f}",
        "Spread": f"± {run.cv_std:.4f}" if len(scores) > 1 else "",
        "Fold scores": {
            "folds": list(map(place, scores.values())),
            "mean": place(run.cv),
            "title": "\n".join(f"Fold {fold}: {score:.4f}" for fold, score in scores.items()),
        },
        "Folds": f"{len(scores)}/{len(page.data.folds)}",
        "Status": ", ".join([run.status, *(text for text, holds in caveats.items() if holds)]),
        "Model": "" if run.family in run.names else run.family,
        "Training": duration(run.seconds),
        "Size": run.megabytes and f"{run.megabytes:,.1f} MB",
        "Latency": run.latency_ms and f"{run.latency_ms:,.0f} ms",
        "Open": table.link(page, run),
    }
