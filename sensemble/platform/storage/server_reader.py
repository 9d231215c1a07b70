"""This module reads through MLflow's client, which is the only way to a tracking server."""

from collections.abc import Mapping
from functools import partial

from mlflow import MlflowClient
from mlflow.entities import Run
from mlflow.exceptions import MlflowException

from sensemble.core.hashing import fingerprint
from sensemble.platform.storage.entries import (
    CHAMPION,
    Entry,
    ExperimentEntry,
    Point,
    Version,
    every_page,
)
from sensemble.platform.storage.tags import Kind, Tag


class ServerReader:
    """This `Reader` uses MLflow's client, so it works with any store."""

    def __init__(self, client: MlflowClient) -> None:
        self._client = client

    def experiment(self, name: str) -> ExperimentEntry | None:
        if (experiment := self._client.get_experiment_by_name(name)) is None:
            return None
        is_deleted = experiment.lifecycle_stage != "active"
        return ExperimentEntry(
            experiment.experiment_id,
            experiment.creation_time,
            is_deleted,
            experiment.tags.get(Tag.IDENTITY),
        )

    def entry(self, run_id: str) -> Entry | None:
        try:
            return _entry(self._client.get_run(run_id))
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return None

    def tagged(self, experiment: str, tag: str, value: str) -> list[Entry]:
        # MLflow's filters cannot escape a quote, so all but letters and digits match anything.
        pattern = "".join(letter if letter.isalnum() else "_" for letter in value)
        entries = self._search(experiment, f"tags.`{tag}` LIKE '{pattern}'")
        return [entry for entry in entries if entry.tags[tag] == value]

    def points(self, run_id: str) -> list[Point]:
        return [
            Point(name, point.value, point.timestamp, point.step)
            for name in self._client.get_run(run_id).data.metrics
            for point in self._client.get_metric_history(run_id, name)
        ]

    def experiment_tags(self, experiment: str) -> dict[str, str]:
        return self._client.get_experiment(experiment).tags

    def survey(self, experiment: str, known: Mapping[str, Entry]) -> dict[str, Entry]:
        kind = f"tags.`{Tag.KIND}`"
        entries = self._search(experiment, f"{kind} != '{Kind.FOLD}' AND {kind} != '{Kind.DRAFT}'")
        return {entry.run_id: entry for entry in entries}

    def versions(self, experiment: str) -> list[Version]:
        ours, client = f"tags.`{Tag.EXPERIMENT}` = '{experiment}'", self._client
        champions = {  # a version that is searched for comes without its aliases
            (model.name, str(model.aliases[CHAMPION]))
            for model in every_page(partial(client.search_registered_models, ours, 1000))
            if CHAMPION in model.aliases
        }
        versions = [
            Version(
                registered.tags[Tag.NAME],
                int(registered.version),
                registered.run_id,
                (registered.name, str(registered.version)) in champions,
                registered.name,
            )
            for registered in every_page(partial(client.search_model_versions, ours))
        ]
        return sorted(versions, key=lambda version: (version.number, version.name))

    def _search(self, experiment: str, condition: str) -> list[Entry]:
        order = ["attributes.start_time ASC"]
        search = partial(self._client.search_runs, [experiment], condition, order_by=order)
        return list(map(_entry, every_page(search)))


def _entry(run: Run) -> Entry:
    info, data = run.info, run.data
    facts = info.run_id, info.experiment_id, info.run_name, info.start_time
    mark = fingerprint(sorted(data.tags.items()), info.end_time)
    is_deleted = info.lifecycle_stage != "active"
    return Entry(
        *facts, is_deleted, info.artifact_uri, data.tags, data.metrics, data.params.copy, mark
    )
