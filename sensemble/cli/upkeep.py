"""The commands that look after a workspace."""

import sys
import warnings
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, confirm

from sensemble.cli.console import TerminalProgress, print_json, print_table, say
from sensemble.cli.options import AsJson, WorkspacePath, open_workspace
from sensemble.core.errors import counted, listing, redacted
from sensemble.core.progress import Progress

OnlyData = Annotated[str | None, Option("--data", help="Only this dataset.")]


def store(
    runs: Annotated[
        str | None,
        Argument(help="An MLflow server or database for runs, or `local`.", metavar="[ADDRESS]"),
    ] = None,
    studies: Annotated[
        str | None, Option(help="A database for studies, or `local`.", metavar="ADDRESS")
    ] = None,
    leave_runs: Annotated[
        bool, Option("--leave-runs", help="Copy no runs, as when a server has a new address.")
    ] = False,
    afresh: Annotated[
        bool, Option("--afresh", help="Replace a lost or corrupt database with an empty one.")
    ] = False,
    workspace: WorkspacePath = None,
    as_json: AsJson = False,
) -> None:
    """Show where runs and studies are kept, or move them to a server and back."""
    from sensemble.workspace import Workspace

    with warnings.catch_warnings():
        is_moving = runs is not None or studies is not None
        if is_moving:  # the notice about a variable would advise this very command
            warnings.simplefilter("ignore")
        ws = Workspace(workspace, Progress() if is_moving else TerminalProgress())
    ws.progress = TerminalProgress()
    replaced = ws.start_afresh() if afresh else []
    moved = ws.move_store(runs, studies=studies, copy_runs=not leave_runs) if is_moving else []
    copied = [record.name for record in moved if record.outcome != "already here"]
    if as_json:
        places = {
            "runs": redacted(ws.addresses.runs or str(ws.folder.mlflow_db)),
            "studies": redacted(ws.addresses.studies or str(ws.folder.optuna_db)),
        }
        print_json({**places, "copied": copied, "replaced": replaced})
        return
    if replaced:
        say(f"Started afresh with an empty {' and '.join(replaced)}.")
    if copied:
        say(f"Copied {listing(copied)}.")
    say(ws.addresses.described(ws.folder))


def pull(
    source: Annotated[Path, Argument(help="A teammate's workspace.", metavar="WORKSPACE")],
    names: Annotated[
        list[str] | None, Argument(help="Only these runs and blends.", metavar="[NAME]...")
    ] = None,
    data: OnlyData = None,
    trust_plugins: Annotated[
        bool, Option("--trust-plugins", help="Let the Python code that comes with them run here.")
    ] = False,
    workspace: WorkspacePath = None,
    as_json: AsJson = False,
) -> None:
    """Copy another workspace's runs and blends into this one, with their weights and data."""
    pulled = open_workspace(workspace).pull(source, names or (), data, trust_plugins=trust_plugins)
    if as_json:
        print_json([asdict(its) for its in pulled])
        return
    if new := [
        [its.data, its.name, its.outcome] for its in pulled if its.outcome != "already here"
    ]:
        print_table(["data", "name", ""], new)
    counts = Counter(its.outcome for its in pulled)
    say(", ".join(f"{count:,} {outcome}" for outcome, count in counts.items()) or "It has no runs.")
    if untrusted := [its.name for its in pulled if its.untrusted_plugins]:
        say(
            "These have plug-in code, so they blend, but neither train nor predict new clips "
            f"until you pull with --trust-plugins: {listing(untrusted)}"
        )


def doctor(
    data: OnlyData = None,
    fix: Annotated[
        bool, Option("--fix", help="Mend what can be mended, as each finding says.")
    ] = False,
    workspace: WorkspacePath = None,
    as_json: AsJson = False,
) -> None:
    """Find lost databases, missing or corrupt files, and runs that were deleted in MLflow."""
    ws = open_workspace(workspace)
    findings = ws.doctor(data, fix=fix)
    if as_json:
        print_json({"problems": [asdict(finding) for finding in findings]})
    elif not findings:
        say(f"Nothing is wrong with {ws.folder.root}")
    else:
        for its in findings:
            say(" / ".join(dict.fromkeys(filter(None, [its.data, its.subject]))), "bold")
            say(f"  {its.problem}\n  {its.remedy}{' (Done.)' if its.is_fixed else ''}")
    raise Exit(any(not finding.is_fixed for finding in findings))


def gc(
    data: OnlyData = None,
    keep: Annotated[int, Option(help="Keep so many of each leaderboard's best runs.")] = 5,
    yes: Annotated[bool, Option("--yes", "-y", help="Free them without asking.")] = False,
    workspace: WorkspacePath = None,
    as_json: AsJson = False,
) -> None:
    """Free the weights of runs that lost. Their predictions stay, and so do blends' members."""
    garbage = open_workspace(workspace).gc(data, keep=keep)
    found, size = garbage.summary(), f"{garbage.megabytes:,.1f} MB"
    if not as_json:
        if garbage.out_of_reach:
            names = listing(garbage.out_of_reach)
            say(f"These keep their weights, which this machine cannot see: {names}")
        if not (found["runs"] or found["leftovers"]):
            say("There is nothing to free.")
            return
        rows = [[its["data"], its["name"], f"{its['megabytes']:,.1f}"] for its in found["runs"]]
        rows += [["", path, f"{its:,.1f}"] for path, its in garbage.leftovers.items()]
        print_table(["data", "run or leftover", "MB"], rows)
        say(f"{size} in all, with the weights of {counted(len(found['runs']), 'run')}.", "bold")
        yes = yes or (sys.stdin.isatty() and confirm("Free them?"))
    if yes:
        garbage.free()
    if as_json:
        print_json({**found, "freed": yes})
    else:
        say(f"Freed {size}." if yes else "Nothing was freed. To do it, add --yes.")
