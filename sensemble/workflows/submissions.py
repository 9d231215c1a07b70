"""This module arranges predictions like a competition's sample submission."""

from pathlib import Path

import numpy as np

from sensemble.core.errors import SensembleError, listing
from sensemble.data.columns import Keys, find_column
from sensemble.scoring.predictions import Predictions, locate


def like_sample(
    sample: str | Path, predictions: Predictions, labels: np.ndarray
) -> dict[str, np.ndarray]:
    """Fill the sample's columns with labels or probabilities, in the order of its rows."""
    from sensemble.data.readers.formats import read_table

    table = read_table(sample)
    key = Keys().find(table.origin, table.columns).id or next(iter(table.columns))
    ids, others = np.array(table.text(key)), [name for name in table.columns if name != key]
    if len(strangers := ids[~np.isin(ids, predictions.ids)]):
        raise SensembleError(
            f"{table.origin} asks for the ids {listing(strangers)}, which were not predicted "
            f"(those are like {predictions.ids[0]})."
        )
    rows, columns = locate(ids, predictions.ids), {key: ids}
    for name in others:
        if class_name := find_column(table.origin, predictions.classes, None, [name]):
            columns[name] = predictions.probabilities[rows, predictions.classes.index(class_name)]
    rest = [name for name in others if name not in columns]
    if len(rest) > 1 or not others or 0 < len(columns) - 1 < len(predictions.classes):
        raise SensembleError(
            f"{table.origin} needs its ids, and one column for the label or one for each class. "
            f"It has {listing(table.columns)}, and the classes are {listing(predictions.classes)}."
        )
    columns |= dict.fromkeys(rest, labels[rows])
    return {name: columns[name] for name in table.columns}
