"""The leaderboard, where members are ticked."""

from collections.abc import Sequence

import pandas as pd
import streamlit as st

from sensemble import Workspace
from sensemble.core.dataset import Dataset
from sensemble.core.hashing import fingerprint
from sensemble.dashboard import blend_panel, picks
from sensemble.platform.records import Run


def show(ws: Workspace, data: Dataset) -> None:
    runs = ws.leaderboard(data)
    if not runs:
        st.info("No run has finished a fold yet.")
        st.code(f"sensemble train radar-cnn --data '{data.name}'", language="shell")
        return
    table, panel = st.columns([2, 1], gap="large")
    with table:
        _runs_table(data, runs, _tied(ws, data, runs))
    with panel:
        blend_panel.show(ws, data, picks.ticked(data, runs))
    with table:  # after the panel, so that a blend saved just now is in it
        _blends_table(ws, data)


def _tied(ws: Workspace, data: Dataset, runs: Sequence[Run]) -> list[str]:
    @st.cache_data(max_entries=8, show_spinner=False)
    def run_ids(state: list[tuple[str, int]]) -> list[str]:
        return [run.run_id for run in ws.analysis(data).tied_with_best(runs)]

    return run_ids([(run.run_id, len(run.fold_scores)) for run in runs])


def _runs_table(data: Dataset, runs: Sequence[Run], tied: Sequence[str]) -> None:
    frame = pd.DataFrame(
        {
            "Run": run.name,
            "CV": run.cv,
            "Tied": "≈" if run.run_id in tied else "",
            "Spread": f"± {run.cv_std:.4f}" if len(run.fold_scores) > 1 else "",
            "Folds": f"{len(run.fold_scores)}/{len(data.folds)}",
            "Status": _status(run),
            "Model": run.family,
            "Minutes": run.seconds / 60,
        }
        for run in runs
    )
    # Streamlit keeps ticks by row number, so a new order of the runs needs a new table.
    key = f"runs/{fingerprint([run.run_id for run in runs])}"

    def remember() -> None:
        picks.remember(data, [runs[row] for row in st.session_state[key].selection.rows])

    st.dataframe(
        frame,
        key=key,
        hide_index=True,
        on_select=remember,
        selection_mode="multi-row",
        selection_default={
            "selection": {"rows": [runs.index(run) for run in picks.ticked(data, runs)]}
        },
        column_config={
            "CV": st.column_config.NumberColumn(format="%.4f", help="The mean of the fold scores"),
            "Tied": st.column_config.TextColumn(help="Cannot be told from the best run"),
            "Spread": st.column_config.TextColumn(help="Their standard deviation"),
            "Minutes": st.column_config.NumberColumn(format="%.1f", help="Training time"),
        },
    )
    if any(run.status != "complete" for run in runs):
        st.caption("A run that lacks folds is ranked on the folds that it has.")


def _status(run: Run) -> str:
    caveats = {
        "stopped on validation": run.stopped_on_validation,
        "refit, with its CV twin's score": run.cv_twin is not None,
        "unverified": not run.verified,
    }
    return ", ".join([run.status, *(text for text, applies in caveats.items() if applies)])


def _blends_table(ws: Workspace, data: Dataset) -> None:
    if not (saved := ws.blends(data)):
        return
    champion, rows = ws.champion(data), []
    for record in saved:
        blend = record.blend
        rows.append(
            {
                "Blend": record.name,
                "Estimate": f"{blend.scores.estimate:.4f}",
                "95% interval": blend.scores.interval_text,
                "Members": len(blend.members),
                "Champion": champion is not None and champion.run_id == record.run_id,
            }
        )
    st.markdown("**Saved blends**")
    st.dataframe(rows, hide_index=True)
