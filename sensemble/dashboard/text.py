"""This module words the pages' figures and errors."""

import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import streamlit as st

from sensemble import SensembleError
from sensemble.analysis.comparison import Comparison
from sensemble.core.errors import redacted
from sensemble.dashboard.page_context import PageContext
from sensemble.ensemble.blend import Scores
from sensemble.scoring.outputs import ALL_SENSORS

_SYMBOL = re.compile(r":(?=material/|[\w+-]+:)|(?<!\S)[-<>~](?=(->|[->=])(?!\S))")
"""Streamlit finds icons, emoji and arrows even if they are escaped. A word joiner hides them."""


def literal(text: str) -> str:
    """Escape what Streamlit would read as Markdown, a colour, a link or a formula."""
    hidden = _SYMBOL.sub("\\g<0>\u2060", text)
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", hidden)


def message(error: Exception) -> str:
    """Escape an error's text. A command between backticks becomes code, which can be copied."""
    parts = re.split(r"(`[^`\n]+`)", redacted(str(error)))
    return "".join(part if at % 2 else literal(part) for at, part in enumerate(parts))


def interval(comparison: Comparison) -> str:
    """Format the confidence interval of a comparison's gain."""
    if comparison.too_few and not comparison.difference.is_noise:  # it is by row
        return f"no interval for lack of {comparison.too_few}"
    return "95% interval {:+.4f} to {:+.4f}".format(*comparison.difference.interval)


def doubt(comparison: Comparison) -> str | None:
    """Say why a comparison has no winner, if it has none."""
    if comparison.too_few:
        return f"too few {comparison.too_few} to tell"
    return "within noise" if comparison.outcome == "noise" else None


def verdict(comparison: Comparison, if_better: str, if_worse: str) -> str:
    """Answer a question about a comparison's first model."""
    if words := doubt(comparison):
        return words.capitalize()
    return if_better if comparison.outcome == "better" else if_worse


def figure(label: str, value: str, note: str, help: str | None = None) -> None:
    """Draw a headline figure in a card, with a line of plain text under it."""
    with st.container(border=True, height="stretch", gap=None):
        st.metric(label, value, help=help)
        st.caption(literal(note))


def champion(page: PageContext, label: str) -> None:
    """Draw the champion's estimate as a headline figure."""
    if (blend := page.champion) is None:
        figure(label, "None yet", "Tick runs, and save their blend under Ensemble.")
        return
    sensors = "" if blend.view == ALL_SENSORS == page.view else f", from {blend.view} sensors"
    note = f"{blend.name}{sensors}; {uncertainty(blend.blend.scores)}"
    figure(label, f"{blend.estimate:.4f}", note, "The champion's estimate.")


def uncertainty(scores: Scores) -> str:
    """Give what a blend's estimate is read against."""
    return f"95% interval {scores.interval_text}; always guessing {scores.baseline_text}"


def score_title(page: PageContext, kind: str) -> str:
    """Title an axis of scores, such as `CV accuracy`."""
    metric = page.data.metric
    return f"{kind} {metric.name}" + ("" if metric.higher_is_better else " (lower is better)")


def segments(label: str, options: list[str], index: int, **style: Any) -> None:
    """Draw a row of buttons of which exactly one is pressed, as a widget for `Choices.select`."""
    if len(options) > 1:
        st.segmented_control(
            label,
            options,
            default=options[index],
            required=True,
            label_visibility="collapsed",
            **style,
        )


def attempt(action: Callable[[], object], done: str = "") -> bool:
    """Do what a button asks, and return whether it worked. A toast gives `done`, or the error."""
    try:
        action()
    except (SensembleError, OSError) as error:
        st.toast(message(error), icon=":material/error:", duration="long")
        return False
    if done:
        st.toast(literal(done))
    return True


def change(action: Callable[..., object], *arguments: object) -> None:
    """Do what a button asks while the page is being drawn, and then draw it anew."""
    if attempt(partial(action, *arguments)):
        st.rerun()


@contextmanager
def contained() -> Iterator[None]:
    """Show an error in place of one part of a page, and go on with the rest."""
    try:
        yield
    except (SensembleError, OSError) as error:
        st.error(message(error))
    except Exception as error:
        st.exception(error)


def no_runs(page: PageContext) -> None:
    """Say that there are no runs yet, and show a command that makes one."""
    st.info("No run has finished a fold yet. This page will fill as soon as one has.")
    data = shlex.quote(page.data.name)
    if page.data.clips.sensors:
        command = f"sensemble auto --budget 300 --data {data}"
    else:
        command = f"sensemble import oof.csv --name NAME --data {data}"
    st.code(command, language="shell")
