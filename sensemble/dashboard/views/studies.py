"""The Studies page launches studies and shows their results."""

import re
from typing import Any

import altair as alt
import pandas as pd
import streamlit as st

from sensemble import SensembleError
from sensemble.core.errors import counted
from sensemble.core.hashing import fingerprint
from sensemble.core.notebook import cell_text
from sensemble.dashboard import charts, heartbeat, launching, text
from sensemble.dashboard.page_context import PageContext
from sensemble.dashboard.text import literal
from sensemble.search.results import StudyResult, Trial, value_text

_STATES = {"complete": charts.BLUE, "pruned": charts.GREY, "failed": charts.RED}
_FIRST_SHOWN = re.compile(r"augment\.enabled|loss\.\w+\.weight")


def show(page: PageContext) -> None:
    """Draw the Studies page."""
    names = page.ws.studies(page.data)
    launching.form(page, expanded=not names)
    heartbeat.watch(page.is_current, lambda: launching.tasks(page))
    if not names:
        return
    name = page.choices.hold(launching.SHOWN_STUDY, "Results of", names, width=320)
    study = page.once(("study", name, page.stamp), [], lambda: page.ws.study(name, page.data))
    if study.failure:
        st.error(literal(study.failure))
    _headlines(page, study)
    if scored := [trial for trial in study.trials if trial.folds]:
        left, right = st.columns(2, gap="large")
        with left:
            note = "A pruned trial's mean is over the folds that it ran."
            charts.draw("History", _history(page, study, scored), note)
        with right, text.contained():
            _importance(page, study)
        _against_settings(page, study, scored)
    _trials(page, study)
    _completing(page, study)


def _headlines(page: PageContext, study: StudyResult) -> None:
    ended, columns = sum(trial.state != "RUNNING" for trial in study.trials), st.columns(4)
    with columns[0]:
        text.figure(f"Trials of {literal(study.name)}", f"{ended} of {study.total}", study.tally)
    with columns[1]:
        if study.best and study.scores:
            note = (
                f"{study.best.name}; {study.scores.estimate:.4f} once corrected for the pick; "
                f"always guessing {study.scores.baseline_text}"
            )
            text.figure("Best CV", f"{study.best.cv:.4f}", note)
        else:
            text.figure("Best CV", "None yet", "No trial is complete.")
    with columns[2]:
        fits = study.fits_saved + sum(len(trial.folds) for trial in study.trials)
        note = f"{study.fits_saved / max(fits, 1):.0%} of the {fits} without pruning"
        text.figure("Pruning saved", counted(study.fits_saved, "fit"), note)
    with columns[3], text.contained():
        _scouting(page, study)


def _scouting(page: PageContext, study: StudyResult) -> None:
    label = "Fold 0 as a scout"
    try:
        scouting = page.analysis.scouting(study=study.name)
    except SensembleError:
        text.figure(label, "Too early", "It takes three complete trials.")
        return
    agreement = scouting.rank_correlation_with_other_folds
    text.figure(
        label,
        "All tied" if agreement is None else f"{agreement:+.2f}",
        f"Over {scouting.runs} complete trials. Trusting it costs {scouting.regret:.4f} of CV.",
        "The rank correlation of fold 0 with the mean of the other folds.",
    )


def _history(page: PageContext, study: StudyResult, scored: list[Trial]) -> Any:
    frame = pd.DataFrame(
        {"Trial": trial.number, "State": trial.status, "Score": trial.score} for trial in scored
    )
    numbers = alt.X(
        "Trial:Q", axis=alt.Axis(format="d", tickMinStep=1), scale=alt.Scale(padding=12, nice=False)
    )
    points = _points(frame, text.score_title(page, "Mean")).encode(x=numbers)
    best = pd.DataFrame(study.best_so_far(page.data.metric), columns=["Trial", "Score"])
    line = alt.Chart(best).mark_line(interpolate="step-after", color=charts.BLUE, opacity=0.4)
    return (points + line.encode(x="Trial:Q", y="Score:Q")).properties(height=300)


def _importance(page: PageContext, study: StudyResult) -> None:
    title = "Which settings matter?"
    if shares := page.once(("importance", study.name, page.stamp), [], study.importance):
        note = "fANOVA on fold 0, which pruned trials have too. With few trials it is rough."
        charts.draw(title, charts.bars(shares, "Setting", "Share of the variance", ".0%"), note)
    else:
        st.markdown(f"**{title}**")
        st.caption("It takes five trials whose scores differ.")


def _against_settings(page: PageContext, study: StudyResult, scored: list[Trial]) -> None:
    scouted = [trial for trial in scored if 0 in trial.fold_scores]
    choices = [key for key in study.keys if any(key in trial.params for trial in scouted)]
    usual = list(filter(_FIRST_SHOWN.fullmatch, choices)) or choices
    keys = page.choices.several(
        f"against.{fingerprint(study.name)[:6]}",  # a name may hold a slash, which a choice may not
        "**Score against**",
        choices,
        usual[:3],
        max_selections=4,
    )
    for key, column in zip(keys, st.columns(max(len(keys), 2), gap="large"), strict=False):
        having = [trial for trial in scouted if key in trial.params]
        frame = pd.DataFrame(
            {
                "Trial": trial.number,
                "State": trial.status,
                "Value": trial.params[key],
                "Score": trial.fold_scores[0],
            }
            for trial in having
        )
        if frame["Value"].dtype.kind in "if" and frame["Value"].notna().all():
            is_log = getattr(having[0].drawn.distributions[key], "log", False)
            scale = alt.Scale(
                type="log" if is_log else "linear", zero=False, nice=False, padding=16
            )
            step = int(frame["Value"].dtype.kind == "i")
            axis = alt.Axis(tickCount=5, grid=False, tickMinStep=step, format="~g")
            x = alt.X("Value:Q", title=key, scale=scale, axis=axis)
        else:
            frame["Value"] = [str(trial.params[key]) for trial in having]
            x = alt.X("Value:N", title=key).axis(labelAngle=0)
        chart = _points(frame, text.score_title(page, "Fold 0"))
        column.altair_chart(chart.encode(x=x).properties(height=280))


def _points(frame: pd.DataFrame, title: str) -> Any:
    colors = {state: _STATES.get(state, charts.ORANGE) for state in sorted(set(frame["State"]))}
    return (
        alt.Chart(frame)
        .mark_circle(size=90, opacity=0.85)
        .encode(
            y=charts.score_axis("Score").title(title),
            color=charts.legend("State:N", colors),
            tooltip=["Trial", "State", alt.Tooltip("Score", format=".4f")],
        )
    )


def _trials(page: PageContext, study: StudyResult) -> None:
    st.markdown("**Trials**")
    frame = pd.DataFrame(
        {
            "Trial": trial.number,
            "State": trial.status,
            "Folds": len(trial.folds),
            "Mean": cell_text(trial.score),
            **{key: value_text(value) for key, value in trial.params.items()},
            "Why it failed": trial.error,
            "Open": trial.run and page.link(trial.run),
        }
        for trial in study.trials
    )
    st.dataframe(
        frame.dropna(axis=1, how="all"),
        hide_index=True,
        placeholder="",
        column_config={"Open": st.column_config.LinkColumn(display_text="MLflow ↗")},
    )


def _completing(page: PageContext, study: StudyResult) -> None:
    runs = [trial.run for trial in study.trials if trial.run and trial.state == "PRUNED"]
    runs = [run for run in runs if run.has_recipe and run.fold_scores]
    runs.sort(key=lambda run: -page.data.metric.oriented(run.cv))
    if not (names := list(dict.fromkeys(run.name for run in runs))):
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = page.choices.hold("pruned_trial", "Pruned trials, best first", names, width=320)
        if st.button("Train its other folds", icon=":material/play_arrow:"):
            text.change(_complete, page, name)


def _complete(page: PageContext, name: str) -> None:
    page.ws.background(page.data).train(name)
    st.toast(f"Completing {literal(name)}.")
