"""The commands that ask questions about stored predictions."""

from typing import Annotated

from typer import Argument, Option, Typer

from sensemble.cli import findings, options
from sensemble.cli.console import show
from sensemble.cli.options import AsJson, DataName, View, WorkspacePath, open_workspace
from sensemble.scoring.outputs import ALL_SENSORS

app = Typer(no_args_is_help=True, help="Look into a blend's members, its mistakes, and more.")

Name = Annotated[str, Argument(help="A run or a blend.")]


def compare(
    first: Name,
    second: Name,
    data: DataName = None,
    view: View = ALL_SENSORS,
    workspace: WorkspacePath = None,
    as_json: AsJson = False,
) -> None:
    """Say whether one run or blend is better than another, or whether it is noise."""
    found = open_workspace(workspace).analysis(data).compare(first, second, view=view)
    show(found, as_json, lambda: findings.comparison(found))


def scaling(
    data: DataName = None,
    members: options.Members = None,
    top: options.Top = None,
    per_family: options.PerFamily = None,
    min_score: options.MinScore = None,
    match: options.Match = None,
    where: options.Where = None,
    study: options.Study = None,
    view: View = ALL_SENSORS,
    subsets: Annotated[int, Option(help="Random subsets for each size.")] = 100,
    workspace: WorkspacePath = None,
    as_json: AsJson = False,
) -> None:
    """Show how score and agreement grow with the ensemble, over the best 30 runs by default."""
    ws = open_workspace(workspace)
    pick = options.pick(members, top, per_family, min_score, match, where, study, view)
    dataset = ws.data(data)
    curve = ws.analysis(dataset).scaling(subsets=subsets, **pick)
    show(curve, as_json, lambda: findings.scaling(dataset, curve))


@app.command()
def members(
    name: Name = "champion",
    data: DataName = None,
    workspace: WorkspacePath = None,
    as_json: AsJson = False,
) -> None:
    """Show what each member adds to a blend, how far they disagree, and the oracle."""
    found = open_workspace(workspace).analysis(data).members(name)
    show(found, as_json, lambda: findings.members(found))


@app.command()
def mistakes(
    name: Name = "champion",
    data: DataName = None,
    most: Annotated[int, Option(min=1, help="Rows in each table.")] = 10,
    view: View = ALL_SENSORS,
    workspace: WorkspacePath = None,
    as_json: AsJson = False,
) -> None:
    """Show the worst classes, class groups and subjects, and the most confused pairs."""
    found = open_workspace(workspace).analysis(data).mistakes(name, pairs=most, view=view)
    show(found, as_json, lambda: findings.mistakes(found, most))


@app.command()
def scouting(
    data: DataName = None,
    study: options.Study = None,
    view: View = ALL_SENSORS,
    workspace: WorkspacePath = None,
    as_json: AsJson = False,
) -> None:
    """Show how well the ranks on fold 0 foretold the ranks on all the folds."""
    found = open_workspace(workspace).analysis(data).scouting(study=study, view=view)
    show(found, as_json, lambda: findings.scouting(found))


@app.command()
def decoding(
    quota: Annotated[int, Option(help=options.QUOTA_HELP)],
    name: Name = "champion",
    data: DataName = None,
    by: options.By = None,
    by_head: options.ByHead = None,
    online: options.Online = False,
    view: View = ALL_SENSORS,
    workspace: WorkspacePath = None,
    as_json: AsJson = False,
) -> None:
    """Show what quota decoding gains on the out-of-fold rows."""
    rule = options.quota(quota, by, by_head, online)
    found = open_workspace(workspace).analysis(data).decoding(name, rule, view=view)
    show(found, as_json, lambda: findings.decoding(found))
