"""Reads MATLAB's .mat files, of any version, as arrays by name."""

import math
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ....core import limits
from ..arrays.axes import Arrays
from ..refusals import damage_explained


def read(path: Path) -> Arrays:
    """Load every variable. The fields of a struct count as variables."""
    from pymatreader import read_mat, whosmat

    with damage_explained(path, "a MATLAB file"), warnings.catch_warnings(action="ignore"):
        values = sum(math.prod(shape) for _, shape, _ in whosmat(path))
        limits.BYTES.check(8 * values, f"{path}, unpacked,")
        return dict(_variables(read_mat(path)))


def _variables(struct: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    variables = {name: value for name, value in struct.items() if not name.startswith("__")}
    for name, value in variables.items():
        if isinstance(value, Mapping):
            yield from _variables(value, f"{prefix}{name}_" if len(variables) > 1 else prefix)
        elif isinstance(value, list) and len(set(map(np.shape, value))) > 1:
            yield prefix + name, np.fromiter(value, object)  # cells with clips of several lengths
        else:
            yield prefix + name, np.asarray(value)
