"""These commands train models, and list the recipes that they can train."""

import time
from typing import Annotated

from typer import Argument, Option

from sensemble import recipes as shipped_files
from sensemble.cli import reports
from sensemble.cli.console import print_json, print_table, show
from sensemble.cli.options import (
    AsJson,
    Assignments,
    Cluster,
    DataName,
    MaxMb,
    MaxMs,
    TrustPlugins,
    Workers,
    WorkspacePath,
    open_workspace,
)
from sensemble.core.errors import SensembleError
from sensemble.core.settings import parse_assignments


def recipes(
    name: Annotated[
        str | None, Argument(help="Print this recipe's YAML, to copy and edit.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the shipped recipes, plans, studies and ablations."""
    if name is not None:
        document = shipped_files.find(name)
        if as_json:
            print_json(document.settings)
        else:
            print(document.text, end="")
        return
    header = ["name", "kind", "description"]
    rows = [[entry.name, entry.kind, entry.description] for entry in shipped_files.shipped()]
    if as_json:
        print_json([dict(zip(header, row, strict=True)) for row in rows])
    else:
        print_table(header, rows)


def keys() -> None:
    """List every key that a recipe can set, in Markdown."""
    from sensemble.trainers.key_reference import reference

    print(reference(), end="")


def train(
    recipe: Annotated[
        str,
        Argument(
            help="A recipe or plan (a shipped name or a YAML file), a saved run or blend, or a "
            "PyTorch network of your own as FILE.py:CLASS."
        ),
    ],
    assignments: Assignments = None,
    data: DataName = None,
    name: Annotated[str | None, Option(help="What to call the run.")] = None,
    fold: Annotated[
        list[int] | None,
        Option(help="Train only this fold. Repeatable. A later call adds the rest."),
    ] = None,
    workers: Workers = None,
    cluster: Cluster = None,
    trust_plugins: TrustPlugins = False,
    workspace: WorkspacePath = None,
    as_json: AsJson = False,
) -> None:
    """Cross-validate a recipe (one model's settings) or a plan (several, and their blend)."""
    from sensemble.platform.tracking.records import Run

    ws, overrides = open_workspace(workspace), parse_assignments(assignments or ())
    result = ws.train(
        recipe,
        data,
        name=name,
        folds=fold,
        workers=workers,
        cluster=cluster,
        overrides=overrides,
        trust_plugins=trust_plugins,
    )
    if as_json:
        print_json(result.summary())
    elif isinstance(result, Run):
        for output in sorted(result.outputs, key=lambda other: (other != result.output, other)):
            if output.head == result.output.head:
                reports.runs(ws.data(data), [result.for_output(output)])
    else:
        reports.blend(ws.data(data), result)


def search(
    study: Annotated[
        str, Argument(help="A study (the settings to search): a shipped name or YAML file.")
    ],
    assignments: Assignments = None,
    data: DataName = None,
    trials: Annotated[
        int | None, Option(help="The total number of trials, counting those already run.")
    ] = None,
    pruning: Annotated[
        str | None,
        Option(
            help="When to stop a trial. forgiving: once it trails the best by a standard error. "
            "strict: once it trails at all. none: never."
        ),
    ] = None,
    workers: Workers = None,
    cluster: Cluster = None,
    workspace: WorkspacePath = None,
    as_json: AsJson = False,
) -> None:
    """Search recipe settings with Optuna, pruning weak trials after each fold."""
    ws, overrides = open_workspace(workspace), parse_assignments(assignments or ())
    result = ws.search(
        study,
        data,
        trials=trials,
        pruning=pruning,
        workers=workers,
        cluster=cluster,
        overrides=overrides,
    )
    show(result, as_json, lambda: reports.study(result))
    if result.failure:
        raise SensembleError(result.failure)


def auto(
    budget: Annotated[float, Option(help="The total time to spend.", metavar="SECONDS")],
    data: DataName = None,
    name: Annotated[str, Option(help="What to call the blend.")] = "auto",
    max_ms: MaxMs = None,
    max_mb: MaxMb = None,
    workers: Workers = None,
    cluster: Cluster = None,
    workspace: WorkspacePath = None,
    as_json: AsJson = False,
) -> None:
    """Train and blend suitable models within a time budget. Run it again to train more."""
    started = time.monotonic()  # the imports take seconds
    ws = open_workspace(workspace)
    saved = ws.auto(
        data,
        budget=budget,
        name=name,
        max_ms=max_ms,
        max_mb=max_mb,
        workers=workers,
        cluster=cluster,
        started=started,
    )
    show(saved, as_json, lambda: reports.blend(ws.data(data), saved))
