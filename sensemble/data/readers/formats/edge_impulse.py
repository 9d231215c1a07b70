"""Reads Edge Impulse's samples, in JSON or CBOR, and the list of labels that it exports."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from ....core.errors import SensembleError, option
from ...columns import as_text
from ..refusals import PYTHON_ROUTE, NotDataError, damage_explained
from ..tables.table import Table, from_numpy, table_in_memory
from .text_file import TextFile

LABELS_FILE = "info.labels"
_FORM = "a file of Edge Impulse"


def read(path: Path) -> Table:
    """Read one sample as a table with a clock."""
    sample = _document(path)
    if not (isinstance(sample, dict) and "payload" in sample):
        raise NotDataError(path, "is not a sample of Edge Impulse", PYTHON_ROUTE)
    with damage_explained(path, _FORM):
        payload = sample["payload"]
        names = as_text(sensor["name"] for sensor in payload["sensors"])
        values = np.array(payload["values"], dtype=float)
        values = values.reshape(len(values), len(names))
        times = np.arange(len(values)) * float(payload["interval_ms"])
    return from_numpy(str(path), ["time (ms)", *names], [times, *values.T])


def read_labels_file(path: Path, has_spans: bool) -> Table:
    """Read `info.labels` as an index table, whose other columns are the samples' metadata."""
    with damage_explained(path, _FORM):
        rows = [
            (entry.get("metadata") or {})
            | {"path": entry["path"], "label": _label(path, entry, has_spans)}
            for entry in _document(path)["files"]
        ]
    names = dict.fromkeys(name for row in rows for name in row)
    columns = {name: as_text(row.get(name) for row in rows) for name in names}
    return table_in_memory(columns, str(path))


def _label(path: Path, entry: dict[str, Any], has_spans: bool) -> str | None:
    label = entry.get("label") or {}
    if label.get("type") == "multi-label" and not has_spans:
        raise SensembleError(
            f"{path} gives {entry['path']} several labels. List them as recording,start,end,label "
            f"in a file for {option('spans')}."
        )
    return label.get("label")


def _document(path: Path) -> Any:
    with damage_explained(path, _FORM):
        if path.suffix.lower() != ".cbor":
            return json.loads("".join(TextFile(path).lines()))
        import cbor2

        return cbor2.loads(path.read_bytes())
