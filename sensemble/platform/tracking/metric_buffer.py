"""Gathers the points of curves and writes them in batches, since each write takes milliseconds."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from threading import Lock, Timer

from sensemble.platform.storage.entries import Point

_MOST_POINTS = 1000
"""This is the most that MLflow takes in one request."""
_WRITE_AFTER, _WAIT_AFTER = 1.0, 2.0
_log = logging.getLogger(__name__)


class MetricBuffer:
    """A timer writes each point within a second.

    If the store falls behind, `add` waits for it. So a kill loses only the last few seconds.
    """

    def __init__(self, write: Callable[[str, list[Point]], None]) -> None:
        self._write = write
        self._pending: list[tuple[str, Point]] = []
        self._oldest = 0.0
        self._timer: Timer | None = None
        self._adding, self._writing = Lock(), Lock()

    def add(self, run_id: str, points: Iterable[Point]) -> None:
        """Queue points of one run. An error of the store is raised here, a little later."""
        with self._adding:
            now = time.monotonic()
            if not self._pending:
                self._oldest = now
            self._pending += ((run_id, point) for point in points)
            is_behind = len(self._pending) >= _MOST_POINTS or now > self._oldest + _WAIT_AFTER
            if self._timer is None:
                self._timer = Timer(_WRITE_AFTER, self._flush_quietly)
                self._timer.start()
        if is_behind:
            self.flush()

    def flush(self) -> None:
        """Write every queued point. If that fails they stay queued, and MLflow ignores repeats."""
        with self._writing:
            with self._adding:
                taken, began = self._pending.copy(), time.monotonic()
                if self._timer is not None:
                    self._timer.cancel()
                self._timer = None
            by_run = defaultdict(list)
            for run_id, point in taken:
                by_run[run_id].append(point)
            for run_id, points in by_run.items():
                self._write(run_id, points)
            with self._adding:
                del self._pending[: len(taken)]
                self._oldest = began

    def _flush_quietly(self) -> None:
        try:
            self.flush()
        except Exception:
            _log.warning("Some metrics could not be written yet.", exc_info=True)
