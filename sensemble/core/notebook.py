"""Helpers for showing results in a Jupyter notebook. All text is escaped here."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from html import escape

MOST_ROWS = 20
"""How many rows of a long table are shown. `to_frame()` gives them all."""


def in_notebook() -> bool:
    """Tell whether this process is a Jupyter kernel, without importing IPython."""
    get_ipython = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)
    return hasattr(get_ipython(), "kernel")


def cell_text(value: object) -> str:
    """Format a table's cell: four decimals for a float, and nothing for None."""
    if isinstance(value, float):
        return f"{value:.4f}"
    return "" if value is None else str(value)


def html_table(header: Sequence[str], rows: Sequence[Sequence[object]], total: int = 0) -> str:
    """Render a table. If `rows` are the first of `total` rows, a last line says so."""
    body = "".join(_row("td", row) for row in rows)
    more = f"<p>… and {total - len(rows):,} more</p>" if total > len(rows) else ""
    return f"<table><thead>{_row('th', header)}</thead><tbody>{body}</tbody></table>{more}"


def html_card(title: str, facts: Mapping[str, object], table: str = "") -> str:
    """Render a title, the facts that are not None, and optionally an `html_table` below them."""
    rows = "".join(
        f'<tr><th>{escape(name)}</th><td style="text-align: left">{escape(cell_text(value))}</td>'
        "</tr>"
        for name, value in facts.items()
        if value is not None
    )
    listed = f"<table>{rows}</table>" if rows else ""
    # These classes keep MathJax from reading a name with dollar signs as a formula.
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"<p><strong>{escape(title)}</strong></p>{listed}{table}</div>"
    )


def _row(tag: str, values: Iterable[object]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell_text(value))}</{tag}>' for value in values)}</tr>"
