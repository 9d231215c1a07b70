"""The blends in the registry, and what can be done with one."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import streamlit as st

from sensemble.dashboard.scene import Scene
from sensemble.dashboard.text import attempt
from sensemble.platform.records import SavedBlend


def show(scene: Scene) -> None:
    ws, data = scene.ws, scene.data
    if not (saved := {record.name: record for record in ws.blends(data)}):
        return
    champion = ws.champion(data)
    st.markdown("**Saved blends**")
    st.dataframe(
        [
            {
                "Blend": name,
                "Estimate": f"{record.estimate:.4f}",
                "95% interval": record.blend.scores.interval_text,
                "Members": len(record.members),
                "Weights": record.blend.method,
                "To ship": "champion" if champion and champion.name == name else "",
                "Open": scene.link(record),
            }
            for name, record in saved.items()
        ],
        hide_index=True,
        column_config={"Open": st.column_config.LinkColumn(display_text="MLflow ↗")},
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.selectbox("Saved blend", list(saved), width=240)
        record, lacks_test = saved[name], bool(saved[name].blend.without_test_predictions)
        st.button(
            "Make champion",
            icon=":material/trophy:",
            disabled=champion is not None and champion.run_id == record.run_id,
            on_click=attempt,
            args=(ws.make_champion, record.run_id, data),
        )
        downloads = st.popover("Download", icon=":material/download:")
        for label, is_test in {"Test predictions": True, "OOF probabilities": False}.items():
            downloads.download_button(
                label,
                partial(_as_csv, scene, record, is_test),
                file_name=f"{record.name}-{'test' if is_test else 'oof'}.csv",
                mime="text/csv",
                disabled=is_test and lacks_test,
                help="Some members have no test predictions." if is_test and lacks_test else None,
                on_click="ignore",
            )


def _as_csv(scene: Scene, record: SavedBlend, is_test: bool) -> bytes:
    """The file that `predict --proba` or `oof` writes."""
    with TemporaryDirectory() as scratch:
        file = Path(scratch) / "predictions.csv"
        if is_test:
            scene.ws.predict(record.run_id, data=scene.data).save(file, proba=True)
        else:
            scene.ws.export_oof(record.run_id, file, scene.data)
        return file.read_bytes()
