"""These commands serve the dashboard and the MLflow UI."""

from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from sensemble.cli.console import say
from sensemble.cli.options import WorkspacePath, open_workspace

if TYPE_CHECKING:
    from sensemble.workspace import Workspace

Port = Annotated[int, Option(min=1, max=65535, help="The port to listen on, at 127.0.0.1.")]


def dashboard(
    port: Port = 8501,
    mlflow_port: Annotated[
        int | None,
        Option(
            min=1,
            max=65535,
            help="The port of the MLflow UI that the dashboard links to.",
            show_default="--port + 1, if free",
        ),
    ] = None,
    workspace: WorkspacePath = None,
) -> None:
    """Rank runs, pick ensemble members and launch studies in the browser."""
    from sensemble.platform.execution import web_servers

    ws = open_workspace(workspace)
    address, mlflow = ws.addresses.server_page, []
    if address is None:
        mlflow = [
            web_servers.mlflow_ui(ws.store(), mlflow_port or web_servers.spare_port(port + 1))
        ]
        address = mlflow[0].url
    pages = web_servers.dashboard(ws.folder, ws.addresses, port, address)
    say(f"The dashboard is starting at {pages.url}  (Ctrl-C stops it)", "bold")
    say(f"Its links lead to MLflow at {_front_page(ws, address)}", "dim")
    raise Exit(web_servers.serve(pages, *mlflow))


def ui(port: Port = 5000, workspace: WorkspacePath = None) -> None:
    """Open the MLflow UI on this workspace's runs."""
    from sensemble.platform.execution import web_servers

    ws = open_workspace(workspace)
    if address := ws.addresses.server_page:
        say(f"The tracking server has its own: {_front_page(ws, address)}")
        return
    mlflow = web_servers.mlflow_ui(ws.store(), port)
    say(f"MLflow is starting at {_front_page(ws, mlflow.url)}  (Ctrl-C stops it)")
    raise Exit(web_servers.serve(mlflow))


def _front_page(ws: "Workspace", address: str) -> str:
    page = f"experiments/{ws.experiment().id}/runs" if len(ws.datasets()) == 1 else "experiments"
    return f"{address}/#/{page}?workflowType=machine_learning"
