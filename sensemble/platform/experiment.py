"""One dataset's MLflow experiment: creating its runs, and finding them by name."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag
from mlflow.entities import Run as MlflowRun
from mlflow.exceptions import MlflowException

from sensemble.core.dataset import Dataset
from sensemble.core.errors import SensembleError, listing, unknown
from sensemble.core.outputs import MAIN, Output
from sensemble.ensemble.tree import Member
from sensemble.platform import listings
from sensemble.platform.folder import Folder
from sensemble.platform.records import Record, Run, SavedBlend, Tag, fold_runs, keyed
from sensemble.platform.registry import CHAMPION, Registry, Version, check_name
from sensemble.platform.store import every_page, open_store

_NOT_IN_KEYS = re.compile(r"[^\w .-]")


class Experiment:
    def __init__(self, folder: Folder, data: Dataset) -> None:
        self.folder, self.data = folder, data
        self.client: MlflowClient = open_store(folder)
        self.id = self._get_or_create()
        self.registry = Registry(folder, self.client, data.name, self.id)
        self._listed: dict[str, MlflowRun] = {}

    def runs(self, output: Output | None = MAIN) -> list[Run]:
        """The configurations that have this output, or all; oldest first, failed ones included."""
        return [record for record in self._records(output) if isinstance(record, Run)]

    def blends(self) -> list[SavedBlend]:
        return [record for record in self._records(None) if isinstance(record, SavedBlend)]

    def find(self, name: str, output: Output = MAIN) -> Run | SavedBlend:
        return self.find_all([name], output)[0]

    def find_all(self, names: list[str], output: Output = MAIN) -> list[Run | SavedBlend]:
        """By `name`, `name@version`, run id or `champion`."""
        records = self._records(output)
        known = {record.run_id: record for record in records}
        for version in self._listing().versions:
            if record := known.get(version.run_id):  # a renamed run answers to its old name too
                known[version.name] = known[f"{version.name}@{version.number}"] = record
        known |= {record.name: record for record in records}
        if CHAMPION in names and (champion := known.get(self._listing().champion or "")):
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

    def run(self, run_id: str) -> Run:
        """Even one that was deleted in MLflow, since a saved blend may still hold it."""
        try:
            run = self.client.get_run(run_id)
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            raise SensembleError(f"The run {run_id} was deleted from MLflow for good.") from error
        return Run(run.info.run_name, None, run, self.client.get_run)

    def member(self, member: Member) -> Run:
        """The run behind a pinned member."""
        run = self._listed.get(str(member.run_id))
        if run and keyed(Tag.COMPLETE, member.output) in run.data.tags:  # so it is final
            return Run(run.info.run_name, None, run, self.client.get_run, member.output)
        return self.run(str(member.run_id)).for_output(member.output)

    def champion(self) -> SavedBlend | None:
        run_id = self._listing().champion
        return next((blend for blend in self.blends() if blend.run_id == run_id), None)

    def stamp(self) -> str:
        """Stays the same for as long as the runs and blends do."""
        return listings.State.read(self.folder, self.id).stamp

    def run_with_key(self, key: str, tag: str = Tag.KEY) -> Run | None:
        found = self._search(f"tags.`{tag}` = '{key}'")
        return self.run(found[-1].info.run_id) if found else None

    def check_name(self, name: str, kind: type[Record]) -> None:
        """A name may be used again, for a new version of the same kind of thing."""
        check_name(name)
        for record in self._records(None):
            if record.registered_name == name and not isinstance(record, kind):
                holder = "run" if isinstance(record, Run) else "blend"
                raise SensembleError(f"A {holder} is already named '{name}'. Choose another name.")

    def create_run(self, name: str, kind: str, tags: Mapping[str, str]) -> str:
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
        now = int(time.time() * 1000)
        self.client.log_batch(
            run_id,
            [Metric(key, value, now, step) for key, value in (metrics or {}).items()],
            [
                Param(_NOT_IN_KEYS.sub("_", key), str(value)[:6000])
                for key, value in (params or {}).items()
            ],
            [RunTag(key, value) for key, value in (tags or {}).items()],
            synchronous=True,
        )

    @contextmanager
    def artifacts(self, run_id: str) -> Iterator[Path]:
        """A folder whose files become the run's artifacts."""
        with TemporaryDirectory() as scratch:
            yield Path(scratch)
            self.client.log_artifacts(run_id, scratch)

    def _get_or_create(self) -> str:
        with self.folder.lock("experiment"):  # get-or-create races
            found = self.client.get_experiment_by_name(self.data.title)
            if found is not None and found.tags.get(Tag.FINGERPRINT) == self.data.fingerprint:
                if found.lifecycle_stage != "active":
                    raise SensembleError(
                        f"The experiment '{found.name}' was deleted in MLflow. Restore it with "
                        f"`mlflow experiments restore -x {found.experiment_id}`, or add the data "
                        "under a new name."
                    )
                return found.experiment_id
            if found is not None:
                raise SensembleError(
                    f"MLflow has an experiment '{found.name}' that is not about this data. "
                    "Add the data under a new name."
                )
            tags = {
                Tag.FINGERPRINT: self.data.fingerprint,
                "mlflow.experimentKind": "custom_model_development",  # not the GenAI view
            }
            location = (self.folder.artifacts / self.data.name).as_uri()
            return self.client.create_experiment(self.data.title, location, tags)

    def _search(self, condition: str) -> list[MlflowRun]:
        pages = every_page(
            lambda token: self.client.search_runs(
                [self.id], condition, order_by=["attributes.start_time ASC"], page_token=token
            )
        )
        return list(pages)

    def _listing(self) -> listings.Listing:
        search = partial(self._search, f"tags.`{Tag.KIND}` != 'fold'")
        listed = listings.current(self.folder, self.id, self.registry, self.client.get_run, search)
        self._listed = listed.runs
        return listed

    def _records(self, output: Output | None) -> list[Run | SavedBlend]:
        """Every blend, and the runs that have this output or have none yet."""
        listed = self._listing()
        if output not in listed.derived:
            listed.derived[output] = self._as_records(listed, output)
        return listed.derived[output]

    def _as_records(
        self, listed: listings.Listing, output: Output | None
    ) -> list[Run | SavedBlend]:
        runs = listed.runs.values()
        found = [run for run in runs if output is None or output in (fold_runs(run) or [output])]
        versions = {(version.name, version.run_id): version for version in listed.versions}
        records: list[Run | SavedBlend] = []
        for run, name, version in _label(found, versions):
            if run.data.tags[Tag.KIND] == "configuration":
                records.append(Run(name, version, run, self.client.get_run, output or MAIN))
            elif version is not None:  # a blend is registered last, so it is whole
                records.append(SavedBlend(name, version, run))
        return records


def _label(
    runs: list[MlflowRun], versions: Mapping[tuple[str, str], Version]
) -> Iterator[tuple[MlflowRun, str, int | None]]:
    """Each run with what to type for it, and its version. The newest has the bare name."""

    def number(run: MlflowRun) -> int | None:
        version = versions.get((run.info.run_name, run.info.run_id))
        return version.number if version else None

    def claim(run: MlflowRun) -> tuple[bool, int]:
        return run.data.tags.get(Tag.STATUS) != "failed", number(run) or 0

    holders = {run.info.run_name: run for run in sorted(runs, key=claim)}
    for run in runs:
        name = run.info.run_name
        if holders[name] is not run:
            name = f"{name}@{number(run) or run.info.run_id[:8]}"
        yield run, name, number(run)
