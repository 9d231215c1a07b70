"""These controls promote, rename, annotate and remove a run or a blend.

Each acts on what was shown when it was drawn, and its key holds that id. So neither a second click
nor a change from elsewhere can turn it on another.
"""

from collections.abc import Callable
from functools import partial

import streamlit as st

from sensemble import SensembleError
from sensemble.dashboard.page_context import PageContext
from sensemble.dashboard.text import attempt, literal, message
from sensemble.platform.tracking.records import Record, Run


def promote(page: PageContext, record: Record) -> None:
    """Draw the button that makes a run or a blend the champion."""
    is_incomplete = isinstance(record, Run) and record.status != "complete"
    if is_incomplete or page.is_champion(record):
        why_not = "Only a complete run can be promoted." if is_incomplete else None
        st.button("Promote", icon=":material/trophy:", disabled=True, help=why_not)
        return

    def act(reason: str) -> None:
        page.ws.promote(record.run_id, page.data, reason=reason or None)

    done = f"Promoted {record.name}."
    _ask(page, "Promote", "trophy", record, "Why?", "Make champion", act, done)


def roll_back(page: PageContext) -> None:
    """Draw the button that returns to the champion before the present one."""
    try:
        earlier = page.ws.rollback(page.data, dry_run=True)
    except SensembleError:
        st.button("Roll back", icon=":material/undo:", disabled=True, help="No earlier champion.")
        return

    def act(reason: str) -> None:
        page.ws.rollback(page.data, reason=reason or None, to=earlier.run_id)

    action, done = f"Return to {literal(earlier.name)}", f"Rolled back to {earlier.name}."
    _ask(page, "Roll back", "undo", earlier, "Why?", action, act, done)


def rename(page: PageContext, record: Record) -> None:
    """Draw the button that gives a run or a blend another name."""
    act = partial(page.ws.rename, record.run_id, data=page.data)
    _ask(page, "Rename", "edit", record, "New name", "Save name", act, f"Renamed {record.name}.")


def remove(page: PageContext, record: Record) -> None:
    """Draw the button that says what a removal would take, and asks before it goes on."""
    key, act = f"remove {record.run_id}", partial(page.ws.rm, record.run_id, page.data)
    popover = st.popover("Remove", icon=":material/delete:", key=key, on_change="rerun")
    if not popover.open:
        return
    with popover, st.container(width=380):
        try:
            plan = act(dry_run=True)
        except SensembleError as error:
            st.info(message(error))
            return
        st.markdown(literal(" ".join([f"This removes {plan}.", *plan.notes])))
        st.caption("It cannot be undone.")
        if st.button("Remove for good", key=f"{key} {plan.notes}", type="primary"):
            attempt(act, f"Removed {plan}.")
            st.rerun()


def note(page: PageContext, record: Record) -> None:
    """Draw the note in a box. A change from elsewhere is shown beside it, and spares a draft."""
    key, stored, state = f"note {record.run_id}", record.note or "", st.session_state
    if key not in state:
        state[f"{key} as opened"] = stored

    def save() -> None:
        if attempt(partial(page.ws.note, record.run_id, state[key], page.data), "Saved the note."):
            state[f"{key} as opened"] = state[key].strip()

    with st.form(f"form {key}", border=False):
        st.text_area("Note", state[f"{key} as opened"], key=key, height=80)
        if stored != state[f"{key} as opened"]:
            st.warning(literal(f"The note has meanwhile been changed to: {stored or 'nothing'}"))
        st.form_submit_button("Save note", on_click=save)


def tags(page: PageContext, record: Record) -> None:
    """Draw the boxes that set a tag, and each tag as a button that removes it."""
    key = f"tag {record.run_id} {record.user_tags}"

    def set_typed() -> None:
        name, value = (st.session_state[f"{key} {box}"].strip() for box in ("Tag", "Value"))
        if not value:
            raise SensembleError("Give the tag a value.")
        page.ws.tag(record.run_id, {name: value}, page.data)

    with st.form(key, border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        for box in ("Tag", "Value"):
            st.text_input(box, key=f"{key} {box}")
        st.form_submit_button("Set tag", on_click=_callback(set_typed))
    with st.container(horizontal=True):
        for name, value in record.user_tags.items():
            st.button(
                literal(f"{name}={value}"),
                key=f"untag {record.run_id} {name}",
                help="Remove this tag",
                icon=":material/close:",
                on_click=_callback(partial(page.ws.tag, record.run_id, {name: None}, page.data)),
            )


def _ask(
    page: PageContext,
    label: str,
    icon: str,
    record: Record,
    question: str,
    action: str,
    act: Callable[[str], object],
    done: str,
) -> None:
    """Draw a button that asks one question, and then acts on the answer."""
    key = f"{label} {record.run_id} {record.name} {page.champion and page.champion.run_id}"
    popover = st.popover(label, icon=f":material/{icon}:", key=key)
    with popover, st.form(f"form {key}", border=False, width=340):
        st.text_input(question, key=f"answer {key}")
        submit = _callback(lambda: act(st.session_state[f"answer {key}"].strip()), done)
        st.form_submit_button(action, type="primary", on_click=submit)


def _callback(action: Callable[[], object], done: str = "") -> Callable[[], None]:
    def call() -> None:
        attempt(action, done)

    return call
