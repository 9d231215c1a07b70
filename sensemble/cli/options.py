"""Several commands share these options."""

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
    str | None, Option("--data", help="The dataset. Optional if the workspace has only one.")
]
AsJson = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Output = Annotated[
    Path,
    Option(
        "--output",
        "-o",
        help="The file to write. It is CSV unless its name ends in .parquet or .npz.",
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
    bool, Option("--insist", help="Accept clips even if they look unlike the training data.")
]
Assignments = Annotated[
    list[str] | None,
    Argument(metavar="[KEY=VALUE]...", help="Changes to the recipe, such as optimizer.lr=1e-3."),
]
Workers = Annotated[
    int | None,
    Option(help="How many models to train at once.", show_default="as many as the hardware fits"),
]
Cluster = Annotated[
    str | None, Option(help="Train on this Dask scheduler.", metavar="tcp://HOST:PORT")
]
TrustPlugins = Annotated[
    bool,
    Option("--trust-plugins", help="Let plug-in code from another workspace run, from now on."),
]
Pattern = Annotated[
    str | None,
    Option(help="Where each file's path holds its facts, such as '{subject}/{label}_{take}.csv'."),
]
Spans = Annotated[
    list[Path] | None,
    Option(help="A table of recording,start,end,label. Each span becomes a clip. Repeatable."),
]
SpanColumns = Annotated[
    str | None, Option(help="The columns of a spans file without a header.", metavar="A,B,C")
]
IdColumn = Annotated[str | None, Option("--id", help="The array or column of ids.")]
LabelColumn = Annotated[str | None, Option("--label", help="The array or column of labels.")]
View = Annotated[
    str, Option(help="The named subset of sensors that the model was given, such as imu.")
]
Head = Annotated[
    str, Option(help="The target that the model predicts: label, class_group, or another column.")
]


def _limit(help: str, metavar: str) -> Any:
    return Option(help=help, metavar=metavar, rich_help_panel="Which runs")


Members = Annotated[str | None, _limit("Use these runs, even if they lack some folds.", "A,B")]
Top = Annotated[int | None, _limit("Use the best K runs.", "K")]
PerFamily = Annotated[int | None, _limit("Use the best K runs of each kind of model.", "K")]
MinScore = Annotated[
    float | None, _limit("Use runs whose CV score is at least this good.", "SCORE")
]
Match = Annotated[str | None, _limit("Use runs whose name matches, as in 'radar-*'.", "PATTERN")]
Where = Annotated[
    list[str] | None,
    _limit("Use runs whose settings match, as in 'optimizer.lr<0.01'.", "CONDITION"),
]
Study = Annotated[str | None, _limit("Use the trials of this study.", "NAME")]

MaxMs = Annotated[float | None, Option(help="Limit the blend's latency per clip, in milliseconds.")]
MaxMb = Annotated[float | None, Option(help="Limit the blend's weights, in megabytes.")]

QUOTA_HELP = "Predict each class at most this often in each bucket of clips (see --by)."
By = Annotated[
    str | None,
    Option(help="For --quota: clips that agree in these columns form a bucket.", metavar="A,B"),
]
ByHead = Annotated[
    str | None,
    Option(
        help="Like --by, for columns that new clips lack and the model predicts.", metavar="A,B"
    ),
]
Online = Annotated[
    bool, Option("--online", help="For --quota: decide each clip without seeing later ones.")
]


def open_workspace(path: Path | None) -> "Workspace":
    """Open a workspace that shows progress in the terminal, and mention any external stores."""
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
    """Turn the options that choose runs into keyword arguments for the Python API."""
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
    """Turn the quota options into a `Quota`."""
    from sensemble.workflows.quotas import Quota

    return Quota(limit, _split(by or ""), _split(by_head or ""), online)


def _split(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]
