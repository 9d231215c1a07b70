"""This module caches a dataset's runs and versions, and rereads only those that changed."""

import time
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from sensemble.core.hashing import fingerprint
from sensemble.platform.storage.databases import resting_state
from sensemble.platform.storage.entries import Entry, Version
from sensemble.platform.storage.store import Store, run_lock
from sensemble.platform.storage.tags import Tag
from sensemble.platform.tracking import promotions
from sensemble.platform.tracking.naming import Name, names_of

_RESTS = 5
"""A server lists every run each time, so polling waits this many times as long as that took."""


@dataclass
class Listing:
    """A listing is a snapshot of an experiment's runs and registered versions."""

    runs: dict[str, Entry]
    """The runs by id, oldest first, without their folds' child runs."""
    versions: list[Version]
    champion: str | None
    """The champion's run id, if there is a champion."""
    resting: object = None
    """The state of the database's files when it was read."""
    next_poll: float = 0.0
    derived: dict[object, Any] = field(default_factory=dict)
    """A cache of values computed from this listing."""

    @cached_property
    def state(self) -> object:
        """The state changes with a run, a finished fold, a name or the champion, not a curve."""
        versions = [(version.run_id, version.name, version.number) for version in self.versions]
        marks = [(run_id, entry.mark) for run_id, entry in self.runs.items()]
        return marks, versions, self.champion

    @cached_property
    def stamp(self) -> str:
        """The stamp is a hash of `state`."""
        return fingerprint(self.state)

    @cached_property
    def names(self) -> dict[str, Name]:
        """This maps each run's id to its names."""
        return names_of(list(self.runs.values()), self.versions)


_latest: dict[tuple[object, ...], Listing] = {}


def current(store: Store, experiment: str, is_poll: bool = False) -> Listing:
    """Return an up-to-date listing. A poll of a server may get a slightly older one."""
    key, began = (store.folder.root, store.uri, experiment), time.monotonic()
    old = _latest.get(key)
    if is_poll and store.addresses.server and old and began < old.next_poll:
        return old
    resting = None if store.addresses.runs else resting_state(store.folder.mlflow_db)
    if old and resting and resting == old.resting:
        surveyed, versions = old.runs, old.versions
    else:
        surveyed = store.reader.survey(experiment, old.runs if old else {})
        versions = store.reader.versions(experiment)
    runs = {id: _alive_or_not(store, entry) for id, entry in surveyed.items()}
    champion = promotions.champion_among(
        versions, lambda: promotions.read(store.reader, experiment)
    )
    new = Listing(runs, versions, champion.run_id if champion else None)
    _latest[key] = listing = old if old and old.state == new.state else new
    listing.resting = resting
    listing.next_poll = time.monotonic() + _RESTS * (time.monotonic() - began)
    return listing


def _alive_or_not(store: Store, entry: Entry) -> Entry:
    """Mark a `running` run as interrupted if its lock is free, as its process has died."""
    can_see_lock = entry.tags.get(Tag.LOCKS) == store.locks.scope
    if entry.tags.get(Tag.STATUS) != "running" or not can_see_lock:
        return entry
    if store.locks.is_held(run_lock(entry.run_id)):
        return entry
    latest = store.reader.entry(entry.run_id) or entry  # it may have ended this very moment
    if latest.tags[Tag.STATUS] != "running":
        return latest
    tags = latest.tags | {Tag.STATUS: "interrupted"}
    return replace(latest, tags=tags, mark=["dead", entry.mark])
