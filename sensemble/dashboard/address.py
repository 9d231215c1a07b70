"""Choices are kept in the page's URL, so that they survive a reload and can be shared."""

from collections.abc import Sequence

import streamlit as st
from streamlit.delta_generator import DeltaGenerator


def keep(parameter: str, value: str) -> None:
    """Put a value in the URL. Call it on every draw, as changing page clears the URL."""
    if not value:
        st.query_params.pop(parameter, None)
    elif st.query_params.get(parameter) != value:
        st.query_params[parameter] = value


def choice(place: DeltaGenerator, label: str, options: Sequence[str], parameter: str) -> str:
    """Return the option chosen in a select box, which is hidden if there is only one."""
    if len(options) == 1:
        return options[0]
    # A widget's own state does not outlast its page.
    memory = f"chosen/{parameter}"
    wanted = st.session_state.get(memory, st.query_params.get(parameter))
    st.session_state[parameter] = wanted if wanted in options else options[0]

    def remember() -> None:
        st.session_state[memory] = st.session_state[parameter]

    chosen = str(place.selectbox(label, options, key=parameter, on_change=remember, width=200))
    st.session_state[memory] = chosen
    keep(parameter, chosen)
    return chosen
