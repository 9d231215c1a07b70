"""This module starts the dashboard and MLflow's UI, which both listen on 127.0.0.1 only."""

import os
import signal
import socket
import subprocess
import sys
from dataclasses import dataclass, field

from sensemble.core.errors import SensembleError, option
from sensemble.platform.execution.guard import start_guard
from sensemble.platform.execution.processes import stop_with_children, with_ids
from sensemble.platform.storage.addresses import Addresses
from sensemble.platform.storage.folder import Folder
from sensemble.platform.storage.store import Store

HOST = "127.0.0.1"
_PYTHON = [sys.executable, "-P", "-m"]  # -P: a user's own mlflow.py must not shadow the package


@dataclass(frozen=True)
class Server:
    """Holds the command that starts a web server, and the address at which it will answer."""

    url: str
    command: list[str]
    environment: dict[str, str] = field(repr=False)


def dashboard(folder: Folder, addresses: Addresses, port: int, mlflow_address: str) -> Server:
    """Describe the dashboard's server, which links to MLflow's UI at `mlflow_address`."""
    _require_free(port)
    options = {
        "server.address": HOST,
        "server.port": port,
        "server.headless": "true",
        "server.showEmailPrompt": "false",
        "server.fileWatcherType": "none",
        # Collecting takes a second, after which a refresh would undo a click on another page.
        "runner.postScriptGC": "false",
        "browser.gatherUsageStats": "false",
        "browser.serverAddress": HOST,
        "global.disableWidgetStateDuplicationWarning": "true",  # `Choices` sets every widget
        "client.toolbarMode": "viewer",
        "logger.hideWelcomeMessage": "true",
        "theme.light.primaryColor": "#2f7ed8",
        "theme.dark.primaryColor": "#4a94e8",
    }
    command = [*_PYTHON, "sensemble.dashboard"]
    command += [f"--{key}={value}" for key, value in options.items()]
    command += [f"--server.allowedHosts={host}" for host in (HOST, "localhost")]
    environment = {
        **addresses.environment(),
        "SENSEMBLE_WORKSPACE": str(folder.root),
        "SENSEMBLE_MLFLOW_UI": mlflow_address,
    }
    return Server(f"http://{HOST}:{port}", command, environment)


def mlflow_ui(store: Store, port: int) -> Server:
    """Describe a server for MLflow's UI on this store."""
    _require_free(port)
    store.open_client()  # or else the server would migrate the database, without a backup
    options = {
        "default-artifact-root": store.folder.artifacts.as_uri(),
        "host": HOST,
        "port": port,
        "workers": 1,
        "uvicorn-opts": "--log-level warning",
    }
    command = [*_PYTHON, "mlflow", "server", "--no-serve-artifacts"]
    command += [f"--{key}={value}" for key, value in options.items()]
    environment = {
        **store.addresses.environment(),
        "MLFLOW_BACKEND_STORE_URI": store.uri,  # other users can read a command line
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "PYTHONWARNINGS": "ignore",
    }
    return Server(f"http://{HOST}:{port}", command, environment)


def serve(*servers: Server) -> int:
    """Run the servers until the first one exits or Ctrl-C is pressed, and return its status.

    They end with this process, however it ends. The background tasks that they launched go on.
    """
    if hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    processes = [
        subprocess.Popen(server.command, env=os.environ | server.environment) for server in servers
    ]
    try:
        start_guard()
        return processes[0].wait()
    except KeyboardInterrupt:
        return 0
    finally:
        stop_with_children(with_ids(server.pid for server in processes if server.poll() is None))


def spare_port(wanted: int) -> int:
    """Return a free port: `wanted` if possible, since browsers keep a page's settings by port."""
    try:
        probe = socket.create_server((HOST, wanted))
    except (OSError, OverflowError):
        probe = socket.create_server((HOST, 0))
    with probe:
        return probe.getsockname()[1]


def _require_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise SensembleError(
            f"Port {port} is not free. Choose another with {option('port')}."
        ) from error
