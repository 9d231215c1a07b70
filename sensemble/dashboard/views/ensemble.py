"""The Ensemble page lets the user pick runs, preview their blend and save it."""

from functools import partial
from typing import Any

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from sensemble import SensembleError
from sensemble.analysis.members import MemberReport
from sensemble.core.errors import counted
from sensemble.dashboard import charts, picks, run_table, saved_blends, text
from sensemble.dashboard.page_context import PageContext
from sensemble.dashboard.text import literal
from sensemble.platform.tracking.records import Run
from sensemble.workflows.blend_preview import BlendPreview

_METHODS = {"cv": "By CV score", "uniform": "Equal", "greedy": "Greedy", "optuna": "Tuned"}
_SUGGESTIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "Best three": ("cv", {"top": 3}),
    "Best of each model": ("cv", {"per_family": 1}),
    "Greedy picks": ("greedy", {}),
}
_ADDITIONS = 3


def show(page: PageContext) -> None:
    """Draw the Ensemble page."""
    if not page.runs:
        text.no_runs(page)
        saved_blends.show(page)
        return
    left, right = st.columns(2, gap="large")
    with left:
        _suggestions(page)
        run_table.show(page, run_table.BRIEF)
    with right:
        if lost := picks.lost(page):
            st.warning(f"Left out: {counted(lost, 'ticked run')} not on this leaderboard any more.")
        if picks.ticked(page):
            _blend(page)
        else:
            st.info("Tick runs, or start from a suggestion, to see how their blend scores.")
    with left:
        saved_blends.show(page)


def _suggestions(page: PageContext) -> None:
    def take(label: str) -> None:
        picks.replace(page, _suggested(page, label))
        st.session_state["method"], st.session_state["suggestion"] = _SUGGESTIONS[label][0], label

    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown("Start from", width="content")
        for label in _SUGGESTIONS:
            st.button(
                label,
                on_click=text.attempt,
                args=(take, label),
                disabled=page.best.status != "complete",
            )
        st.button("Clear", type="tertiary", on_click=picks.replace, args=(page, []))


def _suggested(page: PageContext, label: str) -> list[Run]:
    method, limits = _SUGGESTIONS[label]
    ask = partial(page.analysis.suggest, method, view=page.view, **limits)
    return page.once(label, page.runs, ask)


def _pick(page: PageContext, method: str) -> dict[str, Any]:
    """Describe the ticked runs, as a rule if possible so that cross-fitting can repeat it."""
    names, label = [run.name for run in picks.ticked(page)], st.session_state.get("suggestion")
    if label is not None and page.best.status == "complete":
        suggested_method, limits = _SUGGESTIONS[label]
        if (limits or method == suggested_method) and {
            run.name for run in _suggested(page, label)
        } == set(names):
            return {**limits, "view": page.view}
    return {"members": names, "view": page.view}


def _blend(page: PageContext) -> None:
    """Draw the blend's score first, and the slower parts as they become ready."""
    runs = picks.ticked(page)
    st.session_state.setdefault("method", "cv")
    method = st.segmented_control(
        "Weights",
        list(_METHODS),
        required=True,
        format_func=_METHODS.__getitem__,
        key="method",
        persist_state="session",
        label_visibility="collapsed",
    )
    pick = _pick(page, str(method))
    with st.spinner("Scoring the blend"):
        ask = partial(page.analysis.rehearse, str(method), **pick)
        preview = page.once(("preview", method, pick), page.runs, ask)
    scores, (first, second) = preview.blend.scores, st.columns(2)
    with first:
        text.figure(
            f"Blend of {counted(len(runs), 'run')}",
            f"{scores.estimate:.4f}",
            f"95% interval {scores.interval_text}; always guessing {scores.baseline_text}",
            "The estimate: each fold is scored by a choice that was made on the other folds. "
            f"On the rows that chose it, the blend scores {scores.oof:.4f}.",
        )
    with second:
        against = preview.against_best
        gain, noise = against.difference, ", within noise" * against.difference.is_noise
        note = f"{against.names[1]}; {text.interval(gain)}"
        text.figure(f"Over the best run{noise}", f"{gain.gain:+.4f}", note)
    notes = ["The estimate is corrected for picking the members and weights."]
    if scores.uncorrected:
        notes = [f"The estimate is not corrected for: {'; '.join(scores.uncorrected)}."]
    if scores.rows < (clips := len(page.data.scored_rows)):
        notes.append(f"These runs predict only {scores.rows:,} of the {clips:,} clips.")
    if imported := preview.blend.cannot_predict_new_data:
        notes.append(f"{counted(len(imported), 'imported member')} cannot predict new clips.")
    st.caption(literal(" ".join(notes)))
    _save(page, preview, {"method": method, **pick})
    table, additions = st.container(), st.container()
    try:
        _members(table, preview.members)
    except SensembleError as error:
        table.info(literal(str(error)))
    with additions:
        _additions(page, preview)


def _save(page: PageContext, preview: BlendPreview, choice: dict[str, Any]) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        name = st.text_input(
            "Name", "blend", label_visibility="collapsed", icon=":material/label:"
        ).strip()
        champion = st.checkbox("As champion", help="The blend to ship. The first always is.")
        is_asked = st.button("Save blend", type="primary")
        with st.popover("Command"):
            st.code(preview.command(name, champion), language="shell", wrap_lines=True, width=480)
    if is_asked:
        try:
            saved = page.ws.blend(page.data, name=name, champion=champion, **choice)
        except SensembleError as error:
            st.error(literal(str(error)))
        else:
            st.toast(f"Saved {literal(saved.name)}, version {saved.version}.", duration="long")


def _members(table: DeltaGenerator, report: MemberReport) -> None:
    numbers = [str(at + 1) for at in range(len(report.members))]
    column = st.column_config
    table.dataframe(
        [
            {
                "No.": at,
                "Member": member.name,
                "Weight": member.weight,
                "Alone": member.alone,
                "Adds": member.contribution,
            }
            for at, member in zip(numbers, report.members, strict=True)
        ],
        hide_index=True,
        placeholder="",
        column_config={
            "No.": column.TextColumn(width=40),
            "Weight": column.ProgressColumn(format="%.3f", max_value=1, color="blue", width=110),
            "Alone": column.NumberColumn(format="%.4f", help="Its own OOF score", width=70),
            "Adds": column.NumberColumn(
                format="%+.4f", help="The OOF score lost without it", width=70
            ),
        },
    )
    if len(numbers) > 1:
        cells = pd.DataFrame(
            {"Member": number, "Other member": other, "Disagreement": share}
            for number, member in zip(numbers, report.members, strict=True)
            for other, share in zip(numbers, member.disagreement, strict=True)
            if number != other
        )
        charts.draw(
            "How often do two members disagree?",
            charts.heatmap(cells, numbers, numbers, ".0%"),
            f"At least one member is right on {report.oracle:.1%} of the clips.",
        )


def _additions(page: PageContext, preview: BlendPreview) -> None:
    st.markdown("**Next best addition**")
    for run, gain in preview.additions[:_ADDITIONS]:
        with st.container(horizontal=True, vertical_alignment="center"):
            tick = {picks.short_id(run): True}
            st.button("Add", key=f"add/{run.run_id}", on_click=picks.change, args=(page, tick))
            st.text(f"{gain:+.4f}   {run.name}")
    if preview.additions:
        st.caption("OOF gains at an average member's weight. The best of many is partly luck.")
    else:
        st.caption("No other complete run would raise the OOF score.")
