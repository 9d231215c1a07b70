"""`sensemble data` adds, simulates and describes datasets."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from sensemble.cli import console, dataset_report
from sensemble.cli.console import print_json, say
from sensemble.cli.options import (
    AsJson,
    Force,
    IdColumn,
    Insist,
    LabelColumn,
    Output,
    Pattern,
    SpanColumns,
    Spans,
    Units,
    WorkspacePath,
    open_workspace,
)
from sensemble.core.errors import SensembleError

if TYPE_CHECKING:
    from sensemble.data.dataset import Dataset

app = Typer(no_args_is_help=True, help="Add datasets and look at them.")

Name = Annotated[str | None, Argument(help="The dataset. Optional if the workspace has only one.")]


@app.command()
def add(
    name: Annotated[str, Argument(help="What to call the dataset.")],
    paths: Annotated[
        list[Path] | None,
        Argument(help="Files of tables or arrays, folders, or zips.", metavar="[PATH]..."),
    ] = None,
    parent: Annotated[
        str | None,
        Option(help="Start from this dataset, whose clips keep their folds.", metavar="DATASET"),
    ] = None,
    labels: Annotated[
        Path | None, Option(help="A table of id,label that corrects the parent's labels.")
    ] = None,
    test: Annotated[
        list[Path] | None, Option(help="Test clips, whose labels are not stored. Repeatable.")
    ] = None,
    pattern: Pattern = None,
    columns: Annotated[
        str | None, Option(help="The columns of files without a header.", metavar="A,B,C")
    ] = None,
    channels_last: Annotated[
        bool, Option("--channels-last", help="Arrays have time before channels, as in Keras.")
    ] = False,
    channels_first: Annotated[
        bool, Option("--channels-first", help="Arrays have channels before time.")
    ] = False,
    spans: Spans = None,
    span_columns: SpanColumns = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show how the files are read, and store nothing.")
    ] = False,
    units: Units = None,
    insist: Insist = False,
    id: IdColumn = None,
    label: LabelColumn = None,
    group: Annotated[
        str | None,
        Option(help="The column or array of subjects, each kept in one fold, or 'none'."),
    ] = None,
    time: Annotated[
        str | None, Option(help="The column that orders a clip's frames, or 'none'.")
    ] = None,
    window: Annotated[
        int | None, Option(help="Cut long recordings into windows of this many frames.")
    ] = None,
    stride: Annotated[
        int | None, Option(help="Frames from one window to the next.", show_default="the window")
    ] = None,
    folds: Annotated[
        str, Option(help="The number of folds, or 'subject' for one fold per subject.")
    ] = "5",
    fold_column: Annotated[
        str | None,
        Option(help="Take the folds from this column. -1 is trained on and never scored."),
    ] = None,
    stratify: Annotated[
        list[str] | None, Option(help="Balance the folds by this column, as well as by label.")
    ] = None,
    exact_labels: Annotated[
        bool, Option("--exact-labels", help="Never merge labels that are spelled almost alike.")
    ] = False,
    metric: Annotated[
        str | None,
        Option(
            help="accuracy, balanced_accuracy, macro_f1, log_loss, grouped_f1 or FILE.py:FUNCTION.",
            show_default="accuracy, or a competition's own",
        ),
    ] = None,
    lower_is_better: Annotated[
        bool, Option("--lower-is-better", help="Treat your custom --metric as a loss.")
    ] = False,
    schema: Annotated[
        Path | None, Option(help="A YAML file that declares sensors or class groups.")
    ] = None,
    workspace: WorkspacePath = None,
    as_json: AsJson = False,
) -> None:
    """Copy clips into the workspace and draw their folds."""
    from sensemble.data.units import parse_units

    data = open_workspace(workspace).add_data(
        name,
        paths or None,
        parent=parent,
        labels=labels,
        test=test or None,
        id=id,
        label=label,
        group=group,
        time=time,
        folds=folds,
        fold_column=fold_column,
        stratify=stratify or (),
        metric=metric,
        higher_is_better=not lower_is_better,
        schema=schema,
        window=window,
        stride=stride,
        exact_labels=exact_labels,
        units=parse_units(units or ()),
        insist=insist,
        pattern=pattern,
        columns=columns,
        channels_last=channels_last,
        channels_first=channels_first,
        spans=spans,
        span_columns=span_columns,
        dry_run=dry_run,
    )
    if not dry_run:
        _show(data, as_json)
    elif as_json:
        print_json(data.summary() | {"examples": dataset_report.examples(data)})
    else:
        dataset_report.preview(data)


@app.command()
def simulate(
    name: Annotated[str | None, Argument(help="Add the clips as a dataset of this name.")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Write a folder in the SignEval layout.")
    ] = None,
    full_size: Annotated[
        bool, Option("--full-size", help="Make 14,742 clips of 3 × T × 256, in 126 classes.")
    ] = False,
    clips: Annotated[int | None, Option(help="The number of training clips.")] = None,
    test_clips: Annotated[int | None, Option(help="The number of test clips.")] = None,
    classes: Annotated[int | None, Option(help="The number of classes.")] = None,
    subjects: Annotated[int | None, Option(help="The number of training subjects.")] = None,
    bins: Annotated[int | None, Option(help="The number of bins in each radar frame.")] = None,
    seed: Annotated[int, Option(help="The random seed.")] = 0,
    workspace: WorkspacePath = None,
    as_json: AsJson = False,
) -> None:
    """Make simulated radar clips, as a dataset or as a folder of files."""
    from sensemble.data.readers.signeval import write_signeval
    from sensemble.data.simulator import PUBLISHED_SIZE, RadarSimulator

    sizes = {
        "clips": clips,
        "test_clips": test_clips,
        "classes": classes,
        "subjects": subjects,
        "bins": bins,
    }
    asked = {key: value for key, value in sizes.items() if value is not None}
    source = replace(PUBLISHED_SIZE if full_size else RadarSimulator(), seed=seed, **asked).source()
    if name is not None and output is None:
        _show(open_workspace(workspace).add_data(name, source), as_json)
    elif name is None and output is not None:
        write_signeval(output, source)
        if as_json:
            print_json({"folder": str(output), "simulated": True, "samples": len(source.ids)})
        else:
            say(f"Wrote {len(source.ids):,} simulated training clips to {output}")
    else:
        raise SensembleError("Give either a NAME to add the clips under, or -o FOLDER to write to.")


@app.command()
def show(name: Name = None, workspace: WorkspacePath = None, as_json: AsJson = False) -> None:
    """Describe a dataset."""
    _show(open_workspace(workspace).data(name), as_json)


@app.command()
def folds(
    output: Output,
    name: Name = None,
    force: Force = False,
    workspace: WorkspacePath = None,
    as_json: AsJson = False,
) -> None:
    """Write each clip's fold, as id,fold. Clips of fold -1 are only for training."""
    from sensemble.data.folds.fold import GAP
    from sensemble.workflows.output_tables import OutputFiles, write_table

    ws = open_workspace(workspace)
    data = ws.data(name)
    is_used = data.fold_of != GAP  # whoever trains on "all other folds" must not get these
    columns = {"id": data.ids[is_used], "fold": data.fold_of[is_used]}
    write_table(OutputFiles(ws.folder, ws.progress), output, columns, force=force)
    rows = int(is_used.sum())
    if as_json:
        print_json({"output": str(output), "rows": rows})
    else:
        say(f"Wrote the folds of {rows:,} clips to {output}")
        if rows < len(data):
            say(f"The other {len(data) - rows:,} lie between folds. Do not train on them.")


def _show(data: "Dataset", as_json: bool) -> None:
    console.show(data, as_json, lambda: dataset_report.describe(data))
