"""What do I ship?"""

from functools import partial
from typing import Any

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from sensemble import SensembleError
from sensemble.api.rehearsal import Rehearsal
from sensemble.core.errors import counted
from sensemble.dashboard import charts, picks, run_table, saved_blends, text
from sensemble.dashboard.scene import Scene
from sensemble.dashboard.text import literal
from sensemble.ensemble.members import MemberReport
from sensemble.platform.records import Run

_METHODS = {"cv": "By CV score", "uniform": "Equal", "greedy": "Greedy", "optuna": "Tuned"}
_SUGGESTIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "Best three": ("cv", {"top": 3}),
    "Best of each model": ("cv", {"per_family": 1}),
    "Greedy picks": ("greedy", {}),
}
_ADDITIONS = 3


def show(scene: Scene) -> None:
    if not scene.runs:
        text.no_runs(scene)
        saved_blends.show(scene)
        return
    left, right = st.columns(2, gap="large")
    with left:
        _suggestions(scene)
        run_table.show(scene, run_table.BRIEF)
    with right:
        if lost := picks.lost(scene):
            st.warning(f"Left out: {counted(lost, 'ticked run')} not on this leaderboard any more.")
        if picks.ticked(scene):
            _blend(scene)
        else:
            st.info("Tick runs, or start from a suggestion, to see how their blend scores.")
    with left:
        saved_blends.show(scene)


def _suggestions(scene: Scene) -> None:
    def take(label: str) -> None:
        picks.replace(scene, _suggested(scene, label))
        st.session_state["method"], st.session_state["suggestion"] = _SUGGESTIONS[label][0], label

    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown("Start from", width="content")
        for label in _SUGGESTIONS:
            st.button(
                label,
                on_click=text.attempt,
                args=(take, label),
                disabled=scene.best.status != "complete",
            )
        st.button("Clear", type="tertiary", on_click=picks.replace, args=(scene, []))


def _suggested(scene: Scene, label: str) -> list[Run]:
    method, limits = _SUGGESTIONS[label]
    ask = partial(scene.analysis.suggest, method, view=scene.view, **limits)
    return scene.once(label, scene.runs, ask)


def _pick(scene: Scene, method: str) -> dict[str, Any]:
    """An untouched suggestion stays a rule, so that the estimate can redo it without each fold."""
    names, label = [run.name for run in picks.ticked(scene)], st.session_state.get("suggestion")
    if label is not None and scene.best.status == "complete":
        own_method, limits = _SUGGESTIONS[label]
        if (limits or method == own_method) and {
            its.name for its in _suggested(scene, label)
        } == set(names):
            return {**limits, "view": scene.view}
    return {"members": names, "view": scene.view}


def _blend(scene: Scene) -> None:
    """The score comes first, and the slower parts follow as they are ready."""
    runs = picks.ticked(scene)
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
    pick = _pick(scene, str(method))
    with st.spinner("Scoring the blend"):
        ask = partial(scene.analysis.rehearse, str(method), **pick)
        rehearsal = scene.once(("rehearsal", method, pick), scene.runs, ask)
    scores, (first, second) = rehearsal.blend.scores, st.columns(2)
    with first:
        text.figure(
            f"Blend of {counted(len(runs), 'run')}",
            f"{scores.estimate:.4f}",
            f"95% interval {scores.interval_text}; always guessing {scores.baseline_text}",
            "The estimate: each fold is scored by a choice that was made on the other folds. "
            f"On the rows that chose it, the blend scores {scores.oof:.4f}.",
        )
    with second:
        against = rehearsal.against_best
        gain, noise = against.difference, ", within noise" * against.difference.is_noise
        note = f"{against.names[1]}; {text.interval(gain)}"
        text.figure(f"Over the best run{noise}", f"{gain.gain:+.4f}", note)
    notes = ["The estimate is corrected for picking the members and weights."]
    if scores.uncorrected:
        notes = [f"The estimate is not corrected for: {'; '.join(scores.uncorrected)}."]
    if scores.rows < (clips := len(scene.data.scored_rows)):
        notes.append(f"These runs predict only {scores.rows:,} of the {clips:,} clips.")
    if imported := rehearsal.blend.cannot_predict_new_data:
        notes.append(f"{counted(len(imported), 'imported member')} cannot predict new clips.")
    st.caption(literal(" ".join(notes)))
    _save(scene, rehearsal, {"method": method, **pick})
    table, additions = st.container(), st.container()
    try:
        _members(table, rehearsal.members)
    except SensembleError as error:
        table.info(literal(str(error)))
    with additions:
        _additions(scene, rehearsal)


def _save(scene: Scene, rehearsal: Rehearsal, choice: dict[str, Any]) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        name = st.text_input(
            "Name", "blend", label_visibility="collapsed", icon=":material/label:"
        ).strip()
        champion = st.checkbox("As champion", help="The blend to ship. The first always is.")
        is_asked = st.button("Save blend", type="primary")
        with st.popover("Command"):
            st.code(rehearsal.command(name, champion), language="shell", wrap_lines=True, width=480)
    if is_asked:
        try:
            saved = scene.ws.blend(scene.data, name=name, champion=champion, **choice)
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
                "Member": its.name,
                "Weight": its.weight,
                "Alone": its.alone,
                "Adds": its.contribution,
            }
            for at, its in zip(numbers, report.members, strict=True)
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
            {"Member": own, "Other member": other, "Disagreement": share}
            for own, member in zip(numbers, report.members, strict=True)
            for other, share in zip(numbers, member.disagreement, strict=True)
            if own != other
        )
        charts.draw(
            "How often do two members disagree?",
            charts.heatmap(cells, numbers, numbers, ".0%"),
            f"At least one member is right on {report.oracle:.1%} of the clips.",
        )


def _additions(scene: Scene, rehearsal: Rehearsal) -> None:
    st.markdown("**Next best addition**")
    for run, gain in rehearsal.additions[:_ADDITIONS]:
        with st.container(horizontal=True, vertical_alignment="center"):
            tick = {picks.short_id(run): True}
            st.button("Add", key=f"add/{run.run_id}", on_click=picks.change, args=(scene, tick))
            st.text(f"{gain:+.4f}   {run.name}")
    if rehearsal.additions:
        st.caption("OOF gains at an average member's weight. The best of many is partly luck.")
    else:
        st.caption("No other complete run would raise the OOF score.")
