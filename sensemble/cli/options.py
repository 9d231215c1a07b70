"""The options that commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from sensemble.cli.console import TerminalProgress

if TYPE_CHECKING:
    from sensemble.api.workspace import Workspace

WorkspacePath = Annotated[
    Path | None,
    Option(
        "--workspace", help="The workspace folder.", show_default="$SENSEMBLE_WORKSPACE or ./mlruns"
    ),
]
DataName = Annotated[
    str | None, Option("--data", help="The dataset. Not needed where there is only one.")
]
AsJson = Annotated[bool, Option("--json", help="Print one JSON document.")]
Output = Annotated[Path, Option("--output", "-o", help="The CSV file to write.", dir_okay=False)]
Assignments = Annotated[
    list[str] | None,
    Argument(metavar="[KEY=VALUE]...", help="Changes to the recipe, such as optimizer.lr=1e-3."),
]
IdColumn = Annotated[str | None, Option("--id", help="The array or column of ids.")]
LabelColumn = Annotated[str | None, Option("--label", help="The array or column of labels.")]


def open_workspace(path: Path | None) -> "Workspace":
    from sensemble.api.workspace import Workspace

    return Workspace(path, TerminalProgress())


def split_names(text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in text.split(",") if name.strip()]
