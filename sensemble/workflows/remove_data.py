"""`data rm` removes a dataset, with its runs, blends and studies."""

from contextlib import suppress

from sensemble.core.errors import SensembleError, listing, option
from sensemble.data.dataset import Dataset
from sensemble.platform.maintenance.removal import Removal, remove_experiment
from sensemble.platform.storage.folder import publish
from sensemble.platform.storage.store import Store
from sensemble.platform.tracking.experiment import DeletedExperimentError, Experiment
from sensemble.search.storage import Studies
from sensemble.workflows.background import Background


def remove_data(
    store: Store, data: Dataset, with_blends: bool, from_store: bool, dry_run: bool
) -> Removal:
    """Remove the dataset last, so that the command can be repeated after a kill."""
    folder, name = store.folder, data.name
    tasks = Background(folder.root, name, store.addresses).tasks()
    if active := [task.title for task in tasks if task.is_active]:
        raise SensembleError(f"Stop these first, or wait for them: {listing(active)}.")
    is_shared = store.addresses.runs is not None and not from_store
    try:
        experiment = Experiment(store, data)
    except DeletedExperimentError as error:
        if not (dry_run or is_shared):
            store.client.restore_experiment(error.experiment_id)  # to free its name and files
            remove_experiment(Experiment(store, data))
        removal = Removal(name)
    else:
        removal = _remove_records(experiment, with_blends, is_shared, dry_run)
    if not dry_run:
        for task in tasks:
            task.forget()
        with folder.lock(f"dataset {name}"), folder.scratch() as scratch:
            data.close()
            publish(data.folder, scratch / "data")
        for emptied in (folder.artifacts / name / "models", folder.artifacts / name):
            with suppress(OSError):  # another store's runs may have files there
                emptied.rmdir()
    return removal


def _remove_records(
    experiment: Experiment, with_blends: bool, is_shared: bool, dry_run: bool
) -> Removal:
    name, studies = experiment.data.name, Studies(experiment)
    runs, blends = experiment.runs(None), [blend.name for blend in experiment.blends()]
    if blends and not with_blends:
        raise SensembleError(
            f"These blends need '{name}', so nothing was removed: {listing(blends)}. To remove it "
            f"all the same, add {option('with_blends', True)}."
        )
    if is_shared and (runs or blends):
        note = (
            f"Its runs and blends stay in {experiment.store.where}, where others may use them. "
            "Adding the data again brings them back into view. To remove them for everyone, remove "
            f"the data with {option('from_store', True)} instead, or after adding it again."
        )
        return Removal(name, notes=[note])
    for run in runs:
        if run.status != "complete":
            with experiment.left_alone(run):
                pass
    removal = Removal(name, [run.name for run in runs], blends, studies.names())
    if not dry_run:
        studies.remove_all()
        remove_experiment(experiment)
    return removal
