"""Names and versions: one dataset's part of the MLflow model registry."""

from dataclasses import dataclass

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from sensemble.core.errors import SensembleError
from sensemble.platform.folder import Folder
from sensemble.platform.store import every_page

CHAMPION = "champion"
_EXPERIMENT, _NAME = "sensemble.experiment", "sensemble.name"
_ESCAPES = {ord(character): f"%{ord(character):02X}" for character in "%/:"}


@dataclass(frozen=True)
class Version:
    name: str
    number: int
    run_id: str


class Registry:
    def __init__(self, folder: Folder, client: MlflowClient, dataset: str, experiment: str) -> None:
        self._folder, self._client, self._experiment = folder, client, experiment
        self._prefix = dataset.replace(".", "%2E") + "."
        self._ours = f"tags.`{_EXPERIMENT}` = '{experiment}'"

    def versions(self) -> list[Version]:
        """Oldest first within each name. MLflow keeps the versions of deleted runs."""
        found = every_page(
            lambda token: self._client.search_model_versions(self._ours, page_token=token)
        )
        versions = [
            Version(item.tags[_NAME], int(item.version), str(item.run_id)) for item in found
        ]
        return sorted(versions, key=lambda version: version.number)

    def register(self, name: str, run_id: str, description: str = "") -> None:
        """Make the run the newest version of `name`, unless it is a version of it already."""
        model, tags = self._model_name(name), {_EXPERIMENT: self._experiment, _NAME: name}
        with self._folder.lock("registry"):  # get-or-create races
            found = self._client.search_model_versions(f"run_id = '{run_id}'")
            if any(version.name == model for version in found):
                return
            try:
                self._client.create_registered_model(model, tags)
            except MlflowException as error:
                if error.error_code != "RESOURCE_ALREADY_EXISTS":
                    raise
            source = self._client.get_run(run_id).info.artifact_uri
            self._client.create_model_version(model, source, run_id, tags, description=description)
            if description:
                self._client.update_registered_model(model, description)

    def withdraw(self, name: str, version: int | None) -> None:
        self._client.delete_model_version(self._model_name(name), str(version))

    def champion(self) -> str | None:
        """The run id of the blend to ship."""
        for model in self._champions():
            return self._client.get_model_version_by_alias(model, CHAMPION).run_id
        return None

    def crown(self, name: str, version: int | None) -> None:
        with self._folder.lock("registry"):
            for model in self._champions():
                self._client.delete_registered_model_alias(model, CHAMPION)
            self._client.set_registered_model_alias(self._model_name(name), CHAMPION, str(version))

    def _champions(self) -> list[str]:
        models = every_page(
            lambda token: self._client.search_registered_models(self._ours, 1000, page_token=token)
        )
        return [model.name for model in models if CHAMPION in model.aliases]

    def _model_name(self, name: str) -> str:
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
