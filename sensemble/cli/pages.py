"""The commands that open a web page."""

from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from sensemble.cli.console import say
from sensemble.cli.options import WorkspacePath, open_workspace

if TYPE_CHECKING:
    from sensemble.api.workspace import Workspace
    from sensemble.platform.servers import Server

Port = Annotated[int, Option(min=1, max=65535)]


def dashboard(
    port: Port = 8501,
    mlflow_port: Annotated[
        int | None,
        Option(
            min=1, max=65535, help="For the MLflow UI that runs link to.", show_default="the next"
        ),
    ] = None,
    workspace: WorkspacePath = None,
) -> None:
    """Rank runs, pick ensemble members and launch studies in the browser."""
    from sensemble.platform import servers

    ws, mlflow_port = open_workspace(workspace), mlflow_port or servers.spare_port(port + 1)
    pages = servers.dashboard(ws.folder, port, mlflow_port)
    mlflow = _mlflow(ws, mlflow_port)
    say(f"The dashboard is starting at {pages.url}  (Ctrl-C stops it)", "bold")
    say(f"Its links lead to MLflow at {mlflow.url}", "dim")
    raise Exit(servers.serve(pages, mlflow))


def ui(port: Port = 5000, workspace: WorkspacePath = None) -> None:
    """Open the MLflow UI on this workspace's runs."""
    from sensemble.platform import servers

    mlflow = _mlflow(open_workspace(workspace), port)
    say(f"MLflow is starting at {mlflow.url}  (Ctrl-C stops it)")
    raise Exit(servers.serve(mlflow))


def _mlflow(ws: "Workspace", port: int) -> "Server":
    from sensemble.platform import servers
    from sensemble.platform.store import open_store

    open_store(ws.folder)
    only = ws.experiment().id if len(ws.datasets()) == 1 else None
    return servers.mlflow_ui(ws.folder, port, only)
