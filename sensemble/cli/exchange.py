"""These commands import and export out-of-fold predictions."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sensemble.cli import reports
from sensemble.cli.console import print_json, say, show
from sensemble.cli.options import (
    AsJson,
    DataName,
    Force,
    Head,
    IdColumn,
    Output,
    View,
    WorkspacePath,
    open_workspace,
)
from sensemble.core.settings import parse_assignments
from sensemble.scoring.outputs import ALL_SENSORS, LABEL

_FINAL_WEIGHTS = (
    "The out-of-fold rows have the blend's final weights; add --cross-fitted for those that its "
    "estimate and `analyze mistakes` use."
)
_CROSS_FITTED = (
    "The out-of-fold rows are those that the blend's estimate and `analyze mistakes` use; leave "
    "out --cross-fitted for those with its final weights."
)


def import_oof(
    oof: Annotated[
        Path,
        Argument(help="CSV, Parquet or .npz with id, optionally fold, and a column per class."),
    ],
    name: Annotated[str, Option(help="What to call the run. Reusing a name adds a version.")],
    params: Annotated[
        list[str] | None,
        Argument(metavar="[KEY=VALUE]...", help="The model's settings, to record."),
    ] = None,
    data: DataName = None,
    test: Annotated[Path | None, Option(help="Test probabilities, in the same form.")] = None,
    view: View = ALL_SENSORS,
    head: Head = LABEL,
    family: Annotated[str | None, Option(help="The kind of model, for --per-family.")] = None,
    id: IdColumn = None,
    workspace: WorkspacePath = None,
    as_json: AsJson = False,
) -> None:
    """Import any model's out-of-fold probabilities as a run, to rank and blend."""
    ws, settings = open_workspace(workspace), parse_assignments(params or ())
    dataset = ws.data(data)
    run = ws.import_oof(
        oof,
        dataset,
        name=name,
        test=test,
        view=view,
        head=head,
        family=family,
        params=settings,
        id=id,
    )
    show(run, as_json, lambda: reports.runs(dataset, [run]))


def oof(
    name: Annotated[str, Argument(help="A run or a blend.")],
    output: Output,
    data: DataName = None,
    test: Annotated[Path | None, Option(help="Write the test probabilities here too.")] = None,
    cross_fitted: Annotated[
        bool,
        Option(
            "--cross-fitted",
            help="For a blend, write the rows behind its estimate, and not those with its final "
            "weights.",
        ),
    ] = False,
    force: Force = False,
    view: View = ALL_SENSORS,
    head: Head = LABEL,
    workspace: WorkspacePath = None,
    as_json: AsJson = False,
) -> None:
    """Write out-of-fold probabilities, in the form that `import` reads."""
    from sensemble.core.output_files import require_apart
    from sensemble.platform.tracking.records import SavedBlend

    require_apart([output] if test is None else [output, test])
    ws = open_workspace(workspace)
    dataset = ws.data(data)
    write = partial(ws.export_oof, name, data=dataset, view=view, head=head, force=force)
    rows = {str(output): write(output, cross_fitted=cross_fitted)}
    if test is not None:
        rows[str(test)] = write(test, split="test")
    if as_json:
        print_json({"rows": rows})
        return
    say("\n".join(f"Wrote {count:,} rows to {path}" for path, count in rows.items()))
    if isinstance(ws.find(name, dataset, view=view, head=head), SavedBlend):
        say(_CROSS_FITTED if cross_fitted else _FINAL_WEIGHTS)
