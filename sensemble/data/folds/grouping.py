"""Chooses the column, such as the subject, whose groups never span two folds."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from ...core.errors import SensembleError, listing, option
from ...core.progress import Progress
from ..columns import find_column
from ..source import Source
from ..spelling import commonest_spellings, group_name
from ..validation import DatasetOptions
from ..windows import RECORDING
from .subjects import (
    could_be_groups,
    group_columns,
    group_kind,
    is_sure_subject,
    possible_groups,
)

NO_GROUP = "none"
"""This value of the option `group` turns grouping off."""


def choose_group(
    source: Source, labels: Sequence[str], validation: DatasetOptions, progress: Progress
) -> str | None:
    """Return the column that was asked for, or else one of people, sessions or recordings.

    A column that nearly equals the label, as where each class has one subject, is passed over.
    """
    candidates = []
    for column in _named_columns(source, validation):
        if len(set(map(group_name, set(source.columns[column])))) > 1:
            candidates.append(column)
        else:
            progress.note(f"'{column}' has a single value, so the folds cannot be grouped by it.")
    if validation.folds == "subject" and not validation.legacy_rules:
        candidates = [name for name in candidates if group_kind(name) == "person"] or (
            candidates if validation.group else []
        )
    elif source.is_cut:  # neighbouring windows are nearly the same clip
        candidates.append(RECORDING)
    if validation.folds == "subject" and validation.fold_column is None and not candidates:
        columns = {name: values for name, values in source.columns.items() if name != RECORDING}
        others = possible_groups(columns, labels)
        raise SensembleError(
            f"One fold a subject needs subjects, and {source.origin} names none that Sensemble "
            f"knows. Name their column with "
            f"{option('group')}{f' ({listing(others)}?)' if others else ''}, "
            f"or give {option('folds')} a number."
        )
    is_settled = validation.legacy_rules or validation.fold_column or validation.folds == "subject"
    for column in candidates:
        groups = source.require_filled(f"'{column}'", source.columns[column])
        if is_settled or column == candidates[-1] or not most_classes_in_one_group(labels, groups):
            return column
    return None


def with_one_spelling(source: Source, column: str) -> tuple[Source, list[str]]:
    """Merge spellings of a group, such as `s1` and `S1`, and return a note if there were any."""
    values = source.columns[column]
    if column == RECORDING or not (usual := commonest_spellings(values, group_name)):
        return source, []
    merged = listing(f"'{rare}' as '{common}'" for rare, common in usual.items())
    columns = {**source.columns, column: [usual.get(value, value) for value in values]}
    return replace(source, columns=columns), [f"In '{column}', read {merged}."]


def single_group_classes(labels: Sequence[str], groups: Sequence[str]) -> set[str]:
    """Find the classes that have several clips, all in one group."""
    spread = Counter(label for label, _ in set(zip(labels, groups, strict=True)))
    return {label for label, clips in Counter(labels).items() if clips > 1 and spread[label] == 1}


def most_classes_in_one_group(labels: Sequence[str], groups: Sequence[str]) -> bool:
    """Return whether so many classes lie in a single group that holding out groups is useless."""
    confined, classes = len(single_group_classes(labels, groups)), len(set(labels))
    return 2 * confined > classes or classes - confined < 2


def _named_columns(source: Source, validation: DatasetOptions) -> list[str]:
    columns = source.columns
    if validation.group is not None:
        if validation.group.lower() == NO_GROUP and validation.group not in columns:
            return []
        return [str(find_column(source.origin, columns, validation.group))]
    if validation.legacy_rules:
        return group_columns(columns, only_sure=True)[:1]
    recordings = len(set(columns.get(RECORDING, source.ids)))

    def holds_groups(name: str) -> bool:
        rows = len(source.ids) if group_kind(name) == "person" else recordings
        return is_sure_subject(name) or could_be_groups(set(columns[name]), rows)

    return list(filter(holds_groups, group_columns(columns)))
