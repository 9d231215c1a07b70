"""Says what a plain MLflow store holds, to someone who tried to pull from it."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from sensemble.core.errors import SensembleError, counted, listing, redacted
from sensemble.core.settings import read_yaml
from sensemble.platform.storage.addresses import sqlite_file
from sensemble.platform.storage.artifact_roots import local_folder
from sensemble.platform.storage.databases import read_only_uri
from sensemble.platform.storage.folder import MARKER

_RUNS_BY_EXPERIMENT = """
    SELECT experiments.name, count(*) FROM runs JOIN experiments USING (experiment_id)
    WHERE runs.lifecycle_stage = 'active' GROUP BY 1 ORDER BY 2 DESC, 1
"""
_HOW_TO_IMPORT = (
    "Plain MLflow runs do not say which clips and folds they predicted, so they cannot be pulled. "
    "To rank and blend one, write its out-of-fold probabilities to a table with `id`, `fold` and a "
    "column for each class. If the run has such a file, `mlflow artifacts download --run-id ID "
    "--artifact-path FILE` fetches it. Add the labels and those folds with `sensemble data add "
    "NAME labels.csv --fold-column fold`, and then run `sensemble import FILE --name NAME`."
)


def workspace_at(source: str | Path) -> Path:
    """Return the folder to pull from, or explain why a plain MLflow store cannot be pulled."""
    if "://" in str(source) and not str(source).startswith(("sqlite:", "file:")):
        raise SensembleError(
            f"{redacted(str(source))} is a server, and `pull` takes a workspace's folder. If "
            f"Sensemble keeps runs there, join it with `sensemble store ADDRESS`. {_HOW_TO_IMPORT}"
        )
    at_address = "://" in str(source) and (sqlite_file(str(source)) or local_folder(str(source)))
    path = Path(at_address or source).expanduser().resolve()
    folder = path.parent if path.is_file() else path
    if (folder / MARKER).exists() and (path == folder or path.name == "mlflow.db"):
        return folder
    databases = [path, path / "mlflow.db"]
    if path.name == "mlruns":  # by default, MLflow's database lies beside its artifacts' folder
        databases.append(path.with_name("mlflow.db"))
    for counts in (*map(_in_database, databases), _in_folders(path), _in_folders(path / "mlruns")):
        if counts:
            experiments = (f"'{name}' ({counted(count, 'run')})" for name, count in counts.items())
            raise SensembleError(
                f"'{source}' is a plain MLflow store, not a Sensemble workspace. It has "
                f"{counted(len(counts), 'experiment')}: {listing(experiments, 10)}.\n"
                + _HOW_TO_IMPORT
            )
    raise SensembleError(f"'{source}' is not a workspace with runs: it has no {MARKER}.")


def _in_database(file: Path) -> dict[str, int]:
    with suppress(sqlite3.Error):
        if file.is_file():
            with closing(sqlite3.connect(read_only_uri(file), uri=True)) as connection:
                return dict(connection.execute(_RUNS_BY_EXPERIMENT))
    return {}


def _in_folders(root: Path) -> dict[str, int]:
    """Count the runs of MLflow's file store, which has a folder for each experiment and run."""
    counts = {}
    for file in sorted(root.glob("[0-9]*/meta.yaml")):
        if runs := len(list(file.parent.glob("*/meta.yaml"))):
            counts[str(read_yaml(file).get("name"))] = runs
    return counts
