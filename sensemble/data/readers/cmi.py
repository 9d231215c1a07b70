"""Reads the files of CMI Detect Behavior with Sensor Data (2025).

train.csv, test.csv                              one row a frame
train_demographics.csv, test_demographics.csv    one row a subject
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...core.errors import SensembleError, listing, repeats
from ...scoring.metrics import GroupedF1
from ..columns import find_column, plain_name
from ..source import Source
from .formats import read_table
from .long_table import read_long_table
from .reading import Reading
from .tables.joining import concat_tables
from .tables.table import Table

_SIGNATURE = {"sequence_id", "sequence_counter", "subject", "acc_x", "rot_w"}
_RATE = 10.0
TARGETS = (
    "Above ear - pull hair",
    "Cheek - pinch skin",
    "Eyebrow - pull hair",
    "Eyelash - pull hair",
    "Forehead - pull hairline",
    "Forehead - scratch",
    "Neck - pinch skin",
    "Neck - scratch",
)


def is_cmi(table: Table) -> bool:
    """Return whether the table has the competition's columns."""
    return set(map(plain_name, table.columns)) >= _SIGNATURE


def read_cmi(table: Table, paths: Sequence[Path], reading: Reading) -> Source:
    """Read the table, and add the demographics, class groups and metric of the competition."""
    schema = reading.schema
    units = {"rate": schema.rate or _RATE}
    source = read_long_table(table, replace(reading, schema=schema.model_copy(update=units)))
    beside = (path.with_stem(f"{path.stem}_demographics") for path in paths)
    if files := list(filter(Path.exists, beside)):
        reading.inventory.use(files)
        source = _with_subjects(source, concat_tables(listing(files), map(read_table, files)))
    classes = set(source.labels or ())
    targets, others = sorted(classes.intersection(TARGETS)), sorted(classes.difference(TARGETS))
    if not (targets and others):
        return source
    groups = {"target": targets, "non-target": others}
    return replace(source, class_groups=groups, metric=GroupedF1.name)


def _with_subjects(source: Source, subjects: Table) -> Source:
    key = str(find_column(subjects.origin, subjects.columns, "subject"))
    names = subjects.text(key)
    if repeated := repeats(names):
        raise SensembleError(f"{subjects.origin} lists {listing(repeated)} more than once.")
    clip_subjects = source.columns[str(find_column(source.origin, source.columns, "subject"))]
    if missing := sorted(set(clip_subjects) - set(names)):
        raise SensembleError(
            f"{subjects.origin} lacks the subjects {listing(missing)} of {source.origin}."
        )
    row_of = {name: row for row, name in enumerate(names)}
    facts = {column: subjects.text(column) for column in subjects.columns if column != key}
    joined = {
        column: [values[row_of[name]] for name in clip_subjects] for column, values in facts.items()
    }
    return replace(source, columns={**joined, **source.columns})
