"""`sensemble demo` runs every step, from data to predictions, on simulated clips."""

import shlex
import shutil
import sys
from typing import Annotated

from typer import Option

from sensemble.cli import dataset_report, reports
from sensemble.cli.console import say
from sensemble.cli.options import WorkspacePath, open_workspace


def demo(
    trials: Annotated[int | None, Option(help="How many trials the search runs.")] = None,
    workspace: WorkspacePath = None,
) -> None:
    """Try search, blending and prediction on simulated radar clips, in a few minutes."""
    from sensemble.data.simulator import RadarSimulator
    from sensemble.ensemble.selection import BEST_FEW

    ws, source = open_workspace(workspace), RadarSimulator().source()

    _step("1. Add simulated radar clips", "data simulate demo")
    data = ws.add_data("demo", source)
    dataset_report.describe(data)

    _step("2. Search, pruning the trials that trail", "search radar-demo --data demo")
    reports.study(ws.search("radar-demo", data, trials=trials))

    pruned = [run.name for run in ws.leaderboard(data)[:BEST_FEW] if run.status == "pruned"]
    _step(
        "3. Complete the best pruned trials, and rank the runs",
        *(f"train {name} --data demo" for name in pruned),
        "leaderboard --data demo",
    )
    for name in pruned:
        ws.train(name, data)
    reports.runs(data, ws.leaderboard(data))

    _step("4. Blend the best runs", "blend --data demo --name final")
    reports.blend(data, ws.blend(data, name="final"))

    output = ws.folder.root / "demo-predictions.csv"
    _step(
        "5. Predict the clips of people that no model has seen", "predict final --data demo -o FILE"
    )
    result = ws.predict("final", source, data)
    result.save(output)
    reports.predicted(result, output)

    program = (
        "sensemble"
        if shutil.which("sensemble")
        else shlex.join([sys.executable, "-m", "sensemble"])
    )
    where = shlex.quote(str(ws.folder.root))
    say("\n6. Browse", "bold")
    say(f"  Leaderboard and ensemble picker:  {program} dashboard --workspace {where}")
    say(f"  Runs and curves in MLflow:        {program} ui --workspace {where}")


def _step(title: str, *commands: str) -> None:
    say(f"\n{title}", "bold")
    for command in commands:
        say(f"$ sensemble {command}", "cyan")
