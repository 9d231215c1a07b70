"""This module keeps one dataset's names and versions in the MLflow model registry."""

from collections.abc import Sequence

from sensemble.core.errors import SensembleError
from sensemble.platform.storage import lengths
from sensemble.platform.storage.entries import CHAMPION, Entry, Version
from sensemble.platform.storage.store import Store
from sensemble.platform.storage.tags import Tag
from sensemble.platform.tracking import listings
from sensemble.platform.tracking.naming import given_name, names_of

_ESCAPES = {ord(character): f"%{ord(character):02X}" for character in "%/:"}


class ModelRegistry:
    """This registry has one model for each name, and one version for each run of that name."""

    def __init__(self, store: Store, dataset: str, experiment: str) -> None:
        self._store, self._experiment = store, experiment
        self._prefix = dataset.replace(".", "%2E") + "."

    def register(self, run: Entry, description: str = "") -> None:
        """Make the run the newest version of its name, unless it is a version of it already."""
        name, reader = given_name(run), self._store.reader
        with self._store.locks.holding(f"registry {self._experiment}"):  # get-or-create races
            versions = reader.versions(self._experiment)
            names = {version.name for version in versions if version.run_id == run.run_id}
            # An earlier release's run may have been renamed, and then its given name is unknown.
            if name in names or (names and Tag.NAME not in run.tags):
                return
            for other in self._renamed_from_or_to(name, run, versions):
                self._add_version(other, other.name, versions)
                versions = reader.versions(self._experiment)
            self._add_version(run, name, versions, description)

    def withdraw(self, name: str, version: int | None) -> None:
        """Delete a registered version."""
        model = self._model_of(self._version(name, version))
        self._store.client.delete_model_version(model, str(version))

    def set_champion(self, name: str, version: int | None) -> None:
        """Give a version the `champion` alias, and remove the alias from any other."""
        client = self._store.client
        with self._store.locks.holding(f"champion {self._experiment}"):
            versions = self._store.reader.versions(self._experiment)
            model = self._model_of(self._version(name, version))
            client.set_registered_model_alias(model, CHAMPION, str(version))
            for other in {self._model_of(other) for other in versions if other.is_champion} - {
                model
            }:
                client.delete_registered_model_alias(other, CHAMPION)

    def model_name(self, name: str) -> str:
        """Return a name such as `radar.final`. MLflow's are global, and forbid `/` and `:`."""
        return lengths.shortened(self._prefix + name.translate(_ESCAPES), lengths.NAME)

    def names_dataset(self) -> bool:
        """Return whether any of the experiment's registered models is named after this dataset."""
        ours = f"tags.`{Tag.EXPERIMENT}` = '{self._experiment}'"
        models = self._store.client.search_registered_models(ours)
        return any(model.name.startswith(self._prefix) for model in models)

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
            model = self._model_of(earlier[-1])
        else:
            try:
                client.create_registered_model(model := self.model_name(name), tags)
            except MlflowException as error:
                if error.error_code != "RESOURCE_ALREADY_EXISTS":
                    raise
        description = lengths.first_lines(description, lengths.DESCRIPTION)
        client.create_model_version(
            model, run.artifact_uri, run.run_id, tags, description=description, await_creation_for=0
        )
        if description:
            client.update_registered_model(model, description)

    def _version(self, name: str, number: int | None) -> Version:
        for version in self._store.reader.versions(self._experiment):
            if (version.name, version.number) == (name, number):
                return version
        raise _deleted(name, number)

    def _model_of(self, version: Version) -> str:
        """Return the name of the version's registered model, which MLflow's UI may have changed."""
        for match in self._store.client.search_model_versions(f"run_id = '{version.run_id}'"):
            if (match.tags.get(Tag.NAME), int(match.version)) == (version.name, version.number):
                return match.name
        raise _deleted(version.name, version.number)


def _deleted(name: str, number: int | None) -> SensembleError:
    return SensembleError(f"'{name}@{number}' has just been deleted in MLflow. Repeat the command.")
