"""Tables for other programs to read."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np


def write_table(
    path: str | Path,
    columns: Mapping[str, np.ndarray],
    classes: Sequence[str] = (),
    probabilities: np.ndarray | None = None,
    for_spreadsheets: bool = True,
) -> None:
    """`columns`, then one for each class. CSV, unless the name ends in .parquet or .npz."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    names = [*columns, *classes]
    values = [*columns.values(), *(() if probabilities is None else np.asarray(probabilities).T)]
    if path.suffix.lower() == ".npz":
        arrays: dict[str, Any] = dict(columns)
        if probabilities is not None:
            arrays |= {"classes": np.array(classes), "probabilities": probabilities}
        np.savez(path, **arrays)
    elif path.suffix.lower() == ".parquet":
        import pyarrow.parquet

        pyarrow.parquet.write_table(pyarrow.table(values, names=names), path)
    else:
        from sensemble.api.csv_writing import write_csv

        write_csv(path, names, values, for_spreadsheets)
