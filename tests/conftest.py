import json
import os
import shutil
import sys
from dataclasses import dataclass

import pytest
from hypothesis import settings

import sensemble
from sensemble.cli import main
from tests.helpers import QUICK, SMALL
from tests.services import Team

# As on any one-core machine, `train` and `ablate` then fit in this process, and `search` and
# `auto` start one worker process.
os.environ["OMP_NUM_THREADS"] = "1"
# The tests talk to nothing beyond this machine.
os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["HF_HOME"] = os.devnull  # no cached weights either
for name in ("SENSEMBLE_WORKSPACE", "MLFLOW_TRACKING_URI", "SENSEMBLE_STUDIES_URI"):
    os.environ.pop(name, None)

settings.register_profile("quick", max_examples=25, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


def pytest_ignore_collect(collection_path, config):
    """`pytest -m gpu` needs only the trainer's dependencies, so it imports no other test."""
    if config.getoption("markexpr") == "gpu" and collection_path.is_file():
        return collection_path.name != "test_on_gpu.py"
    return None


@pytest.fixture(scope="session")
def new_workspace(tmp_path_factory):
    """Makes workspaces from one empty store, since creating a store takes seconds."""
    template = sensemble.Workspace(tmp_path_factory.mktemp("template")).store().folder

    def make():
        ws = sensemble.Workspace(tmp_path_factory.mktemp("workspace"))
        shutil.copy(template.mlflow_db, ws.folder.mlflow_db)
        return ws

    return make


@pytest.fixture
def ws(new_workspace):
    return new_workspace()


@pytest.fixture
def data(ws):
    """Adds a small simulated dataset with three folds to `ws`."""
    return ws.add_data("sim", SMALL.source(), folds=3)


@pytest.fixture(scope="session")
def trained(new_workspace):
    """This shared workspace has the complete runs a, b and c and the partial `scout`: read only."""
    ws = new_workspace()
    ws.add_data("sim", SMALL.source(), folds=3)
    for seed, name in enumerate("abc"):
        ws.train(QUICK, name=name, seed=seed, epochs=3)
    ws.train(QUICK, name="scout", seed=9, folds=[0])
    return ws


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    servers = Team(tmp_path_factory.mktemp("team"))
    try:
        servers.start()
        yield servers
    finally:
        servers.stop()


@pytest.fixture
def notebook(tmp_path, monkeypatch):
    """Runs a cell in a real Jupyter kernel, and gives each output's kind and content."""
    pytest.importorskip("ipykernel")
    from jupyter_client.manager import start_new_kernel

    for name in ("IPYTHONDIR", "JUPYTER_RUNTIME_DIR", "JUPYTER_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path / name))
    manager, client = start_new_kernel(cwd=tmp_path)

    def outputs(code):
        messages = []
        reply = client.execute_interactive(code, output_hook=messages.append, timeout=120)
        assert reply["content"]["status"] == "ok", reply["content"]
        kept = (m for m in messages if m["msg_type"] not in ("status", "execute_input"))
        return [(message["msg_type"], message["content"]) for message in kept]

    yield outputs
    client.stop_channels()
    manager.shutdown_kernel(now=True)


@dataclass
class Result:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path, ws):
    """Runs `sensemble ...` in this process, in a scratch folder, on the workspace `ws`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SENSEMBLE_WORKSPACE", str(ws.folder.root))

    def run(line, code=0):
        monkeypatch.setattr(sys, "argv", ["sensemble", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        result = Result(stop.value.code, *capsys.readouterr())
        assert result.code == code, result.err
        return json.loads(result.out) if "--json" in line else result

    return run
