"""Writes a child dataset: a complete copy of its parent, with corrections and added clips."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ...core import limits
from ...core.errors import SensembleError, counted, listing, option
from ...core.ordering import encode, natural_order
from ...core.progress import Progress
from ..columns import Keys
from ..dataset import Dataset
from ..folds.extending import UNPLACED, extended_folds, overlaps_of_pieces
from ..folds.fold import GAP, merged_by_duplicates
from ..folds.splitter import Folding, Ties
from ..ingest import finish_dataset, notes_on_shared_groups
from ..lineage import InputFile, describe_files, input_files
from ..quality.copies import NO_ROW, moves, originals
from ..quality.inspection import Inspection
from ..readers import as_paths
from ..readers.spans import FROM_SPANS
from ..schema import Schema
from ..source import Source
from ..validation import DatasetOptions
from ..windows import RECORDING
from .corrections import corrections_table, read_corrections
from .merging import Merged, merged, unchanged


@dataclass(frozen=True)
class Revision:
    """What the user gave in order to make a child of a dataset."""

    parent: Dataset
    clips: Source | None
    """New clips, or a whole updated file."""
    corrections: Any
    """A table of ids and labels, or None."""
    keys: Keys
    options: DatasetOptions

    def write(self, folder: Path, name: str, progress: Progress) -> Dataset:
        """Store the child in `folder`."""
        if self.clips is None:
            return self._write(folder, name, unchanged(self.parent), progress)
        with TemporaryDirectory(dir=folder.parent, ignore_cleanup_errors=True) as scratch:
            given = Path(scratch, "given")
            whole = merged(self.parent, self.clips, name, self.options, given, progress)
            return self._write(folder, name, whole, progress)

    def _write(self, folder: Path, name: str, whole: Merged, progress: Progress) -> Dataset:
        parent, source = self.parent, whole.source
        labels, kept = self._labels(whole)
        changes = self._changes(whole, labels)
        inspection, test = Inspection(source, labels), None
        clips = inspection.watched.store(folder / "train", progress)
        ties = inspection.ties(clips)
        inexact = [
            pair for pair in whole.ties.duplicates if len({clips.digests[row] for row in pair}) > 1
        ]
        ties = Ties([*ties.duplicates, *inexact], [*ties.overlaps, *whole.ties.overlaps])
        folding = self._folding(whole, labels, ties, clips.lengths)
        notes = [*_notes_on_changes(parent, changes, labels), *whole.notes, *folding.notes]
        before = self._corrected_from
        if undone := [c for c, (_, new) in changes["relabelled"].items() if before.get(c) == new]:
            notes.append(f"This undoes the earlier corrections of: {listing(undone)}.")
        if kept:
            notes.append(
                f"Kept {counted(len(kept), 'corrected label')} that {source.origin} would undo: "
                f"{listing(kept)}. To undo them, list them with {option('labels')}."
            )
        notes += inspection.notes_on_ties(ties, folding.folds, is_windowed=bool(parent.windowing))
        if parent.test is not None:
            held_out = inspection.watching_test(Source.of(parent.test, "the test clips"))
            test = held_out.store(folder / "test", progress)
            copied = np.flatnonzero(originals(test, clips) != NO_ROW).tolist()
            notes += inspection.notes_on_test(
                clips, test, [row for row in copied if moves(test[row])]
            )
            notes += notes_on_shared_groups(source, test, parent.group_column)
        if self.clips is not None and self.clips.test is not None:
            notes.append(
                f"Passed over the test clips of {source.origin}: a child has its parent's."
            )
        notes += [*inspection.notes_on_classes(folding), *inspection.notes_on_channels()]
        classes = natural_order(labels)
        groups = {
            group: [member for member in members if member in classes]
            for group, members in parent.class_groups.items()
        }
        facts = parent.facts | {
            "name": name,
            "parent": parent.name,
            "parent_identity": parent.identity,
            "changes": changes,
            "corrected_from": self._corrected_from
            | {clip: old for clip, (old, _) in changes["relabelled"].items()},
            "simulated": source.simulated,
            "class_groups": Schema(class_groups=groups).grouped(classes),
            "population": folding.population,
            "labels": labels,
            "folds": folding.folds.tolist(),
            "units": None if folding.units is None else folding.units.tolist(),
            "notes": notes,
            "files": self._files(),
        }
        return finish_dataset(folder, facts, clips, test)

    @property
    def _corrected_from(self) -> dict[str, str]:
        """For each clip that was corrected in the parent or before, the label that it had."""
        return self.parent.facts.get("corrected_from", {})

    def _labels(self, whole: Merged) -> tuple[list[str], list[str]]:
        """Apply the corrections. Rows that repeat the parent's label correct nothing.

        Also list the clips whose earlier correction outlasts a file that never had it.
        """
        parent, source = self.parent, whole.source
        labels = dict(zip(source.ids, source.labels or (), strict=True))
        before = labels | dict(zip(parent.ids.tolist(), parent.facts["labels"], strict=True))
        kept = [clip for clip, wrong in self._corrected_from.items() if labels[clip] == wrong]
        labels |= {clip: before[clip] for clip in kept}
        if self.corrections is not None:
            table, exact = corrections_table(self.corrections), self.options.exact_labels
            if not (fixes := read_corrections(table, before, self.keys, source.columns, exact)):
                raise SensembleError(
                    f"{table.origin} changes no label of '{parent.name}'. Write the right labels "
                    f"into its column 'label', or name their column with {option('label')}."
                )
            labels |= fixes
        if len(classes := set(labels.values())) < 2:
            raise SensembleError(f"Every clip would be '{min(classes)}'; two classes are needed.")
        limits.CLASSES.check(len(classes), source.origin)
        return list(labels.values()), [clip for clip in kept if labels[clip] == before[clip]]

    def _changes(self, whole: Merged, labels: Sequence[str]) -> dict[str, Any]:
        before, rows = self.parent.facts["labels"], whole.old_rows.tolist()
        relabelled = {
            clip: [before[row], label]
            for clip, row, label in zip(whole.source.ids, rows, labels, strict=True)
            if row != NO_ROW and label != before[row]
        }
        if not relabelled and NO_ROW not in rows:
            raise SensembleError(
                f"{whole.source.origin} has no new clip and changes no label, so it would only "
                f"repeat '{self.parent.name}'."
            )
        return {"added": rows.count(NO_ROW), "relabelled": relabelled}

    def _folding(
        self, whole: Merged, labels: Sequence[str], ties: Ties, lengths: np.ndarray
    ) -> Folding:
        parent, source, is_new = self.parent, whole.source, whole.old_rows == NO_ROW
        kept = np.where(is_new, UNPLACED, parent.fold_of[whole.old_rows])
        groups = source.columns.get(parent.group_column or RECORDING)
        if parent.windowing or parent.facts.get("label_origin") == FROM_SPANS:
            ties = replace(
                ties, overlaps=[*overlaps_of_pieces(source.ids, lengths), *ties.overlaps]
            )
        wished = np.full(len(kept), UNPLACED)
        if column := parent.facts.get("fold_column"):
            names = parent.clips.column_text[column]
            fold_named = dict(zip(names[::-1], parent.fold_of[::-1].tolist(), strict=True))
            wished[:] = [fold_named.get(name, UNPLACED) for name in source.columns[column]]
            groups = groups if parent.folds_keep_groups_apart else None
        folds = extended_folds(kept, source.ids, labels, groups, ties, lengths, wished)
        ids, notes = np.array(source.ids), []
        has_wish = is_new & (np.array(source.columns[column]) != "" if column else False)
        if (is_overruled := has_wish & (folds != wished)).any():
            notes.append(
                f"New clips whose '{column}' names no fold of '{parent.name}', or would split a "
                f"subject or duplicates, and which got another fold: {listing(ids[is_overruled])}."
            )
        if (is_left_out := is_new & (folds == GAP)).any():
            notes.append(
                "New clips that would share frames or a subject with two folds, and so are in "
                f"none: {listing(ids[is_left_out])}."
            )
        units = None
        if parent.facts.get("units") or (ties.overlaps and parent.group_column is None):
            old = np.array(parent.facts.get("units") or range(len(parent)))[whole.old_rows]
            new = merged_by_duplicates(groups or source.ids, ties.sets)
            units = encode(np.where(is_new, np.char.add("new ", new), old.astype(str)).tolist())
        return Folding(folds, parent.group_column, parent.population, notes, units)

    def _files(self) -> list[InputFile]:
        """List the parent's files too, so that the child can be traced without it."""
        added = [] if self.clips is None else input_files(self.clips, None)
        added += describe_files(as_paths(self.corrections) or (), "labels")
        return [*self.parent.files, *(file for file in added if file not in self.parent.files)]


def _notes_on_changes(
    parent: Dataset, changes: dict[str, Any], labels: Sequence[str]
) -> Iterator[str]:
    if relabelled := changes["relabelled"]:
        examples = listing(f"{clip} from {old} to {new}" for clip, (old, new) in relabelled.items())
        yield f"Changed {counted(len(relabelled), 'label')}: {examples}."
    if added := natural_order(set(labels) - set(parent.classes)):
        yield f"Classes that '{parent.name}' lacks: {listing(added)}."
    if gone := natural_order(set(parent.classes) - set(labels)):
        yield f"Classes that have no clips left: {listing(gone)}."
