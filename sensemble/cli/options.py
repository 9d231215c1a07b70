"""The options that commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from sensemble.cli.console import TerminalProgress

if TYPE_CHECKING:
    from sensemble.workflows.quotas import Quota
    from sensemble.workspace import Workspace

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
Output = Annotated[
    Path,
    Option(
        "--output",
        "-o",
        help="The file to write: CSV, or by its name .parquet or .npz.",
        dir_okay=False,
    ),
]
Force = Annotated[bool, Option("--force", help="Replace a file that this command did not write.")]
Units = Annotated[
    list[str] | None,
    Option(
        help="The unit of a sensor in the clips to predict, such as gyro=rad/s.",
        metavar="SENSOR=UNIT",
    ),
]
Insist = Annotated[
    bool, Option("--insist", help="Take clips that are unlike the training data all the same.")
]
Assignments = Annotated[
    list[str] | None,
    Argument(metavar="[KEY=VALUE]...", help="Changes to the recipe, such as optimizer.lr=1e-3."),
]
Workers = Annotated[
    int | None,
    Option(help="How many fits run at once.", show_default="as many as there is room for"),
]
Cluster = Annotated[
    str | None, Option(help="Run the fits on this Dask scheduler.", metavar="tcp://HOST:PORT")
]
TrustPlugins = Annotated[
    bool,
    Option("--trust-plugins", help="Let plug-ins that came from elsewhere run here, from now on."),
]
IdColumn = Annotated[str | None, Option("--id", help="The array or column of ids.")]
LabelColumn = Annotated[str | None, Option("--label", help="The array or column of labels.")]
View = Annotated[str, Option(help="Names the sensors that the model was given, such as imu.")]
Head = Annotated[str, Option(help="What is predicted: label, class_group, or another column.")]


def _limit(help: str, metavar: str) -> Any:
    return Option(help=help, metavar=metavar, rich_help_panel="Which runs")


Members = Annotated[str | None, _limit("These runs, which may be pruned or partial.", "A,B")]
Top = Annotated[int | None, _limit("The best K.", "K")]
PerFamily = Annotated[int | None, _limit("The best K of each model family.", "K")]
MinScore = Annotated[float | None, _limit("Those whose CV is at least this good.", "SCORE")]
Match = Annotated[str | None, _limit("Those whose name fits, such as 'radar-*'.", "PATTERN")]
Where = Annotated[list[str] | None, _limit("Those with, say, 'optimizer.lr<0.01'.", "CONDITION")]
Study = Annotated[str | None, _limit("The trials of this study.", "NAME")]

MaxMs = Annotated[
    float | None, Option(help="The most milliseconds that all the models may take for a clip.")
]
MaxMb = Annotated[float | None, Option(help="The most megabytes of weights, of all the models.")]

QUOTA_HELP = "Decode so that no class occurs more often than this in a bucket."
By = Annotated[str | None, Option(help="The columns that make a quota's buckets.", metavar="A,B")]
ByHead = Annotated[str | None, Option(help="Columns to take from predicted heads.", metavar="A,B")]
Online = Annotated[bool, Option("--online", help="Decode each sample as it arrives.")]


def open_workspace(path: Path | None) -> "Workspace":
    from sensemble.workspace import Workspace

    ws = Workspace(path, TerminalProgress())
    if (addresses := ws.addresses).runs or addresses.studies:
        ws.progress.note(addresses.described(ws.folder))
    return ws


def pick(
    members: str | None,
    top: int | None,
    per_family: int | None,
    min_score: float | None,
    match: str | None,
    where: list[str] | None,
    study: str | None,
    view: str,
) -> dict[str, Any]:
    return {
        "members": None if members is None else _split(members),
        "top": top,
        "per_family": per_family,
        "min_score": min_score,
        "match": match,
        "where": where or (),
        "study": study,
        "view": view,
    }


def quota(limit: int, by: str | None, by_head: str | None, online: bool) -> "Quota":
    from sensemble.workflows.quotas import Quota

    return Quota(limit, _split(by or ""), _split(by_head or ""), online)


def _split(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]
