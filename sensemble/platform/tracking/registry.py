"""This module keeps one dataset's names and versions in the MLflow model registry."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from sensemble.core.errors import SensembleError
from sensemble.platform.storage import lengths
from sensemble.platform.storage.entries import CHAMPION, Entry, Version
from sensemble.platform.storage.store import Store
from sensemble.platform.storage.tags import Tag
from sensemble.platform.tracking import listings, promotions
from sensemble.platform.tracking.naming import given_name, names_of
from sensemble.platform.tracking.promotions import Action, Promotion, champion_among

_ESCAPES = {ord(character): f"%{ord(character):02X}" for character in "%/:"}


class ModelRegistry:
    """This registry has one model for each name, and one version for each run of that name."""

    def __init__(self, store: Store, dataset: str, experiment: str) -> None:
        self._store, self._experiment = store, experiment
        self._prefix = dataset.replace(".", "%2E") + "."
        self._ours = f"tags.`{Tag.EXPERIMENT}` = '{experiment}'"

    def register(self, run: Entry, description: str = "") -> None:
        """Make the run the newest version of its name, unless it is a version of it already."""
        name = given_name(run)
        with self._store.locks.holding(f"registry {self._experiment}"):  # get-or-create races
            versions = self._versions()
            names = {version.name for version in versions if version.run_id == run.run_id}
            # An earlier release's run may have been renamed, and then its given name is unknown.
            if name in names or (names and Tag.NAME not in run.tags):
                return
            for other in self._renamed_from_or_to(name, run, versions):
                self._add_version(other, other.name, versions)
                versions = self._versions()
            self._add_version(run, name, versions, description)

    def withdraw(self, name: str, version: int | None) -> None:
        """Delete a registered version."""
        self._store.client.delete_model_version(self._version(name, version).model, str(version))

    def register_as(self, run: Entry, name: str) -> None:
        """Register a run under one more name, which takes its description and any champion mark."""
        client, (first, *_) = self._store.client, self._versions_of(run.run_id)
        description = client.get_model_version(first.model, str(first.number)).description
        self.register(replace(run, tags=run.tags | {Tag.NAME: name}), description or "")
        with self._store.locks.holding(f"champion {self._experiment}"):
            champion = champion_among(self._versions(), self._recorded)
            if champion and champion.run_id == run.run_id:
                new = next(each for each in self._versions_of(run.run_id) if each.name == name)
                client.set_registered_model_alias(new.model, CHAMPION, str(new.number))

    def withdraw_all(self, run_id: str, but: str | None = None) -> None:
        """Delete a run's versions, except that of one name. Their numbers are not used again."""
        for version in self._versions_of(run_id):
            if version.name != but:
                self._store.client.delete_model_version(version.model, str(version.number))

    def delete_models(self) -> None:
        """Delete all the dataset's registered models."""
        client = self._store.client
        while models := client.search_registered_models(self._ours):
            for model in models:
                client.delete_registered_model(model.name)

    def uri(self, name: str, version: int | None) -> str:
        """Return the address by which MLflow loads a version."""
        return f"models:/{self._version(name, version).model}/{version}"

    def set_champion(
        self, name: str, version: int | None, action: Action = "promote", reason: str | None = None
    ) -> None:
        """Move the `champion` alias to a version, and record that.

        While two models have the alias, the earlier champion still counts. So a kill leaves the
        move either undone or done.
        """
        with self._store.locks.holding(f"champion {self._experiment}"):
            versions, new = self._versions(), self._version(name, version)
            old = champion_among(versions, self._recorded)
            self._record(promotions.unrecorded(self._recorded(), old))
            self._unmark(stray for stray in versions if stray.is_champion and stray != old)
            self._store.client.set_registered_model_alias(new.model, CHAMPION, str(version))
            self._unmark([old] if old and old.model != new.model else [])
            if old is None or old.run_id != new.run_id:
                self._record([promotions.happening_now(action, new, reason)])

    def history(self) -> list[Promotion]:
        """List the changes of the champion, oldest first, with each blend's present name."""
        versions, history = self._versions(), self._recorded()
        history += promotions.unrecorded(history, champion_among(versions, lambda: history))
        names = {version.run_id: f"{version.name}@{version.number}" for version in versions}
        return [replace(change, name=names.get(change.run_id, change.name)) for change in history]

    def rewrite_history(self, history: Sequence[Promotion]) -> None:
        """Replace the history, as when runs have moved to this store or a draft blend has gone."""
        with self._store.locks.holding(f"champion {self._experiment}"):
            stale = promotions.recorded(self._store.reader.experiment_tags(self._experiment))
            kept = 0
            for old, new in zip(stale.values(), history, strict=False):
                if replace(old, name=new.name) != new:
                    break
                kept += 1
            for key in reversed(list(stale)[kept:]):
                self._store.client.delete_experiment_tag(self._experiment, key)
            self._record(history[kept:])

    def model_name(self, name: str) -> str:
        """Return a name such as `radar.final`. MLflow's are global, and forbid `/` and `:`."""
        return lengths.shortened(self._prefix + name.translate(_ESCAPES), lengths.NAME)

    def names_dataset(self) -> bool:
        """Return whether any of the experiment's registered models is named after this dataset."""
        models = self._store.client.search_registered_models(self._ours)
        return any(model.name.startswith(self._prefix) for model in models)

    def _versions(self) -> list[Version]:
        return self._store.reader.versions(self._experiment)

    def _versions_of(self, run_id: str) -> list[Version]:
        return [version for version in self._versions() if version.run_id == run_id]

    def _unmark(self, versions: Iterable[Version]) -> None:
        for version in versions:
            self._store.client.delete_registered_model_alias(version.model, CHAMPION)

    def _recorded(self) -> list[Promotion]:
        return promotions.read(self._store.reader, self._experiment)

    def _record(self, changes: Sequence[Promotion]) -> None:
        for change in changes:
            keys = promotions.recorded(self._store.reader.experiment_tags(self._experiment))
            self._store.client.set_experiment_tag(
                self._experiment, *promotions.next_tag(keys, change)
            )

    def _renamed_from_or_to(
        self, name: str, run: Entry, versions: Sequence[Version]
    ) -> list[Entry]:
        """List the renamed runs that a new version of `name` would displace.

        Registering them under their new names keeps those names, and keeps them eligible for
        blends.
        """
        namesakes = self._store.reader.tagged(self._experiment, Tag.RUN_NAME, name)
        holders = {version.run_id for version in versions if version.name == name}
        if holders | {run.run_id} == {entry.run_id for entry in namesakes} | {run.run_id}:
            return []  # the usual case, which needs no listing of every run
        runs = listings.current(self._store, self._experiment).runs
        versioned = {version.run_id for version in versions} - {run.run_id}
        names = names_of([entry for entry in runs.values() if entry.run_id in versioned], versions)
        return [
            runs[run_id]
            for run_id, other in names.items()
            if other.renamed and name in (other.registered, other.renamed)
        ]

    def _add_version(
        self, run: Entry, name: str, versions: Sequence[Version], description: str = ""
    ) -> None:
        from mlflow.exceptions import MlflowException

        client, tags = self._store.client, {Tag.EXPERIMENT: self._experiment, Tag.NAME: name}
        if earlier := [version for version in versions if version.name == name]:
            model = earlier[-1].model
        else:
            try:
                client.create_registered_model(model := self.model_name(name), tags)
            except MlflowException as error:
                if error.error_code != "RESOURCE_ALREADY_EXISTS":
                    raise
        description = lengths.first_lines(description, lengths.DESCRIPTION)
        create = partial(client.create_model_version, model, run.artifact_uri, await_creation_for=0)
        wanted_name, _, wanted = run.tags.get(Tag.LEAST_VERSION, "").rpartition("@")
        used = max((version.number for version in earlier), default=0)
        while wanted_name == name and used + 1 < int(wanted):  # MLflow only counts upwards
            used = int(create().version)
            client.delete_model_version(model, str(used))
        create(run.run_id, tags, description=description)
        if description:
            client.update_registered_model(model, description)

    def _version(self, name: str, number: int | None) -> Version:
        for version in self._versions():
            if (version.name, version.number) == (name, number):
                return version
        raise SensembleError(
            f"'{name}@{number}' has just been deleted in MLflow. Repeat the command."
        )
