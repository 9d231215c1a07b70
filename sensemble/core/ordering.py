"""Sorts names in natural order (`2` before `10`), and encodes them as integers in that order."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

_NUMBER = re.compile("0*([0-9]+)")


def natural_order(names: Iterable[str]) -> list[str]:
    """Return the distinct names, sorted so that `2` comes before `10`."""

    def sortable(number: re.Match[str]) -> str:
        return f"\0{chr(len(digits := number[1]))}{digits}"  # before any letter, shortest first

    # Keys of plain text sort several times as fast as lists of words and numbers.
    return sorted(dict.fromkeys(names), key=lambda name: f"{_NUMBER.sub(sortable, name)}\0\0{name}")


def encode(values: Sequence[str]) -> np.ndarray:
    """Replace each value by its index among the distinct values in natural order."""
    return numbered(values)[1]


def numbered(values: Sequence[str]) -> tuple[tuple[str, ...], np.ndarray]:
    """Return the distinct values in natural order, and each value's index among them."""
    names = natural_order(values)
    return tuple(names), positions_in(names, values)


def positions_in(names: Sequence[str], values: Sequence[str]) -> np.ndarray:
    """Return each value's index in `names`, which must contain all the values."""
    number = {name: index for index, name in enumerate(names)}
    return np.fromiter(map(number.__getitem__, values), np.int64, len(values))
