"""The runs that the user has ticked, remembered by run id across pages."""

from collections.abc import Sequence

import streamlit as st

from sensemble.core.dataset import Dataset
from sensemble.platform.records import Run


def ticked(data: Dataset, runs: Sequence[Run]) -> list[Run]:
    run_ids = st.session_state.get(_key(data), ())
    return [run for run in runs if run.run_id in run_ids]


def remember(data: Dataset, runs: Sequence[Run]) -> None:
    st.session_state[_key(data)] = {run.run_id for run in runs}


def _key(data: Dataset) -> str:
    return f"ticked/{data.name}"
