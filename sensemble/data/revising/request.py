"""Checks the options for a child dataset, and reads its files as the parent's were read."""

from dataclasses import asdict, replace
from typing import Any

from ...core.errors import SensembleError, listing, option
from ..dataset import Dataset
from ..readers import Readable, Reading, read
from ..readers.spans import FROM_SPANS
from ..schema import Schema
from ..validation import DatasetOptions
from .child import Revision


def revision(
    parent: Dataset,
    clips: Readable | None,
    corrections: Any,
    test: Readable | None,
    asked: Reading,
    options: DatasetOptions,
) -> Revision:
    """Read what the user gave. `asked` has the options that replace the parent's."""
    _require_inherited(parent, options, test is not None)
    if clips is None and corrections is None:
        raise SensembleError(
            f"Give the clips to add to '{parent.name}', or corrections with {option('labels')}."
        )
    keys, source = replace(asked.keys, like=parent.keys), None
    if clips is not None:
        if parent.facts.get("label_origin") == FROM_SPANS and not asked.spans:
            raise SensembleError(
                f"The labels of '{parent.name}' came from spans. Give those of the new recordings "
                f"with {option('spans')}."
            )
        like = Reading.like(parent.layout())
        stated = {name: value for name, value in asdict(asked.files).items() if value}
        reading = replace(
            like,
            keys=keys if corrections is None else replace(keys, label=None),
            schema=Schema(annotations=tuple(parent.clips.annotations)),
            facts=list(filter(None, [parent.group_column])),
            files=replace(like.files, **stated),
            spans=asked.spans,
            adds_training_clips=True,
        )
        source = read(clips, reading)
        if parent.windowing and source.sensors:
            source = parent.windowing.for_training(source)
    return Revision(parent, source, corrections, keys, options)


def _require_inherited(parent: Dataset, options: DatasetOptions, has_test: bool) -> None:
    """Refuse options that the parent settles, unless they repeat its own."""
    default = DatasetOptions()
    differs = {
        "test": has_test,
        "group": options.group not in (None, parent.group_column or "none"),
        "folds": str(options.folds) not in (str(default.folds), str(len(parent.folds))),
        "fold_column": options.fold_column not in (None, parent.facts.get("fold_column")),
        "stratify": bool(options.stratify),
        "metric": options.metric not in (None, parent.metric.name),
        "schema": options.schema != default.schema,
        "window": options.windowing not in (None, parent.windowing),
    }
    if names := [option(name) for name in differs if differs[name]]:
        raise SensembleError(
            f"A child takes its test clips, groups, folds, metric, sensors and windows from "
            f"'{parent.name}'. Leave out {listing(names)}, or add the files without a parent."
        )
