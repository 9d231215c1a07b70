"""These commands maintain a workspace."""

import sys
import warnings
from collections import Counter
from dataclasses import asdict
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
        bool,
        Option("--leave-runs", help="Switch without copying runs, as when a server has moved."),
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
    source: Annotated[str, Argument(help="A teammate's workspace.", metavar="WORKSPACE")],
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
        print_json([asdict(record) for record in pulled])
        return
    if new := [
        [record.data, record.name, record.outcome]
        for record in pulled
        if record.outcome != "already here"
    ]:
        print_table(["data", "name", ""], new)
    counts = Counter(record.outcome for record in pulled)
    say(
        ", ".join(f"{count:,} {outcome}" for outcome, count in counts.items())
        or "Sensemble has made no runs there."
    )
    if untrusted := [record.name for record in pulled if record.untrusted_plugins]:
        say(
            "These have plug-in code, so they blend, but neither train nor predict new clips "
            f"until you pull with --trust-plugins: {listing(untrusted)}"
        )


def doctor(
    data: OnlyData = None,
    fix: Annotated[bool, Option("--fix", help="Repair the problems that can be repaired.")] = False,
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
        for finding in findings:
            say(" / ".join(dict.fromkeys(filter(None, [finding.data, finding.subject]))), "bold")
            say(f"  {finding.problem}\n  {finding.remedy}{' (Done.)' if finding.is_fixed else ''}")
    raise Exit(any(not finding.is_fixed for finding in findings))


def gc(
    data: OnlyData = None,
    keep: Annotated[int, Option(help="How many top runs per leaderboard keep their weights.")] = 5,
    yes: Annotated[bool, Option("--yes", "-y", help="Delete without asking.")] = False,
    workspace: WorkspacePath = None,
    as_json: AsJson = False,
) -> None:
    """Delete the weights of low-ranked runs. Predictions and blends' members are kept."""
    plan = open_workspace(workspace).gc(data, keep=keep)
    summary, size = plan.summary(), f"{plan.megabytes:,.1f} MB"
    if not as_json:
        if plan.out_of_reach:
            names = listing(plan.out_of_reach)
            say(f"These keep their weights, which this machine cannot see: {names}")
        if not (summary["runs"] or summary["leftovers"]):
            say("There is nothing to free.")
            return
        rows = [[run["data"], run["name"], f"{run['megabytes']:,.1f}"] for run in summary["runs"]]
        rows += [["", path, f"{megabytes:,.1f}"] for path, megabytes in plan.leftovers.items()]
        print_table(["data", "run or leftover", "MB"], rows)
        say(f"{size} in all, with the weights of {counted(len(summary['runs']), 'run')}.", "bold")
        yes = yes or (sys.stdin.isatty() and confirm("Free them?"))
    if yes:
        plan.free()
    if as_json:
        print_json({**summary, "freed": yes})
    else:
        say(f"Freed {size}." if yes else "Nothing was freed. To do it, add --yes.")
