"""Fingerprints and seeds that are the same on every machine."""

import hashlib
import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np

_ROWS_AT_ONCE = 2**12


def fingerprint(*parts: object) -> str:
    """Return a short hash of JSON-like values. The order of a mapping's keys matters."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def table_fingerprint(head: object, columns: Sequence["np.ndarray"], order: "np.ndarray") -> str:
    """Compute `fingerprint(head, rows)` for the columns' rows in `order`, in constant memory."""
    digest = hashlib.sha256(json.dumps([head, []]).removesuffix("]]").encode())
    for start in range(0, len(order), _ROWS_AT_ONCE):
        cells = (column[order[start : start + _ROWS_AT_ONCE]].tolist() for column in columns)
        rows = json.dumps(list(zip(*cells, strict=True)), check_circular=False)
        digest.update((", " * bool(start) + rows[1:-1]).encode())
    digest.update(b"]]")
    return digest.hexdigest()[:16]


def derive_seed(*parts: object) -> int:
    """Return a seed below 2**32 that depends on every part."""
    return int(fingerprint(*parts)[:8], 16)
