"""Reads a table with one row for each sample and no sensors, as imported predictions need."""

from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from ...core import limits
from ..columns import Keys
from ..source import Source
from .tables.table import Table


def read_labels(table: Table, asked: Keys) -> Source:
    """Read the ids and labels, and keep every other column as metadata."""
    limits.CLIPS.check(len(table), table.origin)
    keys = asked.find(table.origin, table.columns)
    id, label = keys.id, keys.label
    ids = [str(row) for row in range(len(table))] if id is None else table.text(id)
    return Source(
        origin=table.origin,
        ids=ids,
        sensors=[],
        clips=lambda: ({} for _ in ids),
        labels=None if label is None else table.text(label),
        columns={name: table.text(name) for name in table.columns if name not in (id, label)},
        keys=keys,
    )


def without_repeated_headers(table: Table, asked: Keys) -> Table:
    """Drop the rows that spell the header again, as where files were pasted together."""
    is_header = np.full(len(table), not asked.has_legacy_rules)
    keys = replace(asked, label=None).find(table.origin, table.columns)
    columns = dict.fromkeys(filter(None, [keys.label, keys.id, *table.columns]))
    for column in list(columns)[:2]:
        if is_header.any():
            cells = pc.utf8_lower(pc.utf8_ltrim(table.names(column), "\ufeff"))
            is_header &= pc.equal(cells, column.lower()).to_numpy()
    return table.filtered(~is_header) if is_header.any() and not is_header.all() else table
