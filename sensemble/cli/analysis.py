"""These commands analyse stored predictions."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from sensemble.cli import findings, options
from sensemble.cli.console import print_json, say, show
from sensemble.cli.options import AsJson, DataName, View, WorkspacePath, open_workspace
from sensemble.scoring.outputs import ALL_SENSORS

app = Typer(no_args_is_help=True, help="Analyse a run or blend: members, mistakes and more.")

Name = Annotated[str, Argument(help="A run, a blend, or 'champion' (the blend to ship).")]
Compared = Annotated[str, Argument(help="A run, a blend or 'champion', or DATASET/NAME.")]


def compare(
    first: Compared,
    second: Compared,
    on: Annotated[
        list[Path] | None,
        Option(help="Score both on these labelled clips, without those they trained on."),
    ] = None,
    data: DataName = None,
    view: View = ALL_SENSORS,
    id: options.IdColumn = None,
    label: options.LabelColumn = None,
    pattern: options.Pattern = None,
    spans: options.Spans = None,
    span_columns: options.SpanColumns = None,
    units: options.Units = None,
    insist: options.Insist = False,
    trust_plugins: options.TrustPlugins = False,
    workspace: WorkspacePath = None,
    as_json: AsJson = False,
) -> None:
    """Test whether one run or blend beats another by more than noise."""
    from sensemble.data.units import parse_units

    result = open_workspace(workspace).compare(
        first,
        second,
        data,
        on=on or None,
        view=view,
        id=id,
        label=label,
        pattern=pattern,
        spans=spans,
        span_columns=span_columns,
        units=parse_units(units or ()),
        insist=insist,
        trust_plugins=trust_plugins,
    )
    show(result, as_json, lambda: findings.comparison(result))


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
    subsets: Annotated[int, Option(help="How many random subsets to score at each size.")] = 100,
    workspace: WorkspacePath = None,
    as_json: AsJson = False,
) -> None:
    """Show how a blend's score grows with its size, using the best 30 runs by default."""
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
    """Show what each member adds to a blend, and how often the members disagree."""
    ws = open_workspace(workspace)
    dataset = ws.data(data)
    report = ws.analysis(dataset).members(name)
    show(report, as_json, lambda: findings.members(dataset, report))


@app.command()
def mistakes(
    name: Name = "champion",
    data: DataName = None,
    most: Annotated[int, Option(min=1, help="The most rows to show in each table.")] = 10,
    view: View = ALL_SENSORS,
    workspace: WorkspacePath = None,
    as_json: AsJson = False,
) -> None:
    """Show the worst classes, class groups and subjects, and the most confused pairs."""
    from sensemble.platform.tracking.records import SavedBlend

    ws = open_workspace(workspace)
    dataset = ws.data(data)
    report = ws.analysis(dataset).mistakes(name, pairs=most, view=view)
    show(report, as_json, lambda: findings.mistakes(dataset, report, most))
    if not as_json and isinstance(ws.find(name, dataset, view=view), SavedBlend):
        say(
            "\nThese rows are cross-fitted (each fold blended by a choice made without it), as "
            "`oof --cross-fitted` writes them; plain `oof` writes those with the final weights."
        )


@app.command()
def labels(
    name: Annotated[
        str | None,
        Argument(help="A run or a blend.", show_default="the champion, or else the best runs"),
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="Write every clip to this file, to edit.", dir_okay=False),
    ] = None,
    data: DataName = None,
    most: Annotated[int, Option(min=1, help="How many clips to print.")] = 20,
    view: View = ALL_SENSORS,
    force: options.Force = False,
    workspace: WorkspacePath = None,
    as_json: AsJson = False,
) -> None:
    """List the clips whose labels are most likely to be wrong."""
    from sensemble.workflows.output_tables import OutputFiles, write_labels

    ws = open_workspace(workspace)
    dataset = ws.data(data)
    report = ws.analysis(dataset).labels(name, view=view)
    if output is not None:
        write_labels(OutputFiles(ws.folder, ws.progress), report, output, force)
    if as_json:
        print_json(report.summary(most) | {"output": output and str(output)})
        return
    findings.suspect_labels(report, most)
    if output is not None:
        add = ["sensemble", "data", "add", "NEW", "--parent", dataset.name, "--labels", str(output)]
        say(f"Wrote {output}. Correct its column 'label', and then run: {shlex.join(add)}")


@app.command()
def scouting(
    data: DataName = None,
    study: options.Study = None,
    view: View = ALL_SENSORS,
    workspace: WorkspacePath = None,
    as_json: AsJson = False,
) -> None:
    """Show whether fold 0 alone ranks the runs as full cross-validation does."""
    report = open_workspace(workspace).analysis(data).scouting(study=study, view=view)
    show(report, as_json, lambda: findings.scouting(report))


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
    """Show the out-of-fold gain from limiting how often each class is predicted."""
    rule = options.quota(quota, by, by_head, online)
    report = open_workspace(workspace).analysis(data).decoding(name, rule, view=view)
    show(report, as_json, lambda: findings.decoding(report))
