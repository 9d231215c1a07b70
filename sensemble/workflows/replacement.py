"""Decides which runs no longer count, because a later run stands for them."""

from collections.abc import Sequence
from functools import cache

from sensemble.platform.storage.tags import Tag
from sensemble.platform.tracking.records import Run


def not_replaced(runs: Sequence[Run]) -> list[Run]:
    """Drop each run that a refit, a later import or a later trainer replaces, keeping the order."""
    complete = [run for run in runs if run.status == "complete"]
    replaced = _imported_again(runs) | _trained_again(complete)
    return [run for run in one_of_each_twin(runs) if run.run_id not in replaced] or list(runs)


def one_of_each_twin(runs: Sequence[Run]) -> list[Run]:
    """Of the runs that have the same OOF predictions, keep the newest refit."""

    def claim(run: Run) -> tuple[bool, bool, int]:
        return run.status == "complete", run.cv_run_id is not None, run.entry.started

    kept = {run.oof_source: run for run in sorted(runs, key=claim)}
    return [run for run in runs if kept[run.oof_source] is run]


def _imported_again(runs: Sequence[Run]) -> set[str]:
    """Find the ids of the runs without models whose name has a newer version.

    A partial version does not replace a complete one.
    """
    complete_last = sorted(runs, key=lambda run: (run.status == "complete", _when(run)))
    newest = {run.registered_name: run for run in complete_last}
    return {
        run.run_id
        for run in runs
        if not run.has_models and _when(run) < _when(newest[run.registered_name])
    }


def _when(run: Run) -> tuple[int, int]:
    return run.entry.started, run.version or 0


def _trained_again(runs: Sequence[Run]) -> set[str]:
    """Find the ids of the runs whose recipe a later version of the trainer has trained too."""
    versions = {run.run_id: int(run.tags.get(Tag.TRAINER_VERSION, 0)) for run in runs}

    @cache
    def later_values(version: int, keys: tuple[str, ...]) -> set[tuple[str | None, ...]]:
        """Compare only the earlier run's keys, since a later recipe may have more."""
        later = (run for run in runs if versions[run.run_id] > version)
        return {tuple(map(run.params.get, keys)) for run in later}

    latest = max(versions.values(), default=0)
    return {
        run.run_id
        for run in runs
        if 0 < (version := versions[run.run_id]) < latest
        and tuple(run.params.values()) in later_values(version, tuple(run.params))
    }
