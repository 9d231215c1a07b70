"""Progress in a real Jupyter kernel, and silence in a script."""

import subprocess
import sys

WORK = """
with ws.progress.task("<b>first</b>", 2) as advance:
    with ws.progress.task("second", 1):
        advance("half")
with ws.progress.task("third", 1):
    ws.progress.note("a <i>note</i>")
"""


def test_a_script_stays_quiet(tmp_path):
    script = f"import sensemble\nws = sensemble.Workspace({str(tmp_path)!r})\n{WORK}"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert done.stdout + done.stderr == b""


def test_a_notebook_shows_bars_and_notes_without_ipywidgets(notebook):
    notebook("import pickle, sys, sensemble; sys.modules['ipywidgets'] = None")
    notebook("ws = sensemble.Workspace('mlruns')")
    cells = notebook(WORK), notebook(WORK)
    ((_, warning),) = notebook("ws.progress.warn('careful')")
    assert notebook("pickle.loads(pickle.dumps(ws.progress)).note('copied')") == []
    assert notebook(f"ws = sensemble.Workspace('mlruns', sensemble.Progress())\n{WORK}") == []

    assert "SensembleWarning: careful" in warning["text"]
    for cell in cells:  # each cell gets one output for all its bars, and one for the note
        (bars,) = (content for kind, content in cell if kind == "display_data")
        updates = [content for kind, content in cell if kind == "update_display_data"]
        assert len(cell) == len(updates) + 2
        assert "&lt;b&gt;first" in bars["data"]["text/html"]
        assert ("stream", {"name": "stdout", "text": "a <i>note</i>\n"}) in cell
        assert all(update["transient"] == bars["transient"] for update in updates)
        assert all(title in updates[0]["data"]["text/plain"] for title in ("first", "second"))
        assert updates[-1]["data"] == {"text/plain": ""}
