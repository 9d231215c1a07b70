import json
import socket
from urllib.request import urlopen

import pytest

from sensemble import SensembleError
from sensemble.platform.execution import web_servers
from tests.helpers import serving


def assert_only_on_localhost(url):
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.2", int(url.rpartition(":")[2])), timeout=5)


def test_the_mlflow_ui_shows_this_workspace(trained):
    run = trained.find("a")
    with serving("ui", trained.folder.root, "health") as url:
        reply = json.load(urlopen(f"{url}/api/2.0/mlflow/runs/get?run_id={run.run_id}"))
        recipe = urlopen(f"{url}/get-artifact?run_id={run.run_id}&path=recipe.yaml").read()
        assert_only_on_localhost(url)
    assert reply["run"]["info"]["run_name"] == "a"
    assert b"test_resnet" in recipe


def test_the_dashboard_starts(trained):
    with serving("dashboard", trained.folder.root, "_stcore/health") as url:
        assert b"<html" in urlopen(url).read()
        assert_only_on_localhost(url)


def test_a_busy_port_is_explained(ws):
    with (
        socket.create_server(("127.0.0.1", 0)) as busy,
        pytest.raises(SensembleError, match="not free"),
    ):
        web_servers.dashboard(ws.folder, ws.addresses, busy.getsockname()[1], "")
