"""This module writes columns as a CSV file, with quotes only where a cell needs them."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sensemble.core.spreadsheet_text import guarded

_CELLS_AT_ONCE = 2**19
_NEEDS_QUOTES = re.compile('[",\r\n]')
_MAY_CHANGE = rf"{_NEEDS_QUOTES.pattern}|^['=+@-]"


def write_csv(
    path: Path, names: Sequence[str], columns: Sequence[np.ndarray], for_spreadsheets: bool
) -> None:
    """Write the columns. With `for_spreadsheets`, text like a formula gets an apostrophe."""

    def escaped(text: str) -> str:
        text = guarded(text) if for_spreadsheets else text
        return '"{}"'.format(text.replace('"', '""')) if _NEEDS_QUOTES.search(text) else text

    def cells(values: np.ndarray) -> pa.Array:
        if values.dtype.kind != "U":
            return pa.array(values).cast(pa.string())
        text = pa.array(values.tolist(), pa.string())
        may_change = pc.match_substring_regex(text, _MAY_CHANGE)
        changed = pa.array(map(escaped, text.filter(may_change).to_pylist()), pa.string())
        return pc.replace_with_mask(text, may_change, changed)

    step = _CELLS_AT_ONCE // len(columns) + 1
    with path.open("wb") as file:
        file.write(f"{','.join(map(escaped, names))}\n".encode())
        for start in range(0, len(columns[0]), step):
            block = [cells(values[start : start + step]) for values in columns]
            lines = pc.binary_join_element_wise(*block, ",").to_pylist()
            file.write("\n".join([*lines, ""]).encode())
