"""These commands rank runs, blend them, predict and export."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sensemble.cli import options, reports
from sensemble.cli.console import print_json, say, show
from sensemble.cli.options import AsJson, DataName, Output, View, WorkspacePath, open_workspace
from sensemble.core.errors import SensembleError
from sensemble.scoring.outputs import ALL_SENSORS, LABEL

_MOST_TESTED = 100
"""Only this many runs are compared with the best, as each comparison reads predictions."""


def leaderboard(
    data: DataName = None,
    view: View = ALL_SENSORS,
    head: options.Head = LABEL,
    search: Annotated[
        str,
        Option(
            help="Parts of names, tags or notes, or conditions such as idea=wider or 'loss<0.3'.",
            metavar="TERM,TERM",
        ),
    ] = "",
    workspace: WorkspacePath = None,
    as_json: AsJson = False,
) -> None:
    """List a dataset's runs, best first, and its blends."""
    from sensemble.workflows.picking import best_complete, searched
    from sensemble.workflows.replacement import not_replaced

    ws = open_workspace(workspace)
    dataset = ws.data(data)
    ranked = ws.leaderboard(dataset, view=view, head=head)  # a search does not change the best
    runs = searched(ranked, search)
    tested, best = runs[:_MOST_TESTED], best_complete(ranked) if ranked else None
    comparisons = ws.analysis(dataset).against_best(ranked, tested)
    if as_json:
        outcomes: dict[str, str] = {id: found.outcome for id, found in comparisons.items()}
        outcomes |= {best.run_id: "best"} if best else {}
        print_json([run.summary() | _standing(outcomes.get(run.run_id)) for run in runs])
        return
    others = [other for other in ws.outputs(dataset) if (other.view, other.head) != (view, head)]
    if runs:
        reports.runs(dataset, runs, best, comparisons, set(ranked) - set(not_replaced(ranked)))
        if len(tested) < len(runs):
            say(f"Only the first {len(tested)} were compared with the best.", "dim")
    elif search:
        say(f"No run of {dataset.title} matches '{search}'.")
    else:
        say(f"{dataset.title} has no such runs yet. Add one with `sensemble train` or `import`.")
    if search:
        return
    reports.unranked(ws.unranked(dataset))
    reports.other_leaderboards(others)
    if saved := ws.blends(dataset):
        say()
        reports.blends(saved, ws.champion(dataset))


def _standing(outcome: str | None) -> dict[str, object]:
    return {"against_best": outcome, "tied_with_best": outcome and outcome != "worse"}


def blend(
    data: DataName = None,
    name: Annotated[
        str, Option(help="What to call the blend. Reusing a name adds a version.")
    ] = "blend",
    method: Annotated[
        str | None,
        Option(
            help="How to weight the runs. cv: by CV score. uniform: equally. "
            "power: by a high power of the score. broad: equally, over "
            "as many top runs as score within noise. greedy: by forward selection. optuna: by a "
            "search. auto: the best three, unless greedy clearly wins.",
            show_default="auto; cv with --tree, --members, --top, --per-family or --min-score",
        ),
    ] = None,
    tree: Annotated[
        Path | None,
        Option(help="A YAML file that says how to combine runs: mean, product or route."),
    ] = None,
    members: options.Members = None,
    top: options.Top = None,
    per_family: options.PerFamily = None,
    min_score: options.MinScore = None,
    match: options.Match = None,
    where: options.Where = None,
    study: options.Study = None,
    view: View = ALL_SENSORS,
    max_ms: options.MaxMs = None,
    max_mb: options.MaxMb = None,
    no_calibration: Annotated[
        bool, Option("--no-calibration", help="Fit no temperature to the blended probabilities.")
    ] = False,
    champion: Annotated[bool, Option("--champion", help="Mark it as the blend to ship.")] = False,
    workspace: WorkspacePath = None,
    as_json: AsJson = False,
) -> None:
    """Choose and weight runs, estimate the blend's score on new data, and save it."""
    ws = open_workspace(workspace)
    pick = options.pick(members, top, per_family, min_score, match, where, study, view)
    pick |= {"max_ms": max_ms, "max_mb": max_mb, "calibrate": not no_calibration}
    dataset = ws.data(data)
    saved = ws.blend(dataset, name=name, method=method, tree=tree, champion=champion, **pick)
    show(saved, as_json, lambda: reports.blend(dataset, saved))
    reports.limits_of(saved.blend, has_test=dataset.test is not None)


def predict(
    name: Annotated[str, Argument(help="A run, a blend, or 'champion' (the blend to ship).")],
    output: Output,
    inputs: Annotated[
        list[Path] | None,
        Argument(help="The clips. By default, the dataset's test clips.", metavar="[INPUT]..."),
    ] = None,
    data: DataName = None,
    proba: Annotated[
        bool, Option("--proba", help="Add a column with each class's probability.")
    ] = False,
    like: Annotated[
        Path | None, Option(help="Copy this sample submission's columns and row order.")
    ] = None,
    label_column: Annotated[str, Option(help="The header of the predicted labels.")] = "label",
    view: View = ALL_SENSORS,
    head: options.Head = LABEL,
    quota: Annotated[int | None, Option(help=options.QUOTA_HELP)] = None,
    by: options.By = None,
    by_head: options.ByHead = None,
    online: options.Online = False,
    id: options.IdColumn = None,
    label: options.LabelColumn = None,
    pattern: options.Pattern = None,
    spans: options.Spans = None,
    span_columns: options.SpanColumns = None,
    units: options.Units = None,
    insist: options.Insist = False,
    force: options.Force = False,
    trust_plugins: options.TrustPlugins = False,
    workspace: WorkspacePath = None,
    as_json: AsJson = False,
) -> None:
    """Write id,label for each clip, and print the score if the clips have labels."""
    from sensemble.core.output_files import require_apart
    from sensemble.data.units import parse_units
    from sensemble.workflows.output_tables import require_table_format

    if quota is None and (by or by_head or online):
        raise SensembleError("--by, --by-head and --online need --quota.")
    require_table_format(output)
    require_apart([output], [path for path in (*(inputs or ()), *(spans or ()), like) if path])
    rule = None if quota is None else options.quota(quota, by, by_head, online)
    result = open_workspace(workspace).predict(
        name,
        inputs or None,
        data,
        view=view,
        head=head,
        quota=rule,
        id=id,
        label=label,
        pattern=pattern,
        spans=spans,
        span_columns=span_columns,
        units=parse_units(units or ()),
        insist=insist,
        trust_plugins=trust_plugins,
    )
    result.save(output, proba=proba, label_column=label_column, like=like, force=force)
    show(result, as_json, lambda: reports.predicted(result, output))


def export(
    name: Annotated[str, Argument(help="A run, a blend, or 'champion' (the blend to ship).")],
    folder: Annotated[Path, Argument(help="A new folder.", metavar="DIR")],
    data: DataName = None,
    trust_plugins: options.TrustPlugins = False,
    workspace: WorkspacePath = None,
    as_json: AsJson = False,
) -> None:
    """Write a blend as one self-contained MLflow model."""
    exported = open_workspace(workspace).export(name, folder, data, trust_plugins=trust_plugins)
    show(exported, as_json, lambda: reports.exported(exported))
