"""A table with one row a sample and no sensors: the dataset behind imported predictions."""

from sensemble.core.source import Source
from sensemble.core.table import ID_NAMES, LABEL_NAMES, Table, find_column


def read_labels(table: Table, *, id: str | None = None, label: str | None = None) -> Source:
    id = find_column(table.origin, table.columns, id, ID_NAMES)
    label = find_column(table.origin, table.columns, label, LABEL_NAMES)
    ids = [str(row) for row in range(len(table))] if id is None else table.text(id)
    return Source(
        origin=table.origin,
        ids=ids,
        sensors=[],
        clips=lambda: ({} for _ in ids),
        labels=None if label is None else table.text(label),
        columns={name: table.text(name) for name in table.columns if name not in (id, label)},
    )
