"""Predictions in the columns and the row order of a sample submission."""

from pathlib import Path

import numpy as np

from sensemble.core.errors import SensembleError, listing
from sensemble.data.columns import Keys, find_column
from sensemble.scoring.predictions import Predictions, locate


def like_sample(
    sample: str | Path, found: Predictions, labels: np.ndarray
) -> dict[str, np.ndarray]:
    from sensemble.data.readers.tables.table_files import read_table

    table = read_table(sample)
    key = Keys().find(table.origin, table.columns).id or next(iter(table.columns))
    ids, others = np.array(table.text(key)), [name for name in table.columns if name != key]
    if len(strangers := ids[~np.isin(ids, found.ids)]):
        raise SensembleError(
            f"{table.origin} asks for the ids {listing(strangers)}, which were not predicted "
            f"(those are like {found.ids[0]})."
        )
    rows, columns = locate(ids, found.ids), {key: ids}
    for name in others:
        if own := find_column(table.origin, found.classes, None, [name]):
            columns[name] = found.probabilities[rows, found.classes.index(own)]
    rest = [name for name in others if name not in columns]
    if len(rest) > 1 or not others or 0 < len(columns) - 1 < len(found.classes):
        raise SensembleError(
            f"{table.origin} needs its ids, and one column for the label or one for each class. "
            f"It has {listing(table.columns)}, and the classes are {listing(found.classes)}."
        )
    columns |= dict.fromkeys(rest, labels[rows])
    return {name: columns[name] for name in table.columns}
