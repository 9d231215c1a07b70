"""`sensemble ablate` measures what each change to a recipe does."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sensemble.cli.console import print_json, print_table, say
from sensemble.cli.options import (
    AsJson,
    Assignments,
    Cluster,
    Force,
    Workers,
    WorkspacePath,
    open_workspace,
)
from sensemble.core.settings import parse_assignments


def ablate(
    ablation: Annotated[
        str,
        Argument(
            help="An ablation, or a recipe to change with --vary: a shipped name or YAML file."
        ),
    ],
    assignments: Assignments = None,
    data: Annotated[
        list[str] | None, Option("--data", help="The dataset. Repeat it for several.")
    ] = None,
    vary: Annotated[
        list[str] | None, Option(help="Add a variant that changes one key.", metavar="KEY=VALUE")
    ] = None,
    seeds: Annotated[
        int | None, Option(help="How many seeds to train each variant with.", show_default="3")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Write the tables: .md, .tex or .csv.")
    ] = None,
    force: Force = False,
    workers: Workers = None,
    cluster: Cluster = None,
    workspace: WorkspacePath = None,
    as_json: AsJson = False,
) -> None:
    """Train a recipe's variants over several seeds, and tabulate what each change does."""
    from sensemble.analysis import ablation_tables

    if output is not None:
        ablation_tables.require_writable(output, force)
    ws, overrides = open_workspace(workspace), parse_assignments(assignments or ())
    variants = {change: parse_assignments([change]) for change in vary or ()}
    datasets = [ws.data(name) for name in data] if data else [ws.data()]
    results = [
        ws.ablate(
            ablation,
            dataset,
            seeds=seeds,
            variants=variants,
            workers=workers,
            cluster=cluster,
            overrides=overrides,
        )
        for dataset in datasets
    ]
    if output is not None:
        ablation_tables.write(results, output, force)
    if as_json:
        print_json([result.summary() for result in results])
        return
    for table in ablation_tables.tables(results):
        print_table(table.header, table.rows)
        say(f"{table.caption}\n", "dim")
    if output is not None:
        say(f"Wrote the tables to {output}")
