"""`rm` removes runs, blends and datasets.

One tag hides a run first. So after a kill it is either whole or unlisted, and the next `rm`
deletes what is left of it.
"""

import shlex
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

from sensemble.core.errors import SensembleError, counted, listing
from sensemble.core.hashing import fingerprint
from sensemble.platform.storage.entries import Entry, every_page
from sensemble.platform.storage.store import weights_lock
from sensemble.platform.storage.tags import Kind, Tag
from sensemble.platform.tracking.experiment import Experiment
from sensemble.platform.tracking.records import Record, Run, SavedBlend


@dataclass(frozen=True)
class Removal:
    """Describes what `Workspace.rm` or `Workspace.rm_data` removed, or would remove.

    Attributes:
        data: The name of the dataset that was removed, or None.
        runs: The runs' names.
        blends: The blends' names.
        studies: The studies' names.
        notes: What else changes, in sentences.
    """

    data: str | None = None
    runs: list[str] = field(default_factory=list)
    blends: list[str] = field(default_factory=list)
    studies: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def summary(self) -> dict[str, Any]:
        """Describe the removal, as `sensemble rm --json` does.

        Returns:
            Its fields, as plain values.
        """
        return asdict(self)

    def __str__(self) -> str:
        kinds = {"blend": self.blends, "run": self.runs, "study": self.studies}
        parts = [f"the dataset {self.data}"] if self.data else []
        for kind, names in kinds.items():
            many = f"{len(names):,} studies" if kind == "study" else counted(len(names), kind)
            if names:
                parts.append(
                    f"{many}: {listing(names, 10)}" if names[1:] else f"the {kind} {names[0]}"
                )
        return "; ".join(parts)


def _wanted_by(
    experiment: Experiment, names: Sequence[str]
) -> tuple[dict[str, Record], list[Entry]]:
    """Find the records by name, and apart from them those whose removal was interrupted.

    A repeated `rm NAME` must finish with the same run, though NAME now means an older version.
    """
    begun = _hidden(experiment)
    if any(run.tags.get(Tag.LAST_REMOVED) == fingerprint(sorted(names)) for run in begun):
        return {}, begun  # the others may be gone altogether
    begun = [run for run in begun if {run.tags[Tag.REMOVED_AS], run.run_id} & set(names)]
    taken = {name for run in begun for name in (run.tags[Tag.REMOVED_AS], run.run_id)}
    return {name: experiment.get(name) for name in names if name not in taken}, begun


def remove(experiment: Experiment, names: Sequence[str], dry_run: bool) -> Removal:
    """Remove runs and blends with their files, unless something that stays needs one of them."""
    with ExitStack() as locks:
        locks.enter_context(experiment.store.locks.holding(weights_lock(experiment.id)))
        wanted, begun = _wanted_by(experiment, names)
        records = {record.run_id: (name, record) for name, record in wanted.items()}
        leaving = [record for _, record in records.values()]
        for record in leaving:
            locks.enter_context(experiment.left_alone(record))
        _require_unneeded(experiment, leaving)
        removal = Removal(
            runs=[record.name for record in leaving if isinstance(record, Run)],
            blends=[record.name for record in leaving if isinstance(record, SavedBlend)],
            notes=_consequences(experiment, leaving),
        )
        for entry in begun:
            is_blend = Tag.STATUS not in entry.tags
            (removal.blends if is_blend else removal.runs).append(entry.tags[Tag.REMOVED_AS])
        if dry_run:
            return removal
        in_order = sorted(records.values(), key=lambda pair: _order(pair[1]))
        for name, record in in_order:
            last = (
                {Tag.LAST_REMOVED: fingerprint(sorted(names))} if record is in_order[-1][1] else {}
            )
            _hide(experiment, record, name, last)
    _delete_hidden(experiment)
    return removal


def remove_experiment(experiment: Experiment) -> None:
    """Delete all of a dataset's runs, blends and registered models, and free its name."""
    from mlflow.entities import ViewType

    client, store = experiment.client, experiment.store
    with store.locks.holding(weights_lock(experiment.id)):
        for record in sorted([*experiment.blends(), *experiment.runs(None)], key=_order):
            _hide(experiment, record, record.name, {})
        experiment.registry.delete_models()
        search = partial(client.search_runs, [experiment.id], run_view_type=ViewType.ALL)
        for run in every_page(search):
            _delete_files(experiment, run.info.run_id, run.info.artifact_uri)
        _delete_logged_models(experiment, None)
        # MLflow keeps a deleted experiment's name taken, and lets nobody change it afterwards.
        client.rename_experiment(
            experiment.id, f"{experiment.data.title} (removed {experiment.id})"
        )
        client.set_experiment_tag(experiment.id, Tag.IDENTITY, "removed")
        client.delete_experiment(experiment.id)


def _order(record: Record) -> int:
    """Order records so that none is hidden before those that need it."""
    return 0 if isinstance(record, SavedBlend) else 1 if Tag.CV_RUN in record.tags else 2


def _require_unneeded(experiment: Experiment, leaving: Sequence[Record]) -> None:
    gone = {record.run_id: record for record in leaving}
    blends = [blend for blend in experiment.blends() if blend.run_id not in gone]
    champion = experiment.champion()
    if champion and champion.run_id in gone and blends:
        raise SensembleError(
            f"'{champion.name}' is the champion. Promote another blend, or roll back, first."
        )
    if not any(isinstance(record, Run) for record in leaving):
        return
    needs: list[tuple[Record, str | None]] = [
        (blend, member.run_id) for blend in blends for member, _ in blend.tree.shares()
    ]
    needs += [(run, run.cv_run_id) for run in experiment.runs(None) if run.run_id not in gone]
    for run_id, record in gone.items():
        if users := list(dict.fromkeys(user.name for user, needed in needs if needed == run_id)):
            words = ["sensemble", "rm", *users, record.name, "--data", experiment.data.name]
            advice = f"To remove them together, run `{shlex.join(words)}`."
            if champion and champion.name in users and len(blends) > len(users):
                advice = f"First promote another blend than '{champion.name}'. {advice}"
            raise SensembleError(f"'{record.name}' is needed by {listing(users)}. {advice}")


def _consequences(experiment: Experiment, leaving: Sequence[Record]) -> list[str]:
    gone, notes = {record.run_id for record in leaving}, []
    records = [*experiment.runs(None), *experiment.blends()]
    newest = {record.registered_name: record for record in records if record.run_id not in gone}
    for record in leaving:
        if (heir := newest.get(record.name)) and heir.version:
            notes.append(f"The name '{record.name}' passes to its version {heir.version}.")
    if (champion := experiment.champion()) and champion.run_id in gone:
        notes.append(f"'{champion.name}' is the champion, and no other blend takes its place.")
    return notes


def _hide(experiment: Experiment, record: Record, name: str, tags: dict[str, str]) -> None:
    experiment.log(record.run_id, tags={Tag.KIND: Kind.DRAFT, Tag.REMOVED_AS: name, **tags})


def _hidden(experiment: Experiment) -> list[Entry]:
    drafts = experiment.store.reader.tagged(experiment.id, Tag.KIND, Kind.DRAFT)
    hidden = (run for run in drafts if Tag.REMOVED_AS in run.tags)
    return sorted(hidden, key=lambda run: Tag.LAST_REMOVED in run.tags)


def _delete_hidden(experiment: Experiment) -> None:
    """Delete each hidden run after its versions and children, so that no part is forgotten."""
    reader = experiment.store.reader
    with experiment.store.locks.holding(f"removal {experiment.id}"):
        for run in _hidden(experiment):
            experiment.registry.withdraw_all(run.run_id)
            parts = [*reader.tagged(experiment.id, Tag.PARENT, run.run_id), run]
            _delete_logged_models(experiment, {part.run_id for part in parts})
            for part in parts:
                _delete_files(experiment, part.run_id, part.artifact_uri)
                experiment.client.delete_run(part.run_id)


def _delete_files(experiment: Experiment, run_id: str, uri: str) -> None:
    experiment.store.artifacts.delete_all(uri, run_id)
    for checkpoint in experiment.folder.checkpoints.glob(f"{run_id}-*.safetensors"):
        checkpoint.unlink(missing_ok=True)


def _delete_logged_models(experiment: Experiment, run_ids: set[str] | None) -> None:
    """Delete the models that autologging stored beside these runs, or beside any."""
    client = experiment.client
    for model in list(every_page(partial(client.search_logged_models, [experiment.id]))):
        if run_ids is None or model.source_run_id in run_ids:
            experiment.store.artifacts.delete_all(model.artifact_location, model.model_id)
            client.delete_logged_model(model.model_id)
