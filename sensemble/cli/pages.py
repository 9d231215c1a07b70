"""The commands that open a web page."""

import os
from typing import TYPE_CHECKING, Annotated

from typer import Option

from sensemble.cli.console import say
from sensemble.cli.options import WorkspacePath, open_workspace

if TYPE_CHECKING:
    from sensemble.platform.servers import Server

Port = Annotated[int, Option(min=1, max=65535)]


def dashboard(port: Port = 8501, workspace: WorkspacePath = None) -> None:
    """Open the leaderboard, and pick ensemble members in the browser."""
    from sensemble.platform import servers
    from sensemble.platform.folder import Folder

    _become("The dashboard", servers.dashboard(Folder(workspace), port))


def ui(port: Port = 5000, workspace: WorkspacePath = None) -> None:
    """Open the MLflow UI on this workspace's runs."""
    from sensemble.platform import servers
    from sensemble.platform.store import open_store

    ws = open_workspace(workspace)
    open_store(ws.folder)
    only = ws.experiment().id if len(ws.datasets()) == 1 else None
    _become("MLflow", servers.mlflow_ui(ws.folder, port, only))


def _become(title: str, server: "Server") -> None:
    """Replace this process, so that Ctrl-C and kill reach the server itself."""
    say(f"{title} is starting at {server.url}  (Ctrl-C stops it)")
    os.execve(server.command[0], server.command, {**os.environ, **server.environment})
