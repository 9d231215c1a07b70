"""This is the `sensemble` command. Commands import heavy modules late, so help is quick."""

import gc
import logging
import os
import signal
import sys
import traceback
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated

import typer

from sensemble.cli import (
    ablation,
    analysis,
    data,
    demo,
    ensembling,
    exchange,
    pages,
    registry,
    training,
    upkeep,
)
from sensemble.cli.console import show_log, stderr
from sensemble.core.errors import SensembleError, redacted, wording_for_commands

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, add_completion=False)
app.command()(demo.demo)
data.app.command("list")(registry.list_data)
data.app.command("rm")(registry.rm_data)
app.add_typer(data.app, name="data")
app.command()(training.auto)
app.command()(training.recipes)
app.command()(training.keys)
app.command()(training.train)
app.command()(training.search)
app.command()(ablation.ablate)
app.command("import")(exchange.import_oof)
app.command()(exchange.oof)
app.command()(ensembling.leaderboard)
app.command()(analysis.compare)
app.command()(ensembling.blend)
app.command()(analysis.scaling)
app.add_typer(analysis.app, name="analyze")
app.command()(ensembling.predict)
app.command()(ensembling.export)
app.command()(registry.show)
app.command()(registry.rename)
app.command()(registry.tag)
app.command()(registry.note)
app.command()(registry.rm)
app.command()(registry.promote)
app.command()(registry.rollback)
app.command()(registry.promotions)
app.command()(upkeep.store)
app.command()(upkeep.pull)
app.command()(upkeep.doctor)
app.command()(upkeep.gc)
app.command()(pages.dashboard)
app.command()(pages.ui)


@app.callback()
def _before_any_command(
    workspace: Annotated[
        Path | None, typer.Option(help="The workspace. Every command takes this option too.")
    ] = None,
    verbose: Annotated[
        bool,
        typer.Option(
            "--verbose", "-v", envvar="SENSEMBLE_VERBOSE", help="Print the log, with tracebacks."
        ),
    ] = False,
) -> None:
    """Track, search and blend cross-validated classifiers of sensor sequences."""
    if verbose:
        show_log()
    if workspace is not None:
        os.environ["SENSEMBLE_WORKSPACE"] = str(workspace)


def main() -> None:
    """Run the command line, printing expected errors as one message instead of a traceback."""
    os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "WARNING")
    gc.set_threshold(50_000)  # the default makes start-up spend much of its time collecting
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every terminal has × and ≈
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with wording_for_commands():
            app()
    except (SensembleError, OSError) as error:
        logging.getLogger(__name__).debug("The command failed.", exc_info=error)
        stderr.print(redacted(f"Error: {error}"), style="red", soft_wrap=True)
        sys.exit(1)
    except Exception:
        print(redacted(traceback.format_exc()), end="", file=sys.stderr)
        sys.exit(1)
    finally:
        gc.freeze()  # or collecting garbage at the exit would take half a second
