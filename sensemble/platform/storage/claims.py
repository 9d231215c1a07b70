"""Claims keep a run to one writer when people share a store but not their locks.

A writer tags the run with a claim, reads the run back, and withdraws if it finds another claim. If
two claim at once, at least one sees the other.
"""

import random
import secrets
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from sensemble.core.errors import Outage, is_outage
from sensemble.platform.storage.entries import Entry
from sensemble.platform.storage.locks import Locks, Release, Waiting
from sensemble.platform.storage.outages import outages
from sensemble.platform.storage.tags import Tag

if TYPE_CHECKING:
    from sensemble.platform.storage.store import Store

RUN_LOCK = "run "
"""This prefix and a run's id name the lock that the run's writer holds."""
CLAIM = "sensemble.claim."
"""This prefix and a random token name a tag that holds the scope of the writer's locks."""
_ATTEMPTS = 4


class ClaimingLocks(Locks):
    """These locks also claim a run in the store for as long as its lock is held."""

    def __init__(self, locks: Locks, store: "Store") -> None:
        self._locks, self._store, self.scope = locks, store, locks.scope

    @contextmanager
    def holding(self, subject: str, waiting: Waiting = lambda seconds: None) -> Iterator[None]:
        with super().holding(subject, waiting):
            if subject.startswith(RUN_LOCK):
                with self._claiming(subject.removeprefix(RUN_LOCK)):
                    yield
            else:
                yield

    def is_held(self, subject: str) -> bool:
        return self._locks.is_held(subject)

    def is_claimed_elsewhere(self, run: Entry, ignored: str | None = None) -> bool:
        """Return whether an unfinished run may have a writer whose locks are invisible here."""
        if (status := run.tags.get(Tag.STATUS)) == "complete":
            return False
        if claims := [claim for claim in _claims(run) if claim != ignored]:
            return not all(self._is_ours(run, claim) for claim in claims)
        return status == "running" and run.tags.get(Tag.LOCKS) != self.scope

    def _take(self, subject: str) -> Release | None:
        return self._locks._take(subject)

    @contextmanager
    def _claiming(self, run_id: str) -> Iterator[None]:
        claim = self._claim(run_id)
        try:
            yield
        finally:
            # During an outage the store cannot be written, so the claim stays, as after a kill.
            if not is_outage(sys.exception()):
                self._withdraw(run_id, claim)

    def _claim(self, run_id: str) -> str:
        self._store.require_in_reach(self._entry(run_id))
        for attempt in range(_ATTEMPTS):
            time.sleep(random.SystemRandom().uniform(0, attempt))  # both may have withdrawn
            claim = CLAIM + secrets.token_hex(8)
            with outages(self._store.folder.root, OSError):
                self._store.folder.write(self._receipt(claim), b"")
            self._store.client.set_tag(run_id, claim, self.scope, synchronous=True)
            if not self.is_claimed_elsewhere(run := self._entry(run_id), ignored=claim):
                for dead in _claims(run):  # this command holds the lock that their writers held
                    if dead != claim and self._is_ours(run, dead):
                        self._withdraw(run_id, dead)
                return claim
            self._withdraw(run_id, claim)
        raise Outage(
            f"'{run.name}' is being written from another workspace. Repeat the command: training "
            "then makes a run of its own. For anything else, wait until theirs has ended."
        )

    def _withdraw(self, run_id: str, claim: str) -> None:
        if not self._entry(run_id).is_deleted:  # MLflow lets nobody change a deleted run
            self._store.client.delete_tag(run_id, claim)
        self._receipt(claim).unlink(missing_ok=True)

    def _is_ours(self, run: Entry, claim: str) -> bool:
        return run.tags[claim] == self.scope or self._receipt(claim).exists()

    def _receipt(self, claim: str) -> Path:
        """This file shows a claim to be ours, even after the workspace has changed machines."""
        token = "".join(filter(str.isalnum, claim.removeprefix(CLAIM)))
        return self._store.folder.root / "locks" / f"claim-{token}"

    def _entry(self, run_id: str) -> Entry:
        if (entry := self._store.reader.entry(run_id)) is None:
            raise Outage(f"The run {run_id} was deleted from MLflow for good.")
        return entry


def _claims(run: Entry) -> list[str]:
    return [tag for tag in run.tags if tag.startswith(CLAIM)]
