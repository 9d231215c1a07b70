"""Joins a parent's clips with those of a newer file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ...core.errors import SensembleError, counted, listing, option
from ...core.ordering import natural_order
from ...core.progress import Progress
from ..clips import UNKNOWN, Annotation, Clip, Clips
from ..columns import find_column
from ..dataset import Dataset
from ..folds.grouping import with_one_spelling
from ..folds.splitter import Ties
from ..quality.copies import NO_ROW, moves
from ..quality.mixed_units import in_one_unit
from ..quality.near_overlaps import near_overlaps
from ..quality.overlaps import Overlap
from ..quality.profile import profile_of
from ..quality.screening import Screening
from ..sensors import require_same_sensors
from ..source import Source
from ..spelling import commonest_spellings, group_name
from ..validation import DatasetOptions
from ..windows import RECORDING, recording_names
from .corrections import as_classes, require_no_typos
from .matching import free_ids, has_row_numbers, match


@dataclass(frozen=True)
class Merged:
    """The clips of a child dataset, and where they came from."""

    source: Source
    old_rows: np.ndarray
    """Each clip's row in the parent, or NO_ROW if it is new."""
    ties: Ties = field(default_factory=Ties)
    """The old and new clips that share frames, up to rounding and units."""
    notes: list[str] = field(default_factory=list)


def unchanged(parent: Dataset) -> Merged:
    """Give the parent's clips as they are."""
    source = replace(Source.of(parent.clips, f"'{parent.name}'"), labels=parent.facts["labels"])
    return Merged(replace(source, simulated=parent.simulated), np.arange(len(parent)))


def merged(
    parent: Dataset,
    given: Source,
    name: str,
    options: DatasetOptions,
    scratch: Path,
    progress: Progress,
) -> Merged:
    """Add the file's new clips to the parent's, and take its labels for the old clips it has."""
    given = _in_parents_terms(given, parent, options.exact_labels)
    clips = given.store(scratch, progress)
    matching, count = match(given, clips, parent), len(parent)
    same, is_new = matching.same, matching.same == NO_ROW
    _require_same_groups(given, same, parent)
    new_rows, notes = np.flatnonzero(is_new), list(given.notes)
    old_ids = [given.ids[row] for row in new_rows.tolist()]
    new_ids = free_ids(old_ids, has_row_numbers(given), parent, name)
    if new_ids != old_ids:
        notes.append(f"So that they differ from the old ones, new ids are like '{new_ids[0]}'.")

    # Entries are numbered with the parent's clips first, and the file's after them.
    entry_of = np.where(is_new, count + np.arange(len(clips)), same)
    absent = np.setdiff1d(np.arange(count), same)
    order = np.concatenate([np.arange(count), count + new_rows]) if len(absent) else entry_of
    if 0 < len(absent) < count / 2:
        notes.append(
            f"Kept {counted(len(absent), 'clip')} of '{parent.name}' that {given.origin} lacks: "
            f"{listing(parent.ids[absent])}."
        )
    row_of = {entry: row for row, entry in enumerate(order.tolist())}

    def joined(old: Sequence[str], newer: Sequence[str]) -> list[str]:
        values = [*old, *newer]
        for entry, value in zip(entry_of.tolist(), newer, strict=True):
            values[entry] = value or values[entry]
        return [values[entry] for entry in order.tolist()]

    blank, ids = [""] * len(clips), np.full(len(clips), "", dtype=object)
    ids[is_new] = new_ids
    if given.is_cut:  # a recording's name is part of its pieces' ids, and changes with them
        given = replace(given, columns={**given.columns, RECORDING: recording_names(ids.tolist())})
    new_clips = None
    if len(new_rows):
        stored = replace(given, clips=Source.of(clips, given.origin).clips).subset(new_rows)
        new_clips, remarks = _checked(stored, parent, options)
        notes += remarks
        present = {*given.columns, *given.annotations, parent.facts.get("fold_column")}
        columns = (*parent.clips.column_text, *parent.clips.annotations)
        if lacking := [repr(column) for column in columns if column not in present]:
            notes.append(f"The new clips have no {listing(lacking)}.")

    def all_clips() -> Iterator[Clip]:
        added = new_clips.clips() if new_clips else iter(())
        return (parent.clips[entry] if entry < count else next(added) for entry in order.tolist())

    source = Source(
        given.origin,
        joined(parent.ids.tolist(), ids.tolist()),
        [
            old if old.dtype == new.dtype and not options.units else replace(old, dtype="float32")
            for old, new in zip(parent.clips.sensors, given.sensors, strict=True)
        ],
        all_clips,
        joined(parent.facts["labels"], given.labels or blank),
        {
            column: joined(values, given.columns.get(column, blank))
            for column, values in parent.clips.column_text.items()
        },
        parent.simulated or given.simulated,
        annotations={
            column: _joined_annotation(column, parent.clips, clips, order)
            for column in parent.clips.annotations
        },
    )
    copies = [
        (row_of[matching.copied[row]], row_of[count + row])
        for row in new_rows.tolist()
        if matching.copied[row] != NO_ROW and moves(clips[row])
    ]
    fresh = new_rows[matching.copied[new_rows] == NO_ROW]
    overlaps = [
        Overlap(row_of[old], row_of[count + new], offset)
        for old, new, offset in near_overlaps(clips, parent.clips, fresh)
    ]
    return Merged(source, np.where(order < count, order, NO_ROW), Ties(copies, overlaps), notes)


def _in_parents_terms(given: Source, parent: Dataset, exact_labels: bool) -> Source:
    """Spell the file's columns, classes and groups as the parent does."""
    if parent.clips.sensors and not given.sensors:
        raise SensembleError(
            f"{given.origin} has none of the sensors of '{parent.name}'. If it is a table of "
            f"corrected labels, give it with {option('labels')}."
        )
    require_same_sensors(given.sensors, parent.clips.sensors, given.origin)
    if given.labels is None:
        raise SensembleError(
            f"{given.origin} has no labels. Name their column or array with {option('label')}. If "
            "they are the names of folders, give the folder above those."
        )
    labels = given.labels
    if not exact_labels:
        labels = as_classes(labels, parent.classes)
        usual = commonest_spellings(label for label in labels if label not in parent.classes)
        labels = [usual.get(label, label) for label in labels]
        require_no_typos(given.origin, set(labels) - {""}, parent.classes)
    columns = {
        name: given.columns[column]
        for name in parent.clips.column_text
        if (column := find_column(given.origin, given.columns, None, [name]))
    }
    annotations = {
        name: given.annotations[column]
        for name in parent.clips.annotations
        if (column := find_column(given.origin, given.annotations, None, [name]))
    }
    given = replace(given, labels=labels, columns=columns, annotations=annotations)
    if (group := parent.group_column) in columns and group != RECORDING:
        known = {group_name(name): name for name in parent.subject_names}
        names, exact = with_one_spelling(given, group)[0].columns[group], set(parent.subject_names)
        columns[group] = [
            typed if typed in exact else known.get(group_name(name), name)
            for typed, name in zip(columns[group], names, strict=True)
        ]
    return given


def _require_same_groups(given: Source, same: np.ndarray, parent: Dataset) -> None:
    column = parent.group_column
    if column is None or column == RECORDING or column not in given.columns:
        return
    before = parent.clips.column_text[column]
    for clip, row, group in zip(given.ids, same.tolist(), given.columns[column], strict=True):
        if row != NO_ROW and group not in ("", before[row]):
            raise SensembleError(
                f"{given.origin} gives the clip '{clip}' the '{column}' {group}, and "
                f"'{parent.name}' gives it {before[row]}. Old clips keep their folds, so restore "
                "that value, or add the file as a dataset without a parent."
            )


def _checked(new: Source, parent: Dataset, options: DatasetOptions) -> tuple[Source, list[str]]:
    """Require what new clips need for a fold, and convert them to the parent's units."""
    new.require_filled("label", new.labels or ())
    if (group := parent.group_column) is not None:
        if group not in new.columns:
            raise SensembleError(
                f"{new.origin} has no '{group}', by which the folds of '{parent.name}' are "
                "grouped. Add that column, with one value for each clip."
            )
        new.require_filled(f"'{group}'", new.columns[group])
    if not new.sensors:
        return new, []
    new, conversions = (new, []) if options.units else in_one_unit(new, group)
    profile = profile_of(parent.clips, parent.labels)
    screened = Screening.of_any_model(parent.clips.sensors, profile, options.units, options.insist)(
        new
    )
    return screened.source, [*conversions, *screened.conversions, *screened.warnings]


def _joined_annotation(name: str, old: Clips, new: Clips, order: np.ndarray) -> Annotation:
    missing = Annotation([], np.full(new.starts[-1], UNKNOWN))
    parts = [(old, old.annotations[name]), (new, new.annotations.get(name, missing))]
    values = natural_order(value for _, annotation in parts for value in annotation.values)
    by_entry = [
        codes
        for clips, annotation in parts
        for codes in np.split(annotation.codes_in(values), clips.starts[1:-1])
    ]
    return Annotation(values, np.concatenate([by_entry[entry] for entry in order]))
