"""What MLflow has on record, as plain values, and the questions that are asked of it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from pydantic_core import from_json

from sensemble.platform.storage.tags import COSTS, Tag
from sensemble.scoring.outputs import Output

CHAMPION = "champion"


@dataclass(frozen=True, eq=False)
class Entry:
    """One MLflow run."""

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
    """In a survey, differs whenever the run has changed."""

    @cached_property
    def params(self) -> dict[str, str]:
        return self.read_params()

    @cached_property
    def fold_runs(self) -> dict[Output, dict[int, str]]:
        """For each output, the child run of each finished fold."""
        found: dict[Output, dict[int, str]] = {}
        for tag, run_id in self._tags_under(Tag.FOLD_RUN).items():
            fold, *output = tag.split("/")
            found.setdefault(Output(*output), {})[int(fold)] = run_id
        return found

    @property
    def files(self) -> dict[str, str]:
        """Each artifact's path and checksum."""
        return self._tags_under(Tag.FILE)

    @cached_property
    def trials(self) -> list[tuple[str, int]]:
        """The study and the number of each trial that asked for the run."""
        listed = self.tags.get(Tag.TRIALS, "")
        earlier = from_json(listed[: listed.rfind("}") + 1] or "[]", allow_partial=True)
        tagged = self._tags_under(Tag.TRIAL).items()
        return sorted(
            {(trial["study"], trial["number"]) for trial in earlier}
            | {(study, int(key.partition("/")[2])) for key, study in tagged}
        )

    @cached_property
    def totals(self) -> dict[str, float]:
        """Earlier releases kept each output's score here too, so MLflow may have cut it short."""
        text = self.tags.get(Tag.TOTALS, "{}")
        if text.endswith("}"):
            return from_json(text)
        costs = {name: self.metrics[name] for name in COSTS if name in self.metrics}
        return costs | from_json(text.rpartition(",")[0] + "}")

    def _tags_under(self, prefix: str) -> dict[str, str]:
        return {key[len(prefix) :]: its for key, its in self.tags.items() if key.startswith(prefix)}


@dataclass(frozen=True)
class Heading:
    """One MLflow experiment."""

    id: str
    created: int | None
    is_deleted: bool
    identity: str | None


@dataclass(frozen=True)
class Version:
    name: str
    number: int
    run_id: str
    is_champion: bool


class Reader(Protocol):
    """Runs and versions come oldest first, and lists leave out the runs that were deleted."""

    def experiment(self, name: str) -> Heading | None: ...

    def entry(self, run_id: str) -> Entry | None: ...

    def tagged(self, experiment: str, tag: str, value: str) -> list[Entry]: ...

    def survey(self, experiment: str, known: Mapping[str, Entry]) -> dict[str, Entry]:
        """The configurations and blends, by id. Those that are `known` need not be read again."""

    def versions(self, experiment: str) -> list[Version]:
        """With those whose runs are gone."""
