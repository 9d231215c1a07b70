"""This module resolves the names of runs and blends, which users can change in MLflow's UI.

Each is registered under one name, with a version. A rename in MLflow changes neither. It gives the
run a second name, which is shown if it is valid and not taken.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sensemble.core.errors import SensembleError
from sensemble.platform.storage.entries import CHAMPION, Entry, Version
from sensemble.platform.storage.tags import Tag

_LONGEST = 120


@dataclass(frozen=True)
class Name:
    """A run has a registered name and version, and perhaps another name from MLflow's UI."""

    registered: str
    version: int | None
    renamed: str | None = None
    """What it was renamed to in MLflow."""


def check_name(name: str) -> None:
    """Refuse a name that a run or blend cannot have."""
    if name == CHAMPION:
        raise SensembleError(f"'{CHAMPION}' stands for the blend to ship. Choose another name.")
    if not is_valid(name):
        raise SensembleError(
            f"{name!r} cannot name a run or a blend. Use up to {_LONGEST} characters, without a "
            "comma (which separates members), an @ (which marks a version) or spaces at the ends."
        )


def is_valid(name: str) -> bool:
    """Return whether a run or blend can have this name."""
    is_plain = name.isprintable() and name == name.strip() and 0 < len(name) <= _LONGEST
    return is_plain and name != CHAMPION and "," not in name and "@" not in name


def given_name(run: Entry) -> str:
    """Return the name that Sensemble last gave a run. Older runs have only MLflow's name."""
    return run.tags.get(Tag.NAME) or (run.name if is_valid(run.name) else run.run_id)


def versions_by_run(versions: Iterable[Version]) -> dict[str, dict[str, int]]:
    """Map run ids to the number that each has under each of its registered names."""
    by_run: dict[str, dict[str, int]] = defaultdict(dict)
    for version in versions:
        by_run[version.run_id][version.name] = version.number
    return by_run


def names_of(runs: Sequence[Entry], versions: Iterable[Version]) -> dict[str, Name]:
    """Map run ids to names. If two were renamed alike, the earlier in `runs` gets the name."""
    by_run = versions_by_run(versions)
    registered = {run.run_id: _registered_name(run, by_run[run.run_id]) for run in runs}
    taken, names = set(registered.values()), {}
    for run in runs:
        name, is_free = registered[run.run_id], run.name not in taken and is_valid(run.name)
        names[run.run_id] = Name(name, by_run[run.run_id].get(name), run.name if is_free else None)
        taken.add(run.name)
    return names


def labels_of(runs: Sequence[Entry], names: dict[str, Name]) -> dict[str, str]:
    """Map run ids to the names that users type. The newest version needs no `@version`."""

    def claim(run: Entry) -> tuple[bool, int]:
        return run.tags.get(Tag.STATUS) != "failed", names[run.run_id].version or 0

    holders = {names[run.run_id].registered: run for run in sorted(runs, key=claim)}
    labels = {}
    for run in runs:
        name = names[run.run_id]
        suffix = "" if holders[name.registered] is run else f"@{name.version or run.run_id[:8]}"
        labels[run.run_id] = name.renamed or name.registered + suffix
    return labels


def _registered_name(run: Entry, versions: dict[str, int]) -> str:
    return next(
        (name for name in (run.name, given_name(run), *versions) if name in versions),
        given_name(run),
    )
