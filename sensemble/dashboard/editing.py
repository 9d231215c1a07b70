"""These controls promote, rename, annotate and remove a run or a blend.

Each widget's key holds the id of what it acts on, so a second click cannot hit another one.
"""

import streamlit as st

from sensemble import SensembleError
from sensemble.dashboard.page_context import PageContext
from sensemble.dashboard.text import change, literal
from sensemble.platform.tracking.records import Record


def promote(page: PageContext, record: Record) -> None:
    """Draw the button that makes a run or a blend the champion."""
    if page.is_champion(record):
        st.button("Promote", icon=":material/trophy:", disabled=True)
    elif (reason := _asked(page, "Promote", "trophy", record, "Why?", "Make champion")) is not None:
        change(page.ws.promote, record.run_id, page.data, reason=reason or None)


def roll_back(page: PageContext) -> None:
    """Draw the button that returns to the champion before the present one."""
    try:
        earlier = page.ws.rollback(page.data, dry_run=True)
    except SensembleError:
        st.button("Roll back", icon=":material/undo:", disabled=True, help="No earlier champion.")
        return
    action = f"Return to {literal(earlier.name)}"
    if (reason := _asked(page, "Roll back", "undo", earlier, "Why?", action)) is not None:
        change(page.ws.rollback, page.data, reason=reason or None, to=earlier.run_id)


def rename(page: PageContext, record: Record) -> None:
    """Draw the button that gives a run or a blend another name."""
    if (name := _asked(page, "Rename", "edit", record, "New name", "Save name")) is not None:
        change(page.ws.rename, record.run_id, name, page.data)


def remove(page: PageContext, record: Record) -> None:
    """Draw the button that says what a removal would take, and asks before it goes on."""
    key = f"remove {record.run_id}"
    popover = st.popover("Remove", icon=":material/delete:", key=key, on_change="rerun")
    if not popover.open:
        return
    with popover, st.container(width=380):
        try:
            plan = page.ws.rm(record.run_id, page.data, dry_run=True)
        except SensembleError as error:
            st.info(literal(str(error)))
            return
        st.markdown(literal(" ".join([f"This removes {plan}.", *plan.notes])))
        st.caption("It cannot be undone.")
        if st.button("Remove for good", key=f"{key} {plan.notes}", type="primary"):
            change(page.ws.rm, record.run_id, page.data)


def note(page: PageContext, record: Record) -> None:
    """Draw the note, in a box in which it can be changed."""
    with st.form(f"note {record.run_id} {record.note}", border=False):
        text = st.text_area("Note", record.note or "", height=80)
        if st.form_submit_button("Save note"):
            change(page.ws.note, record.run_id, text, page.data)


def tags(page: PageContext, record: Record) -> None:
    """Draw each tag as a button that removes it, and the boxes that add one."""
    with st.form(f"tags {record.run_id} {record.user_tags}", border=False):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            name, value = st.text_input("Tag").strip(), st.text_input("Value").strip()
            is_asked = st.form_submit_button("Set tag")
        if is_asked and not value:
            st.error("Give the tag a value.")
        elif is_asked:
            change(page.ws.tag, record.run_id, {name: value}, page.data)
    with st.container(horizontal=True):
        for name, value in record.user_tags.items():
            words, key = literal(f"{name}={value}"), f"untag {record.run_id} {name}"
            if st.button(words, key, "Remove this tag", icon=":material/close:"):
                change(page.ws.tag, record.run_id, {name: None}, page.data)


def _asked(
    page: PageContext, label: str, icon: str, record: Record, question: str, action: str
) -> str | None:
    """Draw a button that asks one question, and return the answer once it is given."""
    key = f"{label} {record.run_id} {record.name} {page.champion and page.champion.run_id}"
    popover = st.popover(label, icon=f":material/{icon}:", key=key)
    with popover, st.form(f"form {key}", border=False, width=340):
        answer = st.text_input(question).strip()
        return answer if st.form_submit_button(action, type="primary") else None
