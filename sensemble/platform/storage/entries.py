"""This module holds MLflow's records as plain values, and the protocol for reading them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from pydantic_core import from_json

from sensemble.platform.storage.tags import COSTS, Tag
from sensemble.scoring.outputs import Output

CHAMPION = "champion"


@dataclass(frozen=True, eq=False)
class Entry:
    """An entry is a snapshot of one MLflow run."""

    run_id: str
    experiment_id: str
    name: str
    started: int
    is_deleted: bool
    artifact_uri: str
    tags: dict[str, str]
    metrics: dict[str, float]
    read_params: Callable[[], dict[str, str]]
    mark: object = None
    """This value, set by `Reader.survey`, changes whenever the run does."""

    @cached_property
    def params(self) -> dict[str, str]:
        """The run's params are read on first use."""
        return self.read_params()

    @cached_property
    def fold_runs(self) -> dict[Output, dict[int, str]]:
        """This maps each output and finished fold to the id of its child run."""
        run_ids: dict[Output, dict[int, str]] = {}
        for tag, run_id in self._tags_under(Tag.FOLD_RUN).items():
            fold, *output = tag.split("/")
            run_ids.setdefault(Output(*output), {})[int(fold)] = run_id
        return run_ids

    @property
    def files(self) -> dict[str, str]:
        """This maps each artifact's path to its checksum."""
        values = {key: value.partition(" ") for key, value in self._tags_under(Tag.FILE).items()}
        return {path or key: checksum for key, (checksum, _, path) in values.items()}

    @cached_property
    def trials(self) -> list[tuple[str, int]]:
        """This lists the study and number of each trial that used the run."""
        listed = self.tags.get(Tag.TRIALS, "")
        earlier = from_json(listed[: listed.rfind("}") + 1] or "[]", allow_partial=True)
        tagged = self._tags_under(Tag.TRIAL).items()
        return sorted(
            {(trial["study"], trial["number"]) for trial in earlier}
            | {(study, int(key.partition("/")[2])) for key, study in tagged}
        )

    @cached_property
    def totals(self) -> dict[str, float]:
        """These are the run's summed costs. MLflow may have truncated an older release's tag."""
        text = self.tags.get(Tag.TOTALS, "{}")
        if text.endswith("}"):
            return from_json(text)
        costs = {name: self.metrics[name] for name in COSTS if name in self.metrics}
        return costs | from_json(text.rpartition(",")[0] + "}")

    def _tags_under(self, prefix: str) -> dict[str, str]:
        return {
            key[len(prefix) :]: value for key, value in self.tags.items() if key.startswith(prefix)
        }


@dataclass(frozen=True)
class ExperimentEntry:
    """A heading is a snapshot of one MLflow experiment, without its runs."""

    id: str
    created: int | None
    is_deleted: bool
    identity: str | None


@dataclass(frozen=True)
class Version:
    """A version is a run's entry in the MLflow model registry."""

    name: str
    number: int
    run_id: str
    is_champion: bool
    model: str
    """The name of its registered model, which MLflow's UI may have changed."""


class Point(NamedTuple):
    """A point of a metric's curve, with the milliseconds since 1970 at which it was logged."""

    name: str
    value: float
    time: int
    step: int


class Reader(Protocol):
    """A reader queries MLflow. Lists come oldest first, and leave out deleted runs."""

    def experiment(self, name: str) -> ExperimentEntry | None:
        """Return the experiment of this name, if there is one."""

    def entry(self, run_id: str) -> Entry | None:
        """Return a run, even a deleted one, or None if it is gone for good."""

    def tagged(self, experiment: str, tag: str, value: str) -> list[Entry]:
        """List an experiment's runs that have this tag value."""

    def points(self, run_id: str) -> list[Point]:
        """List the points of all of a run's metrics, in any order."""

    def experiment_tags(self, experiment: str) -> dict[str, str]:
        """Return an experiment's tags."""

    def survey(self, experiment: str, known: Mapping[str, Entry]) -> dict[str, Entry]:
        """Return the top-level runs and blends by id, reusing `known` ones if unchanged."""

    def versions(self, experiment: str) -> list[Version]:
        """List an experiment's registered versions, even those whose runs are gone."""


def every_page(search: Callable[..., Any]) -> Iterator[Any]:
    """Yield the results of one of MLflow's searches, which come a page at a time."""
    yield from (page := search())
    while page.token:
        yield from (page := search(page_token=page.token))
