"""A table with one row a sample and no sensors: the dataset behind imported predictions."""

from sensemble.core import limits
from sensemble.core.columns import Keys
from sensemble.core.source import Source
from sensemble.readers.table import Table


def read_labels(table: Table, asked: Keys) -> Source:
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
