"""What do I ship?"""

from typing import Any

import pandas as pd
import streamlit as st

from sensemble import SensembleError
from sensemble.api.rehearsal import Rehearsal
from sensemble.core.errors import counted
from sensemble.dashboard import charts, picks, run_table, saved_blends, text
from sensemble.dashboard.scene import Scene
from sensemble.dashboard.text import literal
from sensemble.ensemble.members import MemberReport

_METHODS = {"cv": "By CV score", "uniform": "Equal", "greedy": "Greedy", "optuna": "Tuned"}
_SUGGESTIONS: dict[str, dict[str, Any]] = {
    "Best three": {"method": "cv", "top": 3},
    "Best of each model": {"method": "cv", "per_family": 1},
    "Greedy picks": {"method": "greedy"},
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
    def take(options: dict[str, Any]) -> None:
        picks.replace(scene, scene.analysis.suggest(view=scene.view, **options))

    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown("Start from", width="content")
        for label, options in _SUGGESTIONS.items():
            st.button(
                label, on_click=take, args=(options,), disabled=scene.best.status != "complete"
            )
        st.button("Clear", type="tertiary", on_click=picks.replace, args=(scene, []))


def _blend(scene: Scene) -> None:
    """The score comes first, and the slower parts follow as they are ready."""
    runs = picks.ticked(scene)
    method = st.segmented_control(
        "Weights",
        list(_METHODS),
        default="cv",
        required=True,
        format_func=_METHODS.__getitem__,
        key="method",
        persist_state="session",
        label_visibility="collapsed",
    )
    names = [run.name for run in runs]
    rehearsal = scene.once(
        ("rehearsal", method, names),
        scene.runs,
        lambda: scene.analysis.rehearse(names, str(method), view=scene.view),
    )
    scores, (first, second) = rehearsal.blend.scores, st.columns(2)
    with first:
        text.figure(
            f"Blend of {counted(len(runs), 'run')}",
            f"{scores.estimate:.4f}",
            f"95% interval {scores.interval_text}",
            "The estimate: each fold is scored with weights that were chosen on the other folds. "
            f"On the rows that chose them, the blend scores {scores.oof:.4f}.",
        )
    with second:
        against = rehearsal.against_best
        gain, noise = against.difference, ", within noise" * against.difference.is_noise
        note = f"{against.names[1]}; {text.interval(gain)}"
        text.figure(f"Over the best run{noise}", f"{gain.gain:+.4f}", note)
    notes = [f"Not corrected for: {'; '.join(scores.uncorrected)}."]
    if scores.rows < len(scene.data):
        notes.append(f"These runs predict only {scores.rows:,} of the {len(scene.data):,} clips.")
    if imported := rehearsal.blend.cannot_predict_new_data:
        notes.append(f"{counted(len(imported), 'imported member')} cannot predict new clips.")
    st.caption(literal(" ".join(notes)))
    _save(scene, rehearsal, str(method))
    try:
        _members(rehearsal.members)
    except SensembleError as error:
        st.info(literal(str(error)))
    _additions(scene, rehearsal)


def _save(scene: Scene, rehearsal: Rehearsal, method: str) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        name = st.text_input(
            "Name", "blend", label_visibility="collapsed", icon=":material/label:"
        ).strip()
        champion = st.checkbox("As champion", help="The blend to ship. The first always is.")
        is_asked = st.button("Save blend", type="primary")
        with st.popover("Command"):
            st.code(rehearsal.command(name, champion), language="shell", wrap_lines=True, width=480)
    if is_asked:
        members = [run.run_id for run in picks.ticked(scene)]
        try:
            saved = scene.ws.blend(
                scene.data,
                name=name,
                champion=champion,
                members=members,
                method=method,
                view=scene.view,
            )
        except SensembleError as error:
            st.error(literal(str(error)))
        else:
            st.toast(f"Saved {literal(saved.name)}, version {saved.version}.", duration="long")


def _members(report: MemberReport) -> None:
    numbers = [str(at + 1) for at in range(len(report.members))]
    column = st.column_config
    st.dataframe(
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
