"""Each dataset has one MLflow experiment, which creates its runs and finds them by name."""

import re
import shlex
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from sensemble.core.errors import SensembleError, listing, option, unknown
from sensemble.core.secrets import starred_setting
from sensemble.data.dataset import Dataset
from sensemble.data.quality.profile import Profile, profile_of
from sensemble.ensemble.tree import Member
from sensemble.platform.storage import artifact_roots, integrity, lengths, trust
from sensemble.platform.storage.entries import CHAMPION, Entry, ExperimentEntry, Point
from sensemble.platform.storage.outages import outages
from sensemble.platform.storage.store import Store, run_lock
from sensemble.platform.storage.tags import Kind, Tag, file_tags, keyed
from sensemble.platform.tracking import listings, naming
from sensemble.platform.tracking.records import Record, Run, SavedBlend
from sensemble.platform.tracking.registry import ModelRegistry
from sensemble.scoring.outputs import MAIN, Output

if TYPE_CHECKING:
    from mlflow import MlflowClient

_NOT_IN_KEYS = re.compile(r"[^\w .-]")
_SECONDS_FOR_A_GLANCE = 0.5
"""A listing takes a run's lock for a moment, to see whether the run is alive."""


class DeletedExperimentError(SensembleError):
    """The dataset's experiment was deleted in MLflow."""

    def __init__(self, data: Dataset, experiment_id: str) -> None:
        self.experiment_id = experiment_id
        super().__init__(
            f"The experiment '{data.title}' was deleted in MLflow. Restore it with `sensemble "
            f"doctor --fix --data {shlex.quote(data.name)}`, or add the data under a new name."
        )


class Experiment:
    """An experiment holds one dataset's runs and blends. It is created on first use."""

    def __init__(self, store: Store, data: Dataset) -> None:
        self.store, self.folder, self.data = store, store.folder, data
        heading = self._find_or_create()
        self._require_usable(heading)
        self.id, self.created = heading.id, heading.created
        self.registry = ModelRegistry(store, data.name, self.id)
        self._listed: dict[str, Entry] = {}

    @property
    def client(self) -> "MlflowClient":
        """This is the store's MLflow client, through which all writes go."""
        return self.store.client

    @cached_property
    def profile(self) -> Profile:
        """The profile summarises the training clips, so that new clips can be checked."""
        if not self.data.clips.sensors:
            return {}
        integrity.require_intact(self.data, self.folder.cache)
        return profile_of(self.data.clips, self.data.labels)

    def runs(self, output: Output | None = MAIN) -> list[Run]:
        """List the runs with this output (None for all), oldest first, failed ones included."""
        return [record for record in self._records(output) if isinstance(record, Run)]

    def blends(self) -> list[SavedBlend]:
        """List the saved blends, oldest first."""
        return [record for record in self._records(None) if isinstance(record, SavedBlend)]

    def find(self, name: str | Record, output: Output = MAIN) -> Run | SavedBlend:
        """Find a run or blend by `name`, `name@version`, run id or `champion`, or find it anew."""
        return self.find_all([name], output)[0]

    def find_all(
        self, wanted: Sequence[str | Record], output: Output = MAIN
    ) -> list[Run | SavedBlend]:
        """Find several runs or blends, each named as for `find`."""
        names = [entry.run_id if isinstance(entry, Record) else entry for entry in wanted]
        known = self._by_name(output)
        for name in names:
            if name in known:
                continue
            if isinstance(other := self.named(name), Run):
                has = listing(
                    f"view {available.view} with head {available.head}"
                    for available in sorted(other.outputs)
                )
                raise SensembleError(
                    f"'{name}' has no view {output.view} with head {output.head}, only: {has}. "
                    f"Choose with {option('view')} and {option('head')}."
                )
            choices = (record.name for record in self._records(output))
            raise SensembleError(unknown("run or blend", name, choices))
        return [known[name] for name in names]

    def named(self, name: str) -> Run | SavedBlend | None:
        """Find a run or blend whatever its outputs, or return None."""
        return self._by_name(None).get(name)

    def get(self, name: str) -> Run | SavedBlend:
        """Find a run or blend whatever its outputs. A run comes with one that it has."""
        if (record := self.named(name)) is None:
            if name == CHAMPION:
                raise SensembleError(f"'{self.data.name}' has no champion yet. Save a blend first.")
            choices = (record.name for record in self._records(None))
            raise SensembleError(unknown("run or blend", name, choices))
        if isinstance(record, Run) and record.outputs and MAIN not in record.outputs:
            return record.for_output(min(record.outputs))
        return record

    @contextmanager
    def left_alone(self, record: Record) -> Iterator[None]:
        """Keep other commands from writing to a run, or refuse if one is doing so."""

        def refuse(waited: float) -> None:
            if waited > _SECONDS_FOR_A_GLANCE:
                raise SensembleError(f"'{record.name}' is running. Wait for it, or stop it.")

        with ExitStack() as stack:
            if isinstance(record, Run):
                if self.store.is_claimed_elsewhere(record.entry):
                    raise SensembleError(
                        f"'{record.name}' is being written from another workspace. Wait for it, or "
                        "do this from there."
                    )
                stack.enter_context(self.store.locks.holding(run_lock(record.run_id), refuse))
            yield

    def entry(self, run_id: str) -> Entry:
        """Read an MLflow run, even a deleted one, since a saved blend may still use it."""
        if (entry := self.store.reader.entry(run_id)) is None:
            raise SensembleError(f"The run {run_id} was deleted from MLflow for good.")
        return entry

    def run(self, run_id: str) -> Run:
        """Read a run by its id."""
        return self._as_run(self.entry(run_id))

    def member(self, member: Member) -> Run:
        """Return the run that a blend's member is pinned to."""
        entry = self._listed.get(str(member.run_id))
        if not (entry and keyed(Tag.COMPLETE, member.output) in entry.tags):  # may be stale
            entry = self.entry(str(member.run_id))
        return self._as_run(entry).for_output(member.output)

    def champion(self) -> SavedBlend | None:
        """Return the blend that is marked as the one to ship, if there is one."""
        run_id = self._listing().champion
        return next((blend for blend in self.blends() if blend.run_id == run_id), None)

    def stamp(self) -> str:
        """Return a hash that changes whenever the runs or blends do."""
        return listings.current(self.store, self.id, is_poll=True).stamp

    def tagged(self, tag: str, value: str) -> list[Run]:
        """List the runs with this tag value, oldest first, including folds and drafts."""
        return list(map(self._as_run, self.store.reader.tagged(self.id, tag, value)))

    def check_name(self, name: str, kind: type[Record]) -> None:
        """Refuse an invalid name, or one that would be shared by a run and a blend."""
        naming.check_name(name)
        other, holder = (Kind.BLEND, "blend") if kind is Run else (Kind.CONFIGURATION, "run")
        is_taken = any(run.tags.get(Tag.KIND) == other for run in self.tagged(Tag.RUN_NAME, name))
        # A run that was renamed to a taken name keeps its old one, so it is no conflict.
        if is_taken and not isinstance(self.named(name), kind):
            raise SensembleError(f"A {holder} is already named '{name}'. Choose another name.")

    def require_ready_to_train(self) -> None:
        """Check the data and the artifact store now, so that training is not wasted."""
        integrity.require_intact(self.data, self.folder.cache)
        self._require_artifact_root()

    def trust_plugins(self, record: Run | SavedBlend) -> None:
        """From now on, let the plug-ins of this run, or of this blend's members, run here."""
        for member, _ in record.tree.shares():
            trust.trust(self.folder, self.member(member).plugins())

    def create_run(self, name: str, kind: str, tags: Mapping[str, str]) -> str:
        """Create an MLflow run with the standard tags, and return its id."""
        self._require_artifact_root()
        name = lengths.shortened(name, lengths.NAME)
        tags = {Tag.KIND: kind, Tag.FINGERPRINT: self.data.fingerprint, Tag.NAME: name, **tags}
        if self.data.simulated:
            tags[Tag.SIMULATED] = "true"
        return self.client.create_run(self.id, tags=_fitted(tags), run_name=name).info.run_id

    def discard(self, blend: SavedBlend) -> None:
        """Delete a blend that a better draft has replaced, as if it had never been saved."""
        history = self.registry.history()
        self.registry.rewrite_history([each for each in history if each.run_id != blend.run_id])
        self.registry.withdraw(blend.registered_name, blend.version)
        self.client.delete_run(blend.run_id)

    def log(
        self,
        run_id: str,
        *,
        metrics: Mapping[str, float] | None = None,
        step: int = 0,
        params: Mapping[str, object] | None = None,
        tags: Mapping[str, str] | None = None,
    ) -> None:
        """Log metrics, params and tags in one batch, shortening text to MLflow's limits."""
        from mlflow.entities import Metric, Param, RunTag
        from mlflow.exceptions import MlflowException

        now = int(time.time() * 1000)
        settings = [
            Param(
                lengths.shortened(_NOT_IN_KEYS.sub("_", key), lengths.KEY),
                lengths.shortened(starred_setting(key, value), lengths.PARAM),
            )
            for key, value in (params or {}).items()
        ]
        try:
            self.client.log_batch(
                run_id,
                [Metric(key, value, now, step) for key, value in (metrics or {}).items()],
                settings,
                [RunTag(key, value) for key, value in _fitted(tags or {}).items()],
                synchronous=True,
            )
        except MlflowException as error:
            raise SensembleError(f"MLflow refused to record this: {error.message}") from None

    def log_points(self, run_id: str, points: Iterable[Point]) -> None:
        """Log points of curves, in as few batches as MLflow allows."""
        from mlflow.entities import Metric

        self.client.log_batch(run_id, [Metric(*point) for point in points], synchronous=True)

    @contextmanager
    def artifacts(self, run_id: str) -> Iterator[Path]:
        """Yield a temporary folder, whose files then become the run's artifacts."""
        with outages(self.folder.root, OSError), self.folder.scratch() as draft:
            yield draft
            checksums = self.store.artifacts.store(self.entry(run_id), draft)
        self.log(run_id, tags=file_tags(checksums))

    def _find_or_create(self) -> ExperimentEntry:
        store, data = self.store, self.data
        heading = store.reader.experiment(data.title)
        if heading is not None and heading.identity == data.identity:
            return heading
        if heading := self._renamed() or heading:
            return heading
        with store.locks.holding(f"experiment {data.title}"):  # get-or-create races
            if store.reader.experiment(data.title) is None:
                tags = {
                    Tag.IDENTITY: data.identity,
                    Tag.NAME: data.title,
                    "mlflow.experimentKind": "custom_model_development",  # not the GenAI view
                }
                local_root = (self.folder.artifacts / data.name).as_uri()
                self.client.create_experiment(
                    data.title, None if store.addresses.server else local_root, tags
                )
        return self._find_or_create()

    def _renamed(self) -> ExperimentEntry | None:
        """Find the dataset's experiment if it was renamed in MLflow."""
        from mlflow.entities import ViewType

        data, same_data = self.data, f"tags.`{Tag.IDENTITY}` = '{self.data.identity}'"
        for experiment in self.client.search_experiments(ViewType.ALL, filter_string=same_data):
            if Tag.NAME in experiment.tags:
                is_ours = experiment.tags[Tag.NAME] == data.title
            else:  # older releases set no name tag, and the same data may have two names
                is_ours = (
                    unquote(experiment.artifact_location).endswith(f"/artifacts/{data.name}")
                    or ModelRegistry(
                        self.store, data.name, experiment.experiment_id
                    ).names_dataset()
                )
            if is_ours:
                return self.store.reader.experiment(experiment.name)
        return None

    def _require_artifact_root(self) -> None:
        self.store.require_shared_files(self.id)
        if self.store.addresses.runs is not None:
            artifact_roots.require_usable(f"{self._artifact_root}/RUN/artifacts")

    @cached_property
    def _artifact_root(self) -> str:
        return self.client.get_experiment(self.id).artifact_location

    def _require_usable(self, heading: ExperimentEntry) -> None:
        if heading.identity != self.data.identity:
            raise SensembleError(
                f"{self.store.where} has an experiment '{self.data.title}' about other clips, "
                "folds or settings. Add the data as it was added there, or under a new name."
            )
        if heading.is_deleted:
            raise DeletedExperimentError(self.data, heading.id)

    def _as_run(self, entry: Entry) -> Run:
        name = entry.name if naming.is_valid(entry.name) else naming.given_name(entry)
        return Run(name, None, entry, self.store, name)

    def _listing(self) -> listings.Listing:
        listed = listings.current(self.store, self.id)
        self._listed = listed.runs
        return listed

    def _records(
        self, output: Output | None, listed: listings.Listing | None = None
    ) -> list[Run | SavedBlend]:
        """List every blend, and the runs that have this output or no output yet."""
        listed = listed or self._listing()
        if output not in listed.derived:
            listed.derived[output] = self._as_records(listed, output)
        return listed.derived[output]

    def _as_records(
        self, listed: listings.Listing, output: Output | None
    ) -> list[Run | SavedBlend]:
        runs = [
            run
            for run in listed.runs.values()
            if output is None or output in (run.fold_runs or [output])
        ]
        labels = naming.labels_of(list(listed.runs.values()), listed.names)  # alike in every view
        versions = naming.versions_by_run(listed.versions)
        records: list[Run | SavedBlend] = []
        for run in runs:
            name = listed.names[run.run_id]
            facts = labels[run.run_id], name.version, run, self.store, name.registered
            if run.tags[Tag.KIND] == Kind.CONFIGURATION:
                records.append(Run(*facts, output or MAIN))
            elif name.version is not None:  # a blend is registered last, so it is complete
                records.append(SavedBlend(*facts, versions))
        return records

    def _by_name(self, output: Output | None) -> dict[str, Run | SavedBlend]:
        """Map every accepted name to its record. In a conflict, later lines below win."""
        listed = self._listing()
        if (known := listed.derived.get(("names", output))) is not None:
            return known
        records = self._records(output, listed)
        by_id = {record.run_id: record for record in records}
        known = {record.entry.name: record for record in records if record.entry.name != CHAMPION}
        known |= {record.registered_name: record for record in records}
        for version in listed.versions:  # a renamed run answers to its old names too
            if record := by_id.get(version.run_id):
                known[version.name] = known[f"{version.name}@{version.number}"] = record
        known |= {record.name: record for record in records} | by_id
        if listed.champion in by_id:
            known[CHAMPION] = by_id[listed.champion]
        listed.derived["names", output] = known
        return known


def experiments_of(store: Store, datasets: Iterable[Dataset]) -> Iterator[Experiment]:
    """Yield the datasets' experiments, skipping those that were deleted in MLflow."""
    for data in datasets:
        try:
            experiment = Experiment(store, data)
        except DeletedExperimentError:
            continue
        yield experiment


def _fitted(tags: Mapping[str, str]) -> dict[str, str]:
    """Shorten tags to MLflow's limit. Only tags meant for people ever get that long."""
    fit = dict.fromkeys((Tag.NOTE, Tag.CHANGED_FILES), lengths.first_lines)
    return {key: fit.get(key, lengths.shortened)(text, lengths.TAG) for key, text in tags.items()}
