"""`pull` copies runs and blends from a teammate's workspace, which it only reads."""

import shutil
import sqlite3
from collections.abc import Sequence
from pathlib import Path

from sensemble.core.errors import SensembleError, option, unknown
from sensemble.core.progress import Progress
from sensemble.data.dataset import Dataset
from sensemble.platform.maintenance.copying import Copier, DamagedError, Pulled
from sensemble.platform.storage.addresses import Addresses
from sensemble.platform.storage.catalog import Catalog, check_dataset_name
from sensemble.platform.storage.databases import copy_database, read_only_uri
from sensemble.platform.storage.folder import Folder
from sensemble.platform.storage.outages import outages
from sensemble.platform.storage.store import Store
from sensemble.platform.tracking.experiment import Experiment, experiments_of
from sensemble.platform.tracking.records import Run, SavedBlend
from sensemble.scoring.custom_metric import CustomMetric


def pull(
    store: Store,
    source: Folder,
    names: Sequence[str],
    data: str | None,
    trust_plugins: bool,
    progress: Progress,
) -> list[Pulled]:
    """Copy the named runs and blends, or all of them, and report what happened to each."""
    if not source.mlflow_db.is_file():
        elsewhere = source.settings().get("runs")
        raise SensembleError(
            f"'{source.root}' is not a workspace with runs: it has no mlflow.db."
            + (f" Its runs are in {elsewhere}. See `sensemble store`." if elsewhere else "")
        )
    if (elsewhere := source.settings().get("runs")) and source.root != store.folder.root:
        progress.warn(f"Only their earlier runs are pulled. They now keep runs in {elsewhere}.")
    catalog, pulled, damage = Catalog(source), [], []
    with store.folder.scratch() as scratch:
        try:
            theirs = Store(_snapshot(source, scratch), Addresses())
            theirs.open_client()  # it refuses a newer MLflow's database before any copying
        except SensembleError as error:
            raise SensembleError(str(error).replace(str(scratch), str(source.root))) from None
        datasets = map(catalog.get, catalog.names() if data is None else [data])
        wanted = _wanted(list(experiments_of(theirs, datasets)), names)
        here = {
            experiment: _counterpart(store.folder, experiment.data, trust_plugins)
            for experiment in wanted
        }
        for experiment, records in wanted.items():
            local = Experiment(store, here[experiment] or _copied(store.folder, experiment.data))
            copier = Copier(experiment, local, trust_plugins)
            with (
                store.locks.holding(f"pull {local.id}"),
                progress.task(f"Pulling {local.data.name}", len(records)) as advance,
            ):
                for record in records:
                    try:
                        copier.copy(record)
                    except DamagedError as error:
                        damage.append(str(error))
                    advance(record.name)
            pulled += copier.pulled
    if damage:
        rest = (
            "The rest was pulled, but for blends that need these. They can run `sensemble doctor`."
        )
        raise SensembleError("\n".join([*dict.fromkeys(damage), rest]))
    return pulled


def _snapshot(source: Folder, scratch: Path) -> Folder:
    """Return their folder with a copy of its database, since opening may write to that."""
    snapshot = Folder(scratch)
    snapshot.artifacts, snapshot.datasets = source.artifacts, source.datasets
    with outages(source.mlflow_db, sqlite3.Error):
        copy_database(read_only_uri(source.mlflow_db), snapshot.mlflow_db)
    return snapshot


def _wanted(
    experiments: Sequence[Experiment], names: Sequence[str]
) -> dict[Experiment, list[Run | SavedBlend]]:
    named = {source: list(filter(None, map(source.named, names))) for source in experiments}
    for name in names:
        if not any(source.named(name) for source in experiments):
            known = (record.name for source in experiments for record in everything(source))
            raise SensembleError(unknown("run or blend", name, known))
    wanted = named if names else {source: everything(source) for source in experiments}
    return {experiment: records for experiment, records in wanted.items() if records}


def everything(experiment: Experiment) -> list[Run | SavedBlend]:
    """List the runs that are worth copying, and after them the blends."""
    runs = [run for run in experiment.runs(None) if run.outputs and run.status != "failed"]
    return [*runs, *experiment.blends()]


def _counterpart(folder: Folder, theirs: Dataset, trust_plugins: bool) -> Dataset | None:
    """Find the same dataset here under any name, or return None if it must be copied."""
    catalog = Catalog(folder)
    names = sorted(catalog.names(), key=lambda name: name != theirs.name)
    for local in map(catalog.get, names):
        if local.identity == theirs.identity:
            return local
    if theirs.name in names:
        raise SensembleError(
            f"Their dataset '{theirs.name}' has other clips, folds or settings than yours (the "
            "fingerprints differ), so its runs cannot join yours. Add the data as they did, "
            "under another name, or pull into a new workspace."
        )
    if isinstance(theirs.metric, CustomMetric) and not trust_plugins:
        raise SensembleError(
            f"Their dataset '{theirs.name}' is scored by the plug-in code "
            f"{theirs.metric.plugin.file}, which you can read in {theirs.folder / 'dataset.json'}. "
            f"To let it run, pull with {option('trust_plugins', True)}."
        )
    return None


def _copied(folder: Folder, theirs: Dataset) -> Dataset:
    check_dataset_name(theirs.name)
    with folder.scratch() as scratch:
        draft = Dataset(
            shutil.copytree(theirs.folder, scratch / "data", copy_function=shutil.copyfile)
        )
        if not draft.is_intact():
            raise SensembleError(f"{theirs.folder} no longer matches its fingerprint.")
        return Catalog(folder).adopt(draft)
