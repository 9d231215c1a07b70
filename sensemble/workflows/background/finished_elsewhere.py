"""This module tells whether another command has finished the work of a stopped or failed task."""

from sensemble.platform.storage.tags import Tag
from sensemble.platform.tracking.experiment import Experiment
from sensemble.platform.tracking.records import Record, Run
from sensemble.workflows.background.task import BackgroundTask


def is_finished_elsewhere(task: BackgroundTask, experiment: Experiment) -> bool:
    """Tell whether the task's study or runs have been finished since it was launched."""
    launched = int(task.folder.name) / 1e9
    if task.request.method == "search":
        return _is_study_finished(task, experiment, launched)
    if runs := task.begun.unfinished_runs:
        return all(_has_wanted_folds(experiment.named(run_id), task) for run_id in runs)
    # It ended before it opened a run, so there is only a name to go by.
    is_name_known = task.request.options.get("name") or not task.request.changes
    record = experiment.named(task.request.name) if is_name_known else None
    return record is not None and _has_wanted_folds(record, task) and _last_began(record) > launched


def _is_study_finished(task: BackgroundTask, experiment: Experiment, launched: float) -> bool:
    from sensemble.search.storage import Studies, has_only_failures

    studies = Studies(experiment)
    if task.study in studies.names() and not has_only_failures(studies.load(task.study)):
        names = [task.study]
    else:  # mending the file may have given the study a suffix
        names = studies.editions(task.request.name)
    return any((studies.finished_at(name) or 0) > launched for name in names)


def _has_wanted_folds(record: Record | None, task: BackgroundTask) -> bool:
    if not isinstance(record, Run):
        return record is not None
    wanted = task.request.options.get("folds")
    has_them = isinstance(wanted, list) and any(
        wanted and set(wanted) <= folds.keys() for folds in record.outputs.values()
    )
    return has_them or record.tags[Tag.STATUS] == "complete"


def _last_began(record: Record) -> float:
    """Return the time at which the record, or the latest of its folds, was begun."""
    folds = (child for folds in record.entry.fold_runs.values() for child in folds.values())
    entries = filter(None, [record.entry, *map(record.store.reader.entry, folds)])
    return max(entry.started for entry in entries) / 1000
