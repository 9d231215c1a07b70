"""The score of the ticked runs' blend, and the form that saves it."""

from collections.abc import Sequence

import streamlit as st

from sensemble import Workspace
from sensemble.core.dataset import Dataset
from sensemble.core.errors import counted
from sensemble.dashboard.text import literal
from sensemble.platform.records import Run

_METHODS = {"cv": "By CV score", "uniform": "Equal", "greedy": "Greedy"}


def show(ws: Workspace, data: Dataset, runs: Sequence[Run]) -> None:
    if not runs:
        st.info("Tick runs in the table to see how their blend scores.")
        return
    members = [run.run_id for run in runs]
    method = st.radio("Weights", list(_METHODS), format_func=_METHODS.__getitem__, horizontal=True)
    blend = ws.try_blend(data, members=members, method=method)
    scores = blend.scores

    st.metric(f"Blend of {counted(len(runs), 'run')}", f"{scores.estimate:.4f}")
    notes = [f"95% interval: {scores.interval_text}. OOF score: {scores.oof:.4f}."]
    if scores.rows < len(data):
        notes.append(f"These runs predict only {scores.rows:,} of the {len(data):,} rows.")
    notes.append(f"Not corrected for: {'; '.join(scores.uncorrected)}.")
    if blend.cannot_predict_new_data:
        notes.append(f"Cannot predict new data: {', '.join(blend.cannot_predict_new_data)}.")
    st.caption("  \n".join(map(literal, notes)))
    st.dataframe(
        [{"Member": name, "Weight": f"{share:.3f}"} for name, share in blend.members.items()],
        hide_index=True,
    )

    with st.form("save", border=False):
        name = st.text_input("Name", "blend")
        champion = st.checkbox("Make it the champion", help="The blend to ship")
        if st.form_submit_button("Save blend", type="primary"):
            saved = ws.blend(
                data, name=name.strip(), champion=champion, members=members, method=method
            )
            st.success(f"Saved {literal(saved.name)}, version {saved.version}.")
