"""The commands that compare, blend and use trained runs."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sensemble.cli import reports
from sensemble.cli.console import print_json, say
from sensemble.cli.options import (
    AsJson,
    DataName,
    IdColumn,
    LabelColumn,
    Output,
    WorkspacePath,
    open_workspace,
    split_names,
)

Top = Annotated[int | None, Option(help="Take the best K complete runs.", metavar="K")]
Members = Annotated[
    str | None, Option(help="Take these runs, which may be pruned or partial.", metavar="A,B")
]


def leaderboard(
    data: DataName = None, workspace: WorkspacePath = None, as_json: AsJson = False
) -> None:
    """List a dataset's runs, best first, and its blends."""
    ws = open_workspace(workspace)
    dataset = ws.data(data)
    runs = ws.leaderboard(dataset)
    if as_json:
        print_json([run.summary() for run in runs])
    elif not runs:
        say(f"{dataset.title} has no runs yet. Try `sensemble train radar-cnn`.")
    else:
        reports.runs(dataset, runs)
        if saved := ws.blends(dataset):
            say()
            reports.blends(saved, ws.champion(dataset))


def blend(
    data: DataName = None,
    name: Annotated[str, Option(help="Using a name again adds a version.")] = "blend",
    method: Annotated[str, Option(help="cv (weights follow the CV scores) or uniform.")] = "cv",
    top: Top = None,
    members: Members = None,
    champion: Annotated[bool, Option("--champion", help="Mark it as the blend to ship.")] = False,
    workspace: WorkspacePath = None,
    as_json: AsJson = False,
) -> None:
    """Pick and weight runs, the best three by default, and register their blend."""
    ws = open_workspace(workspace)
    saved = ws.blend(
        data, name=name, champion=champion, method=method, top=top, members=split_names(members)
    )
    if as_json:
        print_json(saved.summary())
    else:
        reports.blend(ws.data(data), saved)


def scaling(
    data: DataName = None,
    top: Top = None,
    members: Members = None,
    subsets: Annotated[int, Option(help="Random subsets for each size.")] = 100,
    workspace: WorkspacePath = None,
    as_json: AsJson = False,
) -> None:
    """Show the score, and the agreement with the full ensemble, for each ensemble size."""
    ws = open_workspace(workspace)
    curve = ws.scaling(data, top=top, members=split_names(members), subsets=subsets)
    if as_json:
        print_json(curve.summary())
    else:
        reports.scaling(ws.data(data), curve)


def predict(
    name: Annotated[str, Argument(help="A run, a blend, or 'champion'.")],
    output: Output,
    input: Annotated[
        Path | None, Argument(help="The clips. By default, the dataset's test clips.")
    ] = None,
    data: DataName = None,
    proba: Annotated[bool, Option("--proba", help="Add a column for each class.")] = False,
    label_column: Annotated[str, Option(help="The header of the predicted labels.")] = "label",
    id: IdColumn = None,
    label: LabelColumn = None,
    workspace: WorkspacePath = None,
    as_json: AsJson = False,
) -> None:
    """Write id,label for each clip, and print the score if the clips have labels."""
    result = open_workspace(workspace).predict(name, input, data, id=id, label=label)
    result.to_csv(output, proba=proba, label_column=label_column)
    if as_json:
        rows = len(result.predictions)
        print_json(
            {"output": str(output), "rows": rows, "metric": result.metric, "score": result.score}
        )
    else:
        reports.predicted(result, output)
