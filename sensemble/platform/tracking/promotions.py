"""The history of a dataset's champions, which is kept in tags of its MLflow experiment.

MLflow's alias says which blend is the champion, since that is what applications load. The history
only adds how it came to be, so it stays right if the alias is moved in MLflow's UI.
"""

import getpass
import json
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Literal

from sensemble.platform.storage.entries import Reader, Version
from sensemble.platform.storage.tags import Tag

Action = Literal["promote", "rollback"]


@dataclass(frozen=True)
class Promotion:
    """Records one change of a dataset's champion.

    Attributes:
        action: "promote" or "rollback".
        name: The blend that became the champion, as `NAME@VERSION`.
        run_id: The id of that blend's run in MLflow.
        time: When it happened, in ISO format. It is None if the change was made in MLflow's UI, or
            before a history was kept.
        user: The login name of whoever did it, or None.
        reason: The reason that was given, or None.
    """

    action: Action
    name: str
    run_id: str
    time: str | None = None
    user: str | None = None
    reason: str | None = None


def happening_now(action: Action, version: Version, reason: str | None) -> Promotion:
    """Describe a change that the current user makes now."""
    user = None
    with suppress(KeyError, OSError):  # a container's user may have no name
        user = getpass.getuser()
    now = datetime.now(UTC).isoformat(timespec="seconds")
    return Promotion(action, f"{version.name}@{version.number}", version.run_id, now, user, reason)


def recorded(tags: Mapping[str, str]) -> dict[str, Promotion]:
    """Read the history from an experiment's tags, oldest first, by the name of each tag."""
    keys = sorted(key for key in tags if key.startswith(Tag.PROMOTION))
    return {key: Promotion(**json.loads(tags[key])) for key in keys}


def read(reader: Reader, experiment: str) -> list[Promotion]:
    """Read an experiment's recorded history, oldest first."""
    return list(recorded(reader.experiment_tags(experiment)).values())


def champion_among(
    versions: Sequence[Version], history: Callable[[], Sequence[Promotion]]
) -> Version | None:
    """Find the champion. If a kill left the alias on two models, the history says which counts."""
    marked = [version for version in versions if version.is_champion]
    if len(marked) > 1:
        order = {change.run_id: number for number, change in enumerate(history())}
        return max(marked, key=lambda version: order.get(version.run_id, -1))
    return next(iter(marked), None)


def next_tag(keys: Collection[str], promotion: Promotion) -> tuple[str, str]:
    """Return the name and value of the tag that adds a change to the history."""
    number = int(max(keys).removeprefix(Tag.PROMOTION)[:6]) + 1 if keys else 0
    # With the run's id, two machines that share no locks still write different tags.
    key = f"{Tag.PROMOTION}{number:06}-{promotion.run_id[:8]}"
    return key, json.dumps(asdict(promotion), ensure_ascii=False)


def unrecorded(history: Sequence[Promotion], champion: Version | None) -> list[Promotion]:
    """List the change that made the present champion, if the history does not end with it."""
    if champion is None or (history and history[-1].run_id == champion.run_id):
        return []
    went_back = succession(history)[-2:-1] == [champion.run_id]
    name = f"{champion.name}@{champion.number}"
    return [Promotion("rollback" if went_back else "promote", name, champion.run_id)]


def succession(history: Sequence[Promotion]) -> list[str]:
    """List the champions' run ids without those that were rolled back. The present one is last."""
    line: list[str] = []
    for change in history:
        while change.action == "rollback" and line and line.pop() != change.run_id:
            pass
        line.append(change.run_id)
    return line
