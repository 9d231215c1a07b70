"""`store` moves a workspace's runs to another store, or replaces a lost database."""

import math
from dataclasses import replace
from pathlib import Path

from sensemble.core.errors import SensembleError, listing
from sensemble.core.progress import Progress
from sensemble.platform.maintenance.copying import Copier, DamagedError, Pulled
from sensemble.platform.maintenance.pull import everything
from sensemble.platform.storage import database_checks
from sensemble.platform.storage.addresses import Addresses, has_credentials, is_same_store, parse
from sensemble.platform.storage.catalog import Catalog
from sensemble.platform.storage.databases import backup_path, has_content, is_sound
from sensemble.platform.storage.folder import Folder, publish
from sensemble.platform.storage.store import Store, run_lock, shared_revision
from sensemble.platform.storage.store_choice import (
    StoreChoice,
    is_in_a_workspace,
    require_reachable,
)
from sensemble.platform.storage.tags import Tag
from sensemble.platform.tracking.annotations import annotate
from sensemble.platform.tracking.experiment import Experiment, experiments_of
from sensemble.platform.tracking.records import Record, Run
from sensemble.platform.tracking.renaming import rename

LOCAL = "local"
_WITHOUT_THEM = (
    "The workspace was not moved. To move it without its runs, run "
    "`sensemble store ADDRESS --leave-runs`."
)


def move(
    choice: StoreChoice, runs: str | None, studies: str | None, copy_runs: bool, progress: Progress
) -> list[Pulled]:
    """Switch to new stores, but only after they respond and the runs have been copied."""
    folder, asked = choice.folder, {"runs": runs, "studies": studies}
    stores = {kind: _checked(choice, kind, uri) for kind, uri in asked.items() if uri is not None}
    new = Addresses(*(stores[kind] if kind in stores else choice.address(kind) for kind in asked))
    copied = []
    if runs is not None:
        # At a first opening, the variable may have named the new store a moment ago.
        old = Addresses() if choice.had_local_runs else choice.addresses
        if is_same_store(old.runs, new.runs):
            choice.open().require_reachable()
        elif copy_runs:
            copied = _copy_all(folder, old, new, progress)
        else:
            _begin(folder, new)
    if studies is not None and not is_same_store(choice.address("studies"), new.studies):
        progress.note("Earlier studies stay where they were. Their runs are not trained again.")
    choice.record(stores)
    if any(uri and has_credentials(uri) for uri in stores.values()):
        progress.note("Logins are not stored. Later commands take them from the environment.")
    return copied


def start_afresh(choice: StoreChoice) -> list[str]:
    """Replace each lost or corrupt database, moving what is left of it into `backups`."""
    folder, addresses, replaced = choice.folder, choice.addresses, []
    if addresses.runs is None:
        is_lost = _set_aside(folder, folder.mlflow_db)
    else:
        is_lost = not addresses.server and shared_revision(addresses.runs) is None
    if is_lost:
        replaced.append(_begin(folder, addresses).where)
    if addresses.studies is None and _set_aside(folder, folder.optuna_db):
        from sensemble.platform.storage.optuna_database import prepare_database

        prepare_database(folder)
        replaced.append(str(folder.optuna_db))
    if not replaced:
        raise SensembleError("No database of this workspace is lost or corrupt.")
    choice.settle()
    return replaced


def _checked(choice: StoreChoice, kind: str, given: str) -> str | None:
    if given == LOCAL:
        return None
    uri = choice.with_login(kind, parse(choice.folder, kind, given, f"the address for {kind}"))
    if uri is not None:
        if is_in_a_workspace(uri):
            raise SensembleError(
                f"{uri} is another workspace's database. Copy its runs with `sensemble pull`."
            )
        if kind == "studies":
            require_reachable(choice.folder, kind, uri)
    return uri


def _begin(folder: Folder, addresses: Addresses) -> Store:
    """Open a store that may be new, and create its experiments so it is not taken as lost."""
    if addresses.runs is None:
        _set_aside(folder, folder.mlflow_db)
    store, catalog = Store(folder, addresses, afresh=True), Catalog(folder)
    store.require_reachable()
    list(experiments_of(store, map(catalog.get, catalog.names())))
    return store


def _copy_all(folder: Folder, old: Addresses, new: Addresses, progress: Progress) -> list[Pulled]:
    catalog, copied = Catalog(folder), []
    try:
        sources = list(experiments_of(Store(folder, old), map(catalog.get, catalog.names())))
    except SensembleError as error:
        raise SensembleError(f"{error}\n{_WITHOUT_THEM}") from None
    if busy := [run.name for source in sources for run in _being_trained(source)]:
        raise SensembleError(f"Wait for these runs, or stop them: {listing(busy)}. {_WITHOUT_THEM}")
    store = _begin(folder, new)
    for source in sources:
        try:
            copied += _copy(source, Experiment(store, source.data), progress)
        except DamagedError as error:
            raise SensembleError(f"{error} See `sensemble doctor`.\n{_WITHOUT_THEM}") from None
    return copied


def _copy(source: Experiment, target: Experiment, progress: Progress) -> list[Pulled]:
    """Copy one experiment, without changing which plug-ins are trusted."""
    copier = Copier(source, target, trust_plugins=False, keeps_versions=True)
    # Others may use a shared store, so only a new one takes our champion, names and tags.
    is_ours = target.store.addresses.runs is None
    records, copies, earlier = everything(source), {}, target.registry.history()
    records.sort(key=lambda record: (not isinstance(record, Run), record.version or math.inf))
    with (
        target.store.locks.holding(f"pull {target.id}"),
        progress.task(f"Copying {source.data.name}", len(records)) as advance,
    ):
        for record in records:
            copies[record.run_id] = copy = copier.copy(record)
            if is_ours:
                _bring_up_to_date(target, target.get(copy), record, progress)
            advance(record.name)
    if (is_ours or not earlier) and (champion := source.champion()):
        copied = target.get(copies[champion.run_id])
        target.registry.set_champion(copied.registered_name, copied.version)
        history = [
            replace(change, run_id=copies.get(change.run_id, change.run_id))
            for change in source.registry.history()
        ]
        times = {change.time for change in history}
        only_here = [change for change in earlier if change.time not in times]
        target.registry.rewrite_history([*only_here, *history])
    return copier.pulled


def _bring_up_to_date(
    target: Experiment, copy: Record, original: Record, progress: Progress
) -> None:
    """Give a run that was here before the tags, note and name that it got elsewhere since."""
    if copy.origin != original.origin:  # a teammate's run of the same recipe
        return
    if (copy.user_tags, copy.note) != (original.user_tags, original.note):
        changes = dict.fromkeys(copy.user_tags) | original.user_tags
        if copy.note != original.note:
            changes[Tag.NOTE] = original.note
        annotate(target, copy.run_id, changes)
    if Tag.RENAMED_FROM in original.tags and original.registered_name not in copy.names:
        if target.named(original.registered_name):
            progress.warn(f"'{copy.name}' keeps its name, since '{original.name}' is taken here.")
        else:
            rename(target, copy.run_id, original.registered_name)


def _being_trained(experiment: Experiment) -> list[Run]:
    running = (run for run in experiment.runs(None) if run.status == "running")
    return [run for run in running if experiment.store.locks.is_held(run_lock(run.run_id))]


def _set_aside(folder: Folder, file: Path) -> bool:
    """Move the remains of a lost or corrupt database away, and say whether it was one."""
    is_corrupt = has_content(file) and not is_sound(file)
    if not is_corrupt and database_checks.state(folder, file) != "lost":
        return False
    place = backup_path(folder, file, "remains")
    for suffix in ("-wal", "-shm", ""):  # SQLite would replay an old log into the new database
        if (part := Path(f"{file}{suffix}")).exists():
            publish(part, Path(f"{place}{suffix}.damaged"))
    return True
