"""Choices that are kept in the page's address, so that they survive a reload and can be shared."""

from collections.abc import Sequence

import streamlit as st
from streamlit.delta_generator import DeltaGenerator


def keep(parameter: str, value: str) -> None:
    """Streamlit clears the address on each change of page, so this is called on every draw."""
    if not value:
        st.query_params.pop(parameter, None)
    elif st.query_params.get(parameter) != value:
        st.query_params[parameter] = value


def choice(place: DeltaGenerator, label: str, options: Sequence[str], parameter: str) -> str:
    """A select box, unless there is nothing to choose."""
    if len(options) == 1:
        return options[0]
    wanted = st.session_state.get(parameter, st.query_params.get(parameter))
    st.session_state[parameter] = wanted if wanted in options else options[0]
    chosen = str(place.selectbox(label, options, key=parameter, width=200))
    keep(parameter, chosen)
    return chosen
