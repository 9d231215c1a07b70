"""Reads back the metrics that a training loop logged, without those that Sensemble computes."""

import math
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

from sensemble.platform.storage.entries import Entry, Point, Reader
from sensemble.platform.storage.tags import FOLD_MEAN, OUR_FOLD_METRICS, OUR_METRICS, Kind, Tag

if TYPE_CHECKING:
    import pandas as pd


def last_values(run: Entry) -> dict[str, float]:
    """Give each curve's last value. A curve of the whole run hides the folds' of that name."""
    names = sorted(run.metrics, key=lambda name: (not name.startswith(FOLD_MEAN), name))
    return {
        name.removeprefix(FOLD_MEAN): run.metrics[name]
        for name in names
        if not OUR_METRICS.fullmatch(name)
    }


def logged_points(reader: Reader, owner: Entry) -> list[Point]:
    """List the points that were logged to a run or to a fold."""
    ours = OUR_FOLD_METRICS if owner.tags.get(Tag.KIND) == Kind.FOLD else OUR_METRICS
    names = {name for name in owner.metrics if not ours.fullmatch(name)}
    return [point for point in reader.points(owner.run_id) if point.name in names] if names else []


def as_frame(reader: Reader, owners: Iterable[tuple[int | None, Entry]]) -> "pd.DataFrame":
    """Tabulate the curves of a run and of its folds. Each comes with its fold, or with None."""
    import pandas as pd

    rows = [
        (point.name, fold, point.step, point.value, point.time)
        for fold, owner in owners
        for point in logged_points(reader, owner)
        if fold is not None or not point.name.startswith(FOLD_MEAN)
    ]
    frame = pd.DataFrame(rows, columns=["name", "fold", "step", "value", "time"])
    frame = frame.astype({"fold": "Int64", "step": int, "value": float})
    is_infinite = frame["value"].abs() == sys.float_info.max  # as MLflow stores infinity
    frame.loc[is_infinite, "value"] *= math.inf
    frame["time"] = pd.to_datetime(frame["time"], unit="ms", utc=True)
    return frame.sort_values(["name", "fold", "step", "time"], ignore_index=True)
