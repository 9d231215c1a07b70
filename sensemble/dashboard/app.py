"""Streamlit runs this script, which draws the navigation, the heading and the current page.

To add a page:

1. Create a module in `views/` with a function `show(page: PageContext) -> None`, and draw with
   Streamlit. `page` has the workspace, the chosen dataset and its ranked runs.
2. Draw its widgets through `page.choices`, so that they survive a reload.
3. Import the module here, and add a line to `PAGES`.

The page gets its heading, dataset picker, refreshing and error messages from `_page` below.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from sensemble import Workspace
from sensemble.core.errors import counted
from sensemble.dashboard import address, heartbeat
from sensemble.dashboard.choices import Choices
from sensemble.dashboard.page_context import PageContext
from sensemble.dashboard.text import contained, literal
from sensemble.dashboard.views import (
    data,
    ensemble,
    errors,
    leaderboard,
    registry,
    scaling,
    studies,
)
from sensemble.data.dataset import Dataset
from sensemble.scoring.outputs import ALL_SENSORS, LABEL

# Each title maps to its page's `show` function and Material icon, in the menu's order.
# Streamlit would draw a docstring here on every page.
PAGES = {
    "Leaderboard": (leaderboard.show, "leaderboard"),
    "Ensemble": (ensemble.show, "join_inner"),
    "Registry": (registry.show, "inventory_2"),
    "Scaling": (scaling.show, "trending_up"),
    "Studies": (studies.show, "science"),
    "Errors": (errors.show, "troubleshoot"),
    "Data": (data.show, "sensors"),
}
_STYLE = """<style>
[data-testid=stMainBlockContainer] { padding: 4.5rem 2.5rem 3rem }
[data-testid=stLayoutWrapper]:has(> div > .st-key-heartbeat:only-child, > [class*=st-key-unseen]) {
  position: absolute;
}
</style>"""


def main() -> None:
    """Set up the navigation and draw the current page."""
    # An emoji, because the browser would fetch a Material page icon from Google.
    st.set_page_config(page_title="Sensemble", page_icon="📡", layout="wide")
    st.html(_STYLE)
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


def _page(title: str, show: Callable[[PageContext], None]) -> None:
    with contained():
        ws = Workspace()
        if not ws.datasets():
            st.title("Sensemble", anchor=False)
            st.info("This workspace has no data yet. Add your own, or try the demo.")
            st.code("sensemble data add NAME PATH\nsensemble demo", language="shell")
            heartbeat.watch(lambda: not ws.datasets())
            return
        page = _heading(ws, title)
        address.write(f"before {title}")  # as the page may take a while
        if show is not studies.show:  # that page starts its own heartbeat
            heartbeat.watch(page.is_current)
        with contained():
            show(page)
        address.write(f"after {title}")


def _heading(ws: Workspace, title: str) -> PageContext:
    row = st.container(horizontal=True, vertical_alignment="bottom")
    words = row.container(gap=None)
    names = ws.datasets()
    address.read(names)
    if (wanted := Choices().get(address.DATASET)) not in names:
        st.toast(f"This workspace has no dataset {literal(wanted)}.", duration="long")
    with row:
        chosen = Choices().hold(address.DATASET, "Dataset", names, widget=_unless_alone, width=200)
    dataset = _dataset(
        str(ws.folder.root), chosen, (ws.folder.datasets / chosen).stat().st_mtime_ns
    )
    words.subheader(f"{title}: {literal(dataset.title)}", anchor=False)
    words.caption(
        f"{counted(len(dataset), 'clip')}, {len(dataset.classes)} classes, {len(dataset.folds)} "
        f"folds. Scores are {literal(dataset.metric.name)} on {dataset.population}."
        + ("" if dataset.metric.higher_is_better else " **Lower is better.**")
    )
    stamp = ws.stamp(dataset)
    others = {output.view for output in ws.outputs(dataset) if output.head == LABEL} - {ALL_SENSORS}
    views = [ALL_SENSORS, *sorted(others)]
    with row:
        view = Choices(chosen).select("view", "Sensors", views, widget=_unless_alone, width=200)
    return PageContext(ws, dataset, view, stamp, names)


def _unless_alone(label: str, options: list[str], **style: Any) -> None:
    if len(options) > 1:
        st.selectbox(label, options, **style)


@st.cache_resource(max_entries=4, show_spinner=False)
def _dataset(workspace: str, name: str, added: int) -> Dataset:
    return Workspace(workspace).data(name)


if __name__ == "__main__":
    main()
