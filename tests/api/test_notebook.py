"""Progress in a real Jupyter kernel, and silence in a script."""

import subprocess
import sys

import pytest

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


def test_a_notebook_shows_bars_and_notes_without_ipywidgets(tmp_path, monkeypatch):
    pytest.importorskip("ipykernel")
    from jupyter_client.manager import start_new_kernel

    for name in ("IPYTHONDIR", "JUPYTER_RUNTIME_DIR", "JUPYTER_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path / name))
    manager, client = start_new_kernel(cwd=tmp_path)  # on 127.0.0.1

    def outputs(code):
        messages = []
        reply = client.execute_interactive(code, output_hook=messages.append, timeout=120)
        assert reply["content"]["status"] == "ok", reply["content"]
        kept = (m for m in messages if m["msg_type"] not in ("status", "execute_input"))
        return [(message["msg_type"], message["content"]) for message in kept]

    try:
        outputs("import pickle, sys, sensemble; sys.modules['ipywidgets'] = None")
        outputs("ws = sensemble.Workspace('mlruns')")
        cells = outputs(WORK), outputs(WORK)
        ((_, warning),) = outputs("ws.progress.warn('careful')")
        assert outputs("pickle.loads(pickle.dumps(ws.progress)).note('copied')") == []
        assert outputs(f"ws = sensemble.Workspace('mlruns', sensemble.Progress())\n{WORK}") == []
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)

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
