"""Sorting names as people do, and numbering them in that order."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

_NUMBER = re.compile("0*([0-9]+)")


def natural_order(names: Iterable[str]) -> list[str]:
    """The distinct names, sorted so that `2` comes before `10`."""

    def sortable(number: re.Match[str]) -> str:
        return f"\0{chr(len(digits := number[1]))}{digits}"  # before any letter, shortest first

    # Keys of plain text sort several times as fast as lists of words and numbers.
    return sorted(dict.fromkeys(names), key=lambda name: f"{_NUMBER.sub(sortable, name)}\0\0{name}")


def encode(values: Sequence[str]) -> np.ndarray:
    """Number the distinct values from 0, in natural order."""
    return numbered(values)[1]


def numbered(values: Sequence[str]) -> tuple[tuple[str, ...], np.ndarray]:
    """The distinct values in natural order, and each value's position among them."""
    names = natural_order(values)
    return tuple(names), positions_in(names, values)


def positions_in(names: Sequence[str], values: Sequence[str]) -> np.ndarray:
    """Each value's position among the names, which must have them all."""
    number = {name: index for index, name in enumerate(names)}
    return np.fromiter(map(number.__getitem__, values), np.int64, len(values))
