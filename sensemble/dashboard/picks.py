"""The runs that the user has ticked are remembered by id, whatever the filters or the page."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

from sensemble.dashboard.page_context import PageContext
from sensemble.platform.tracking.records import Record, Run

SUGGESTION = "suggestion"
"""The choice that names the rule which made the ticks, until the user changes one."""
_ID_LENGTH = 12
_Record = TypeVar("_Record", bound=Record)


def short_id(record: Record) -> str:
    """Return the start of a run's id, which is short enough for the URL."""
    return record.run_id[:_ID_LENGTH]


def by_id(records: Iterable[_Record]) -> dict[str, _Record]:
    """Map short ids to runs or blends. A choice holds an id, since a name can change or pass on."""
    return {short_id(record): record for record in records}


def names(records: Mapping[str, Record]) -> dict[str, str]:
    """Label the options that `by_id` gave."""
    return {run_id: record.name for run_id, record in records.items()}


def ticked(page: PageContext) -> list[Run]:
    """List the ticked runs, best first."""
    ids = _ids(page)
    return [run for run in page.runs if short_id(run) in ids]


def lost(page: PageContext) -> int:
    """Count the ticked runs that are not on this leaderboard."""
    return len(_ids(page)) - len(ticked(page))


def replace(page: PageContext, runs: Iterable[Run]) -> None:
    """Tick exactly these runs."""
    _keep(page, map(short_id, runs))


def change(page: PageContext, ticks: Mapping[str, bool]) -> None:
    """Tick or untick runs by their short ids."""
    _keep(page, (run_id for run_id in _ids(page) | set(ticks) if ticks.get(run_id, True)))


def _ids(page: PageContext) -> set[str]:
    return set(page.choices.get("ticked").split())


def _keep(page: PageContext, ids: Iterable[str]) -> None:
    text = " ".join(sorted(ids))
    page.choices.set("ticked", *[text] * bool(text))
    page.choices.set(SUGGESTION)
