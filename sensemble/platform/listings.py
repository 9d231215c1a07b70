"""A dataset's runs and versions, kept between calls and fetched again only where they changed.

MLflow takes over a second to list a few hundred runs. Asking its database what changed takes a
fiftieth of that.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from mlflow.entities import Run as MlflowRun
from sqlalchemy import NullPool, create_engine, text

from sensemble.core.hashing import fingerprint
from sensemble.platform.folder import Folder, sqlite_uri
from sensemble.platform.records import Tag
from sensemble.platform.registry import Registry, Version

# A run's params and metrics are always followed by a tag or by its end, so those will do.
_RUNS = """
    SELECT runs.run_uuid, name, status, end_time,
        (SELECT sum(length(key) + length(value)) FROM tags WHERE run_uuid = runs.run_uuid),
        (SELECT value FROM tags WHERE run_uuid = runs.run_uuid AND key = :status)
    FROM runs JOIN tags AS kind ON kind.run_uuid = runs.run_uuid AND kind.key = :kind
    WHERE experiment_id = :id AND lifecycle_stage = 'active' AND kind.value != 'fold'
    ORDER BY start_time, runs.run_uuid
"""
_VERSIONS = """
    SELECT run_id, versions.name, versions.version, current_stage, alias
    FROM model_versions AS versions JOIN runs ON run_id = run_uuid
    LEFT JOIN registered_model_aliases AS aliases
        ON aliases.name = versions.name AND aliases.version = versions.version
    WHERE experiment_id = :id ORDER BY run_id, versions.name, versions.version, alias
"""
_MOST_FETCHED_SINGLY = 20


@dataclass(frozen=True)
class State:
    """Changes when a run, a finished fold, a name or the champion does, but not with a curve."""

    runs: dict[str, tuple[Any, ...]]
    versions: list[tuple[Any, ...]]

    @classmethod
    def read(cls, folder: Folder, experiment: str) -> "State":
        engine = create_engine(sqlite_uri(folder.mlflow_db), poolclass=NullPool)
        asked = {"id": int(experiment), "status": Tag.STATUS, "kind": Tag.KIND}
        with engine.connect() as connection:
            runs, versions = (
                connection.execute(text(its), asked).all() for its in (_RUNS, _VERSIONS)
            )
        return cls({row[0]: tuple(row[1:]) for row in runs}, list(map(tuple, versions)))

    @property
    def stamp(self) -> str:
        return fingerprint(self.runs, self.versions)


@dataclass(frozen=True)
class Listing:
    state: State
    runs: dict[str, MlflowRun]
    """By id, oldest first, without the folds."""
    versions: list[Version]
    registry: Registry
    derived: dict[object, Any] = field(default_factory=dict)
    """For what is worked out from it, and holds for as long as it does."""

    @cached_property
    def champion(self) -> str | None:
        return self.registry.champion() if any(row[-1] for row in self.state.versions) else None


_latest: dict[tuple[str, str], Listing] = {}


def current(
    folder: Folder,
    experiment: str,
    registry: Registry,
    fetch: Callable[[str], MlflowRun],
    fetch_all: Callable[[], list[MlflowRun]],
) -> Listing:
    key = str(folder.root), experiment
    old, state = _latest.get(key), State.read(folder, experiment)  # first, so no change is missed
    if old is not None and old.state == state:
        return old
    known = {}
    if old is not None:
        known = {
            id: run for id, run in old.runs.items() if old.state.runs[id] == state.runs.get(id)
        }
    if len(state.runs) - len(known) > _MOST_FETCHED_SINGLY:
        known = {run.info.run_id: run for run in fetch_all()}
    runs = {id: known.get(id) or fetch(id) for id in state.runs}
    versions = old.versions if old and old.state.versions == state.versions else registry.versions()
    _latest[key] = Listing(state, runs, versions, registry)
    return _latest[key]
