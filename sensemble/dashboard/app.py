"""The script that Streamlit runs."""

import streamlit as st

from sensemble import SensembleError, Workspace
from sensemble.dashboard import leaderboard_page, scaling_page
from sensemble.dashboard.text import literal


def main() -> None:
    # An emoji, because the browser would fetch a Material page icon from Google.
    st.set_page_config(page_title="Sensemble", page_icon="📡", layout="wide")
    ws = Workspace()
    if not (names := ws.datasets()):
        st.title("Sensemble")
        st.info("This workspace has no data yet. Add your own, or try the demo.")
        st.code("sensemble data add NAME PATH\nsensemble demo", language="shell")
        return

    def leaderboard() -> None:
        leaderboard_page.show(ws, data)

    def scaling() -> None:
        scaling_page.show(ws, data)

    page = st.navigation(
        [
            st.Page(leaderboard, title="Leaderboard", icon=":material/leaderboard:", default=True),
            st.Page(scaling, title="Scaling", icon=":material/trending_up:"),
        ],
        position="top",
    )
    heading, chooser = st.columns([3, 1], vertical_alignment="bottom")
    data = ws.data(chooser.selectbox("Dataset", names, key="dataset", label_visibility="collapsed"))
    heading.subheader(f"{page.title}: {literal(data.title)}", anchor=False)
    st.caption(
        f"{len(data):,} clips, {len(data.classes)} classes, {len(data.folds)} folds. "
        f"Scores are {literal(data.metric.name)} on {data.population}."
    )
    page.run()


try:
    main()
except SensembleError as error:
    st.error(literal(str(error)))
