"""This module reads MLflow's tables with SQL, which is faster and spares importing MLflow."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from math import nan
from typing import Any

from sqlalchemy import Engine, bindparam, text

from sensemble.platform.storage.entries import CHAMPION, Entry, ExperimentEntry, Point, Version
from sensemble.platform.storage.outages import outages
from sensemble.platform.storage.tags import Kind, Tag

REVISIONS = ("a8f7c2d654e9",)
"""The queries below were checked against these revisions of MLflow's schema."""

_EXPERIMENT = f"""
    SELECT experiments.experiment_id, creation_time, lifecycle_stage, value FROM experiments
    LEFT JOIN experiment_tags AS tags
        ON tags.experiment_id = experiments.experiment_id AND key = '{Tag.IDENTITY}'
    WHERE name = :name
"""
_TAGGED = """
    FROM tags AS wanted JOIN runs ON wanted.run_uuid = runs.run_uuid
    WHERE wanted.key = :tag AND wanted.value IN :values
        AND experiment_id = :experiment AND lifecycle_stage = 'active'
    ORDER BY start_time, runs.run_uuid
"""
_REWRITTEN_TAGS = (Tag.TOTALS, Tag.TRIALS, Tag.FREED, Tag.UNTRUSTED, Tag.NOTE)
# A run's params and metrics are always followed by a tag or by its end, so those will do.
_MARKS = f"""
    SELECT runs.run_uuid, name, status, end_time,
        (SELECT count(*) FROM tags WHERE run_uuid = runs.run_uuid),
        (SELECT sum(length(value)) FROM tags
            WHERE run_uuid = runs.run_uuid AND key IN {_REWRITTEN_TAGS}),
        (SELECT value FROM tags WHERE run_uuid = runs.run_uuid AND key = '{Tag.STATUS}'),
        (SELECT value FROM tags WHERE run_uuid = runs.run_uuid AND key = '{Tag.EDITED}')
    {_TAGGED}
"""
_RUNS = """
    SELECT run_uuid, experiment_id, name, start_time, lifecycle_stage, artifact_uri
    FROM runs WHERE run_uuid IN :values
"""
_VERSIONS = f"""
    SELECT named.value, mv.version, run_id, alias, mv.name FROM model_versions AS mv
    JOIN model_version_tags AS owner ON (owner.workspace, owner.key, owner.name, owner.version)
        = (mv.workspace, '{Tag.EXPERIMENT}', mv.name, mv.version)
    JOIN model_version_tags AS named ON (named.workspace, named.key, named.name, named.version)
        = (mv.workspace, '{Tag.NAME}', mv.name, mv.version)
    LEFT JOIN registered_model_aliases AS aliases
        ON (aliases.workspace, aliases.name, alias, aliases.version)
        = (mv.workspace, mv.name, '{CHAMPION}', mv.version)
    WHERE owner.value = :experiment AND current_stage != 'Deleted_Internal'
    ORDER BY mv.version, mv.name
"""
_POINTS = "SELECT key, value, timestamp, step, is_nan FROM metrics WHERE run_uuid = :run"
_EXPERIMENT_TAGS = "SELECT key, value FROM experiment_tags WHERE experiment_id = :experiment"
_RUNS_AT_ONCE = 1000


class TableReader:
    """This `Reader` queries MLflow's database directly, for the revisions in `REVISIONS`."""

    def __init__(self, engine: Engine, where: str) -> None:
        self._engine, self._where = engine, where

    def experiment(self, name: str) -> ExperimentEntry | None:
        for id, created, stage, identity in self._rows(_EXPERIMENT, name=name):
            return ExperimentEntry(str(id), created, stage != "active", identity)
        return None

    def entry(self, run_id: str) -> Entry | None:
        return self._entries({run_id: None}).get(run_id)

    def tagged(self, experiment: str, tag: str, value: str) -> list[Entry]:
        query = f"SELECT runs.run_uuid {_TAGGED}"
        rows = self._rows(query, experiment=int(experiment), tag=tag, values=[value])
        return list(self._entries({run_id: None for (run_id,) in rows}).values())

    def points(self, run_id: str) -> list[Point]:
        return [
            Point(name, nan if is_nan else value, time, step)
            for name, value, time, step, is_nan in self._rows(_POINTS, run=run_id)
        ]

    def experiment_tags(self, experiment: str) -> dict[str, str]:
        return dict(self._rows(_EXPERIMENT_TAGS, experiment=int(experiment)))

    def survey(self, experiment: str, known: Mapping[str, Entry]) -> dict[str, Entry]:
        kinds = [Kind.CONFIGURATION, Kind.BLEND]
        rows = self._rows(_MARKS, experiment=int(experiment), tag=Tag.KIND, values=kinds)
        marks = {run_id: mark for run_id, *mark in rows}  # first, so that no change is missed
        changed = {
            id: mark for id, mark in marks.items() if id not in known or known[id].mark != mark
        }
        entries = {**known, **self._entries(changed)}
        return {run_id: entries[run_id] for run_id in marks if run_id in entries}

    def versions(self, experiment: str) -> list[Version]:
        rows = self._rows(_VERSIONS, experiment=experiment)
        return [
            Version(name, number, run, bool(alias), model)
            for name, number, run, alias, model in rows
        ]

    def _entries(self, marks: Mapping[str, Any]) -> dict[str, Entry]:
        entries, ids = {}, list(marks)
        for start in range(0, len(ids), _RUNS_AT_ONCE):
            batch = ids[start : start + _RUNS_AT_ONCE]
            # Tags are written last, so reading them first never finds a fold without metrics.
            tags, metrics = self._pairs("tags", batch), self._pairs("latest_metrics", batch)
            for id, experiment, name, started, stage, uri in self._rows(_RUNS, values=batch):
                facts = id, str(experiment), name, started, stage != "active", uri
                entries[id] = Entry(
                    *facts, tags[id], metrics[id], partial(self._params, id), marks[id]
                )
        return {id: entries[id] for id in ids if id in entries}

    def _params(self, run_id: str) -> dict[str, str]:
        return self._pairs("params", [run_id])[run_id]

    def _pairs(self, table: str, run_ids: list[str]) -> dict[str, dict[str, Any]]:
        # MLflow stores a metric of NaN as 0, with a flag.
        column = "CASE WHEN is_nan THEN NULL ELSE value END" if "metrics" in table else "value"
        query = f"SELECT run_uuid, key, {column} FROM {table} WHERE run_uuid IN :values"
        pairs: dict[str, dict[str, Any]] = defaultdict(dict)
        for run_id, key, value in self._rows(query, values=run_ids):
            pairs[run_id][key] = nan if value is None and "metrics" in table else value
        return pairs

    def _rows(self, query: str, **asked: object) -> Sequence[Any]:
        lists: list[Any] = [bindparam("values", expanding=True)] if "values" in asked else []
        with outages(self._where), self._engine.connect() as connection:
            return connection.execute(text(query).bindparams(*lists), asked).all()
