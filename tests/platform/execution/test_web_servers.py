import json
import signal
import socket
import subprocess
import sys
from urllib.request import urlopen

import psutil
import pytest

from sensemble import SensembleError
from sensemble.platform.execution import web_servers
from sensemble.platform.execution.processes import INDEPENDENT, is_alive, is_dependant
from tests.helpers import serving, wait_until

# It is deaf to SIGTERM, and starts a process of its own and a background task.
SERVER = f"""
import signal, subprocess, sys, time
signal.signal(signal.SIGTERM, signal.SIG_IGN if sys.argv[1] == "SIGKILL" else signal.SIG_DFL)
sleep = [sys.executable, "-c", "import time; time.sleep(300)"]
task = subprocess.Popen([*sleep, "{INDEPENDENT}"], start_new_session=True)
print(subprocess.Popen(sleep).pid, task.pid, flush=True)
time.sleep(300)
"""
COMMAND = """
import sys
from sensemble.platform.execution.web_servers import Server, serve
serve(Server("", [sys.executable, "-c", *sys.argv[1:]], {}))
"""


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


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGKILL"])
def test_servers_end_with_their_command_and_background_tasks_go_on(name, request):
    words = [sys.executable, "-c", COMMAND, SERVER, name]
    with subprocess.Popen(words, stdout=subprocess.PIPE) as command:
        request.addfinalizer(command.kill)
        helper, task = (psutil.Process(int(pid)) for pid in command.stdout.readline().split())
        request.addfinalizer(task.kill)
        children = psutil.Process(command.pid).children
        # Wait for the server and the guard, and for all to have their own arguments.
        wait_until(lambda: sorted(map(is_dependant, children())) == [False, True])
        wait_until(lambda: is_dependant(helper) and INDEPENDENT in task.cmdline())
        ours = [*children(), helper]
        command.send_signal(getattr(signal, name))
    wait_until(lambda: not any(map(is_alive, ours)), seconds=60)
    assert is_alive(task)


def test_a_busy_port_is_explained(ws):
    with (
        socket.create_server(("127.0.0.1", 0)) as busy,
        pytest.raises(SensembleError, match="not free"),
    ):
        web_servers.dashboard(ws.folder, ws.addresses, busy.getsockname()[1], "")
