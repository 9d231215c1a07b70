"""The script that Streamlit runs."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from sensemble import SensembleError, Workspace
from sensemble.core.dataset import Dataset
from sensemble.core.errors import counted
from sensemble.core.outputs import ALL_SENSORS, LABEL
from sensemble.dashboard import address, heartbeat, picks
from sensemble.dashboard.scene import Scene
from sensemble.dashboard.text import literal
from sensemble.dashboard.views import data, ensemble, errors, leaderboard, scaling, studies

PAGES = {
    "Leaderboard": (leaderboard.show, "leaderboard"),
    "Ensemble": (ensemble.show, "join_inner"),
    "Scaling": (scaling.show, "trending_up"),
    "Studies": (studies.show, "science"),
    "Errors": (errors.show, "troubleshoot"),
    "Data": (data.show, "sensors"),
}


def main() -> None:
    # An emoji, because the browser would fetch a Material page icon from Google.
    st.set_page_config(page_title="Sensemble", page_icon="📡", layout="wide")
    st.html("<style>[data-testid=stMainBlockContainer] { padding: 4.5rem 2.5rem 3rem }</style>")
    pages = [
        st.Page(
            partial(_page, title, show),
            title=title,
            icon=f":material/{icon}:",
            url_path=title.lower(),
            default=title == "Leaderboard",
        )
        for title, (show, icon) in PAGES.items()
    ]
    st.session_state["pages"] = {page.title: page for page in pages}
    st.navigation(pages, position="top").run()


def _page(title: str, show: Callable[[Scene], None]) -> None:
    ws, scene = Workspace(), None
    names = ws.datasets()
    try:
        if names:
            scene = _heading(ws, title)
            picks.keep_in_address(scene)
            show(scene)
        else:
            st.title("Sensemble", anchor=False)
            st.info("This workspace has no data yet. Add your own, or try the demo.")
            st.code("sensemble data add NAME PATH\nsensemble demo", language="shell")
    except (SensembleError, OSError) as error:
        st.error(literal(str(error)))
    if scene is not None or not names:
        _redraw_on_change(ws, names, scene)


def _heading(ws: Workspace, title: str) -> Scene:
    row = st.container(horizontal=True, vertical_alignment="bottom")
    words = row.container(gap=None)
    chosen = address.choice(row, "Dataset", ws.datasets(), "data")
    dataset = _dataset(
        str(ws.folder.root), chosen, (ws.folder.datasets / chosen).stat().st_mtime_ns
    )
    words.subheader(f"{title}: {literal(dataset.title)}", anchor=False)
    words.caption(
        f"{counted(len(dataset), 'clip')}, {len(dataset.classes)} classes, {len(dataset.folds)} "
        f"folds. Scores are {literal(dataset.metric.name)} on {dataset.population}."
    )
    stamp = ws.stamp(dataset)
    others = {its.view for its in ws.outputs(dataset) if its.head == LABEL} - {ALL_SENSORS}
    view = address.choice(row, "Sensors", [ALL_SENSORS, *sorted(others)], "view")
    return Scene(ws, dataset, view, stamp)


@st.cache_resource(max_entries=4, show_spinner=False)
def _dataset(workspace: str, name: str, added: int) -> Dataset:
    return Workspace(workspace).data(name)


@st.fragment
def _redraw_on_change(ws: Workspace, names: list[str], scene: Scene | None) -> None:
    """It comes last, so that a page is whole before it is drawn again."""
    try:
        has_changed = ws.datasets() != names or (scene and ws.stamp(scene.data) != scene.stamp)
    except SensembleError:
        has_changed = True
    if has_changed:
        st.rerun()
    heartbeat.beat("page")


main()
