"""The Ensemble page lets the user pick runs, preview their blend and save it."""

from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from sensemble.analysis.members import MemberReport
from sensemble.core.errors import counted
from sensemble.dashboard import charts, picks, run_table, saved_blends, table, text
from sensemble.dashboard.page_context import PageContext
from sensemble.dashboard.table import Column, Row
from sensemble.dashboard.text import literal
from sensemble.ensemble.blend import PESSIMISTIC
from sensemble.workflows.blend_preview import BlendPreview

_METHODS = {"cv": "By CV score", "uniform": "Equal", "greedy": "Greedy", "optuna": "Tuned"}
_SUGGESTIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "Best three": ("cv", {"top": 3}),
    "Best of each model": ("cv", {"per_family": 1}),
    "Greedy picks": ("greedy", {}),
}
_MEMBERS = {
    "Weight": Column(),
    "Folds": Column("number"),
    "Alone": Column("number", "Its own OOF score, on the folds that it has"),
    "Adds": Column("number", "How much worse the blend's OOF score is without it"),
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
        with text.contained():
            _suggestions(page)
        with text.contained():
            run_table.show(page, run_table.BRIEF)
    with right, text.contained():
        if lost := picks.lost(page):
            st.warning(f"Left out: {counted(lost, 'ticked run')} not on this leaderboard.")
        if picks.ticked(page):
            _blend(page)
        else:
            st.info("Tick runs, or start from a suggestion, to see how their blend scores.")
    with left:
        saved_blends.show(page)


def _suggestions(page: PageContext) -> None:
    """Draw the suggestions. The ticks follow the one that was taken, as runs come and go."""

    def take(label: str) -> None:
        page.choices.set(picks.SUGGESTION, label)
        page.choices.set("method", _SUGGESTIONS[label][0])

    taken = _taken(page)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown("Start from", width="content")
        for label in _SUGGESTIONS:
            st.button(
                label,
                key=label,
                type="primary" if label == taken else "secondary",
                on_click=take,
                args=(label,),
                disabled=page.best.status != "complete",
            )
        st.button("Clear", type="tertiary", on_click=picks.replace, args=(page, []))
    if taken:
        method, limits = _SUGGESTIONS[taken]
        ask = partial(page.analysis.suggest, method, view=page.view, **limits)
        picks.replace(page, page.once(taken, page.runs, ask))
        page.choices.set(picks.SUGGESTION, taken)


def _taken(page: PageContext) -> str | None:
    label = page.choices.get(picks.SUGGESTION)
    return label if label in _SUGGESTIONS and page.best.status == "complete" else None


def _pick(page: PageContext, method: str) -> dict[str, Any]:
    """Describe the ticked runs, as a rule if possible so that cross-fitting can repeat it."""
    if label := _taken(page):
        suggested_method, limits = _SUGGESTIONS[label]
        if limits or method == suggested_method:
            return {**limits, "view": page.view}
    return {"members": [run.name for run in picks.ticked(page)], "view": page.view}


def _blend(page: PageContext) -> None:
    """Draw the blend's score first, and the slower parts as they become ready."""
    runs = picks.ticked(page)
    method = page.choices.select("method", "Weights", _METHODS, widget=text.segments)
    pick = _pick(page, method)
    with st.spinner("Scoring the blend"):
        ask = partial(page.analysis.rehearse, method, **pick)
        preview = page.once(("preview", method, pick), page.runs, ask)
    scores, (first, second) = preview.blend.scores, st.columns(2)
    some = f"{used} of " if (used := len(preview.blend.members)) < len(runs) else ""
    with first:
        text.figure(
            f"Blend of {some}{counted(len(runs), 'run')}",
            f"{scores.estimate:.4f}",
            text.uncertainty(scores),
            "The estimate: each fold is scored by a choice that was made on the other folds. "
            f"On the rows that chose it, the blend scores {scores.oof:.4f}.",
        )
    with second:
        against = preview.against_best
        label = ", ".join(filter(None, ["Over the best run", text.doubt(against)]))
        note = f"{against.names[1]}; {text.interval(against)}"
        text.figure(label, f"{against.difference.gain:+.4f}", note)
    notes = ["The estimate is corrected for picking the members and weights."]
    if scores.uncorrected:
        notes = [f"The estimate is not corrected for: {'; '.join(scores.uncorrected)}."]
    if scores.may_be_pessimistic:
        notes.append(PESSIMISTIC)
    if scores.rows < (clips := len(page.data.scored_rows)):
        notes.append(f"These runs predict only {scores.rows:,} of the {clips:,} clips.")
    if imported := preview.blend.cannot_predict_new_data:
        notes.append(f"{counted(len(imported), 'imported member')} cannot predict new clips.")
    st.caption(literal(" ".join(notes)))
    _save(page, preview)
    with text.contained():
        _members(page, preview.members)
    with text.contained():
        _additions(page, preview)


def _save(page: PageContext, preview: BlendPreview) -> None:
    choices = page.choices
    with st.container(horizontal=True, vertical_alignment="center"):
        name = choices.text(
            "name", "Name", "blend", label_visibility="collapsed", icon=":material/label:"
        ).strip()
        champion = choices.flag(
            "as champion", "As champion", help="The blend to ship. The first always is."
        )
        is_asked = st.button("Save blend", type="primary")
        with st.popover("Command"):
            st.code(preview.command(name, champion), language="shell", wrap_lines=True, width=480)
    if is_asked:
        with text.contained():
            saved = preview.save(name, champion)
            choices.set(saved_blends.CHOICE, picks.short_id(saved))
            choices.set("as champion")  # or the next experiment would be shipped too
            words = f"Saved {literal(saved.name)}, version {saved.version}."
            st.toast(words + " It is the champion." * champion, duration="long")
            st.rerun()


def _members(page: PageContext, report: MemberReport) -> None:
    numbers, folds = [str(at + 1) for at in range(len(report.members))], len(page.data.folds)
    is_partial = any(member.folds < folds for member in report.members)
    rows = [
        Row(
            f"{number}. {member.name}",
            {
                "Weight": table.bar(member.weight),
                "Folds": f"{member.folds}/{folds}" * is_partial,
                "Alone": f"{member.alone:.4f}",
                "Adds": "" if member.contribution is None else f"{member.contribution:+.4f}",
            },
        )
        for number, member in zip(numbers, report.members, strict=True)
    ]
    table.draw("Member", _MEMBERS, rows)
    if is_partial:
        st.caption(f"Alone is on a member's own folds. Adds is on all {report.rows:,} clips.")
    if len(numbers) > 1 and report.oracle is not None:
        cells = pd.DataFrame(
            {"Member": number, "Other member": other, "Disagreement": share}
            for number, member in zip(numbers, report.members, strict=True)
            for other, share in zip(numbers, member.disagreement, strict=True)
            if number != other
        )
        charts.draw(
            "How often do two members disagree?",
            charts.heatmap(cells, numbers, numbers, ".0%"),
            f"At least one member is right on {report.oracle:.1%} of the "
            f"{report.shared_rows:,} clips that all of them predicted.",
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
