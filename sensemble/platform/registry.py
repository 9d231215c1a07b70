"""Names and versions: one dataset's part of the MLflow model registry."""

from sensemble.core.errors import SensembleError
from sensemble.platform.entries import CHAMPION, Entry
from sensemble.platform.store import Store
from sensemble.platform.tags import Tag

_ESCAPES = {ord(character): f"%{ord(character):02X}" for character in "%/:"}


class Registry:
    def __init__(self, store: Store, dataset: str, experiment: str) -> None:
        self._store, self._experiment = store, experiment
        self._prefix = dataset.replace(".", "%2E") + "."

    def register(self, run: Entry, description: str = "") -> None:
        """Make the run the newest version of its name, unless it is a version of it already."""
        from mlflow.exceptions import MlflowException

        client, model = self._store.client, self.model_name(run.name)
        tags = {Tag.EXPERIMENT: self._experiment, Tag.NAME: run.name}
        with self._store.locks.holding(f"model {model}"):  # get-or-create races
            found = client.search_model_versions(f"run_id = '{run.run_id}'")
            if any(version.name == model for version in found):
                return
            try:
                client.create_registered_model(model, tags)
            except MlflowException as error:
                if error.error_code != "RESOURCE_ALREADY_EXISTS":
                    raise
            client.create_model_version(
                model,
                run.artifact_uri,
                run.run_id,
                tags,
                description=description,
                await_creation_for=0,
            )
            if description:
                client.update_registered_model(model, description)

    def withdraw(self, name: str, version: int | None) -> None:
        self._store.client.delete_model_version(self.model_name(name), str(version))

    def crown(self, name: str, version: int | None) -> None:
        client = self._store.client
        with self._store.locks.holding(f"champion {self._experiment}"):
            versions = self._store.reader.versions(self._experiment)
            client.set_registered_model_alias(self.model_name(name), CHAMPION, str(version))
            for other in versions:
                if other.is_champion and other.name != name:
                    client.delete_registered_model_alias(self.model_name(other.name), CHAMPION)

    def model_name(self, name: str) -> str:
        """`radar.final`. MLflow's names are global, and may hold neither `/` nor `:`."""
        return self._prefix + name.translate(_ESCAPES)


def check_name(name: str) -> None:
    if name == CHAMPION:
        raise SensembleError(f"'{CHAMPION}' stands for the blend to ship. Choose another name.")
    is_plain = name.isprintable() and name == name.strip() and 0 < len(name) <= 120
    if not is_plain or "," in name or "@" in name:
        raise SensembleError(
            f"{name!r} cannot name a run or a blend. Use up to 120 characters, without a comma "
            "(which separates members), an @ (which marks a version) or spaces at the ends."
        )
