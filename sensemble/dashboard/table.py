"""This module draws a table of named rows. Unlike Streamlit's own, it shows long names whole."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeVar

import streamlit as st

from sensemble.dashboard.page_context import PageContext
from sensemble.platform.tracking.records import Record

_PAGE = 20
_STYLE, _SCRIPT = (
    Path(__file__).with_suffix(suffix).read_text(encoding="utf-8") for suffix in (".css", ".js")
)
_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Column:
    """Says how a column is drawn. A column whose cells are all empty is left out."""

    style: Literal["", "number", "wrapping"] = ""
    help: str = ""


@dataclass(frozen=True)
class Row:
    """Holds a row's name and its cells by column. A row that can be ticked has an id."""

    name: str
    cells: Mapping[str, Any]
    id: str = ""
    ticked: bool = False


def draw(
    title: str,
    columns: Mapping[str, Column],
    rows: Sequence[Row],
    input: Literal["checkbox", "radio"] | None = None,
    on_ticks: Callable[[Mapping[str, bool]], None] = lambda ticks: None,
) -> None:
    """Draw a table. `title` heads the names, and `on_ticks` gets the changed ticks by row id."""
    header = [
        {"title": name, **asdict(column)}
        for name, column in columns.items()
        if any(row.cells[name] for row in rows)
    ]
    component = st.components.v2.component(
        "table", html='<div class="scroller"></div>', css=_STYLE, js=_SCRIPT
    )
    component(
        key=(key := f"table of {title}"),
        data={"title": title, "input": input, "columns": header, "rows": list(map(asdict, rows))},
        on_ticks_change=lambda: on_ticks(st.session_state[key]["ticks"] or {}),
    )


def paged(page: PageContext, name: str, items: Sequence[_Item]) -> Sequence[_Item]:
    """Return the items on the chosen page of a table, and draw the pager if there are several."""
    if (pages := math.ceil(len(items) / _PAGE)) < 2:
        return items
    pager = partial(st.pagination, pages, default=min(page.choices.count(name) or 1, pages))
    number = page.choices.number(name, pager, pages) or 1
    return items[(number - 1) * _PAGE : number * _PAGE]


def link(page: PageContext, record: Record) -> dict[str, str] | None:
    """Make a cell that leads to a run's or a blend's page in MLflow."""
    return {"href": url, "text": "MLflow"} if (url := page.link(record)) else None


def bar(share: float) -> dict[str, Any]:
    """Make a cell that shows a share as a figure and as a bar."""
    return {"share": share, "text": f"{share:.3f}"}
