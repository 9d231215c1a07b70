"""Renaming moves a run or blend to another name in the registry, and frees the old one."""

from sensemble.core.errors import SensembleError
from sensemble.platform.storage.store import weights_lock
from sensemble.platform.storage.tags import Tag
from sensemble.platform.tracking import naming
from sensemble.platform.tracking.experiment import Experiment
from sensemble.platform.tracking.records import Run, SavedBlend


def rename(experiment: Experiment, old: str, new: str) -> Run | SavedBlend:
    """Rename one version. It answers to both names until the last step, in case of a kill."""
    naming.check_name(new)
    registry, client = experiment.registry, experiment.client
    with experiment.store.locks.holding(weights_lock(experiment.id)):
        record, holder = experiment.get(old), experiment.named(new)
        is_undoing = record.tags.get(Tag.RENAMED_FROM) == new and type(holder) is type(record)
        if holder is not None and holder.run_id != record.run_id and not is_undoing:
            kind = "run" if isinstance(holder, Run) else "blend"
            raise SensembleError(f"A {kind} is already named '{new}'. Choose another name.")
        with experiment.left_alone(record):
            if record.version is not None:
                registry.register_as(record.entry, new)
            before = (
                {Tag.RENAMED_FROM: record.registered_name} if record.registered_name != new else {}
            )
            experiment.log(record.run_id, tags={Tag.NAME: new, **before})
            client.update_run(record.run_id, name=new)
            registry.withdraw_all(record.run_id, but=new)
    return experiment.get(record.run_id)
