"""The command lines of the two web pages. Both listen on this machine only."""

import socket
import sys
from dataclasses import dataclass
from pathlib import Path

from sensemble.core.errors import SensembleError
from sensemble.platform.folder import Folder, sqlite_uri

HOST = "127.0.0.1"
_PYTHON = [sys.executable, "-P", "-m"]  # -P: a user's own mlflow.py must not shadow the package


@dataclass(frozen=True)
class Server:
    url: str
    command: list[str]
    environment: dict[str, str]


def dashboard(folder: Folder, port: int) -> Server:
    _require_free(port)
    options = {
        "server.address": HOST,
        "server.port": port,
        "server.headless": "true",
        "server.showEmailPrompt": "false",
        "server.fileWatcherType": "none",
        "browser.gatherUsageStats": "false",
        "browser.serverAddress": HOST,
        "client.toolbarMode": "viewer",
        "logger.hideWelcomeMessage": "true",
        "theme.primaryColor": "#2f7ed8",
    }
    app = Path(__file__).parents[1] / "dashboard" / "app.py"
    command = [*_PYTHON, "streamlit", "run", str(app)]
    command += [f"--{key}={value}" for key, value in options.items()]
    command += [f"--server.allowedHosts={host}" for host in (HOST, "localhost")]
    return Server(f"http://{HOST}:{port}", command, {"SENSEMBLE_WORKSPACE": str(folder.root)})


def mlflow_ui(folder: Folder, port: int, experiment: str | None) -> Server:
    _require_free(port)
    options = {
        "backend-store-uri": sqlite_uri(folder.mlflow_db),
        "default-artifact-root": folder.artifacts.as_uri(),
        "host": HOST,
        "port": port,
        "workers": 1,
        "uvicorn-opts": "--log-level warning",
    }
    command = [*_PYTHON, "mlflow", "server", "--no-serve-artifacts"]
    command += [f"--{key}={value}" for key, value in options.items()]
    page = "experiments" if experiment is None else f"experiments/{experiment}/runs"
    url = f"http://{HOST}:{port}/#/{page}?workflowType=machine_learning"
    return Server(url, command, {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"})


def _require_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise SensembleError(f"Port {port} is not free. Choose another with --port.") from error
