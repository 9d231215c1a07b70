"""The page's URL mirrors the user's choices, so that they survive a reload and can be shared.

The open dataset's choices go by their names, as in `?data=walks&view=imu`. Another dataset's go by
`DATASET/NAME`.
"""

from urllib.parse import quote, unquote, urlencode

import streamlit as st

DATASET = "data"
# `st.query_params` would add a step to the browser's history for each change, and trap Back.
_SCRIPT = """export default function ({ data }) {
  history.replaceState(history.state, "", `${location.pathname}?${data.query}`);
}"""


def choices() -> dict[tuple[str, str], list[str]]:
    """Return this tab's choices by dataset and name. They are read from the URL only once."""
    return st.session_state.setdefault("choices", {})


def read(datasets: list[str]) -> None:
    """Take over the URL's choices, when a tab opens or reloads."""
    if choices():
        return
    asked = st.query_params.get(DATASET, datasets[0])
    choices()["", DATASET] = [asked]
    for parameter in st.query_params.keys() - {DATASET}:
        dataset, _, name = parameter.rpartition("/")
        choices()[dataset or asked, unquote(name)] = st.query_params.get_all(parameter)


def write(moment: str) -> None:
    """Put the choices in the URL. It is written anew for each `moment`, such as another page."""
    (opened,) = choices()["", DATASET]
    parameters = {
        ("" if dataset in ("", opened) else f"{dataset}/") + quote(name, safe=" "): values
        for (dataset, name), values in choices().items()
    }
    component = st.components.v2.component("address", js=_SCRIPT)
    with st.container(key=f"unseen address {moment}"):
        component(key=moment, data={"query": urlencode(parameters, doseq=True, safe="/")})
