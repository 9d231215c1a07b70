"""One dataset's MLflow experiment: creating its runs, and finding them by name."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from sensemble.core.dataset import Dataset
from sensemble.core.errors import SensembleError, listing, redacted, unknown
from sensemble.core.outputs import MAIN, Output
from sensemble.ensemble.tree import Member
from sensemble.platform import listings
from sensemble.platform.entries import CHAMPION, Entry, Heading, Version
from sensemble.platform.outages import outages
from sensemble.platform.records import Record, Run, SavedBlend
from sensemble.platform.registry import Registry, check_name
from sensemble.platform.store import Store
from sensemble.platform.tags import Kind, Tag, keyed

if TYPE_CHECKING:
    from mlflow import MlflowClient

_NOT_IN_KEYS = re.compile(r"[^\w .-]")


class Experiment:
    def __init__(self, store: Store, data: Dataset) -> None:
        self.store, self.folder, self.data = store, store.folder, data
        heading = store.reader.experiment(data.title) or self._create()
        self._require_usable(heading)
        self.id, self.created = heading.id, heading.created
        self.registry = Registry(store, data.name, self.id)
        self._listed: dict[str, Entry] = {}

    @property
    def client(self) -> "MlflowClient":
        return self.store.client

    def runs(self, output: Output | None = MAIN) -> list[Run]:
        """The configurations that have this output, or all; oldest first, failed ones included."""
        return [record for record in self._records(output) if isinstance(record, Run)]

    def blends(self) -> list[SavedBlend]:
        return [record for record in self._records(None) if isinstance(record, SavedBlend)]

    def find(self, name: str, output: Output = MAIN) -> Run | SavedBlend:
        return self.find_all([name], output)[0]

    def find_all(self, names: list[str], output: Output = MAIN) -> list[Run | SavedBlend]:
        """By `name`, `name@version`, run id or `champion`."""
        listed = self._listing()
        records = self._records(output, listed)
        known = {record.run_id: record for record in records}
        for version in listed.versions:
            if record := known.get(version.run_id):  # a renamed run answers to its old name too
                known[version.name] = known[f"{version.name}@{version.number}"] = record
        known |= {record.name: record for record in records}
        if CHAMPION in names and (champion := known.get(listed.champion or "")):
            known[CHAMPION] = champion
        for name in names:
            if name in known:
                continue
            if other := next((run for run in self.runs(None) if run.name == name), None):
                has = listing(
                    f"view {its.view} with head {its.head}" for its in sorted(other.outputs)
                )
                raise SensembleError(
                    f"'{name}' has no view {output.view} with head {output.head}, only: {has}. "
                    "Choose with --view and --head."
                )
            raise SensembleError(unknown("run or blend", name, (record.name for record in records)))
        return [known[name] for name in names]

    def named(self, name: str) -> Run | SavedBlend | None:
        """Like `find`, whatever the run's outputs are."""
        listed = self._listing()
        for record in self._records(None, listed):
            own = record.name, record.run_id, f"{record.registered_name}@{record.version}"
            if name in own or (name == CHAMPION and record.run_id == listed.champion):
                return record
        return None

    def entry(self, run_id: str) -> Entry:
        """Even one that was deleted in MLflow, since a saved blend may still hold it."""
        if (entry := self.store.reader.entry(run_id)) is None:
            raise SensembleError(f"The run {run_id} was deleted from MLflow for good.")
        return entry

    def run(self, run_id: str) -> Run:
        return self._as_run(self.entry(run_id))

    def member(self, member: Member) -> Run:
        """The run behind a pinned member."""
        entry = self._listed.get(str(member.run_id))
        if not (entry and keyed(Tag.COMPLETE, member.output) in entry.tags):  # so it may change
            entry = self.entry(str(member.run_id))
        return self._as_run(entry).for_output(member.output)

    def champion(self) -> SavedBlend | None:
        run_id = self._listing().champion
        return next((blend for blend in self.blends() if blend.run_id == run_id), None)

    def stamp(self) -> str:
        """Stays the same for as long as the runs and blends do."""
        return listings.current(self.store, self.id, is_poll=True).stamp

    def tagged(self, tag: str, value: str) -> list[Run]:
        """Oldest first, with folds and drafts."""
        return list(map(self._as_run, self.store.reader.tagged(self.id, tag, value)))

    def check_name(self, name: str, kind: type[Record]) -> None:
        """A name may be used again, for a new version of the same kind of thing."""
        check_name(name)
        other, holder = (Kind.BLEND, "blend") if kind is Run else (Kind.CONFIGURATION, "run")
        if any(run.tags.get(Tag.KIND) == other for run in self.tagged(Tag.RUN_NAME, name)):
            raise SensembleError(f"A {holder} is already named '{name}'. Choose another name.")

    def create_run(self, name: str, kind: str, tags: Mapping[str, str]) -> str:
        self.store.require_shared_files(self.id)
        tags = {Tag.KIND: kind, Tag.FINGERPRINT: self.data.fingerprint, **tags}
        if self.data.simulated:
            tags[Tag.SIMULATED] = "true"
        return self.client.create_run(self.id, tags=tags, run_name=name).info.run_id

    def discard(self, blend: SavedBlend) -> None:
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
        from mlflow.entities import Metric, Param, RunTag

        now = int(time.time() * 1000)
        self.client.log_batch(
            run_id,
            [Metric(key, value, now, step) for key, value in (metrics or {}).items()],
            [
                Param(_NOT_IN_KEYS.sub("_", key), redacted(str(value))[:6000])
                for key, value in (params or {}).items()
            ],
            [RunTag(key, value) for key, value in (tags or {}).items()],
            synchronous=True,
        )

    @contextmanager
    def artifacts(self, run_id: str) -> Iterator[Path]:
        """A folder whose files become the run's artifacts."""
        with outages(self.folder.root, OSError), self.folder.scratch() as draft:
            yield draft
            checksums = self.store.artifacts.store(self.entry(run_id), draft)
        self.log(run_id, tags={Tag.FILE + name: its for name, its in checksums.items()})

    def _create(self) -> Heading:
        store, data = self.store, self.data
        with store.locks.holding(f"experiment {data.title}"):  # get-or-create races
            if store.reader.experiment(data.title) is None:
                tags = {
                    Tag.IDENTITY: data.identity,
                    "mlflow.experimentKind": "custom_model_development",  # not the GenAI view
                }
                own = (self.folder.artifacts / data.name).as_uri()
                self.client.create_experiment(
                    data.title, None if store.addresses.server else own, tags
                )
        return store.reader.experiment(data.title) or self._create()

    def _require_usable(self, heading: Heading) -> None:
        if heading.identity != self.data.identity:
            raise SensembleError(
                f"{self.store.where} has an experiment '{self.data.title}' about other clips, "
                "folds or settings. Add the data as it was added there, or under a new name."
            )
        if heading.is_deleted:
            raise SensembleError(
                f"The experiment '{self.data.title}' was deleted in MLflow. Restore it with "
                f"`mlflow experiments restore -x {heading.id}`, or add the data under a new name."
            )

    def _as_run(self, entry: Entry) -> Run:
        return Run(entry.name, None, entry, self.store)

    def _listing(self) -> listings.Listing:
        listed = listings.current(self.store, self.id)
        self._listed = listed.runs
        return listed

    def _records(
        self, output: Output | None, listed: listings.Listing | None = None
    ) -> list[Run | SavedBlend]:
        """Every blend, and the runs that have this output or have none yet."""
        listed = listed or self._listing()
        if output not in listed.derived:
            listed.derived[output] = self._as_records(listed, output)
        return listed.derived[output]

    def _as_records(
        self, listed: listings.Listing, output: Output | None
    ) -> list[Run | SavedBlend]:
        runs = listed.runs.values()
        found = [run for run in runs if output is None or output in (run.fold_runs or [output])]
        versions = {(version.name, version.run_id): version for version in listed.versions}
        records: list[Run | SavedBlend] = []
        for run, name, version in _label(found, versions):
            if run.tags[Tag.KIND] == Kind.CONFIGURATION:
                records.append(Run(name, version, run, self.store, output or MAIN))
            elif version is not None:  # a blend is registered last, so it is whole
                records.append(SavedBlend(name, version, run, self.store))
        return records


def _label(
    runs: list[Entry], versions: Mapping[tuple[str, str], Version]
) -> Iterator[tuple[Entry, str, int | None]]:
    """Each run with what to type for it, and its version. The newest has the bare name."""

    def number(run: Entry) -> int | None:
        version = versions.get((run.name, run.run_id))
        return version.number if version else None

    def claim(run: Entry) -> tuple[bool, int]:
        return run.tags.get(Tag.STATUS) != "failed", number(run) or 0

    holders = {run.name: run for run in sorted(runs, key=claim)}
    for run in runs:
        name = run.name
        if holders[name] is not run:
            name = f"{name}@{number(run) or run.run_id[:8]}"
        yield run, name, number(run)
