"""Draws a dataset's folds from its groups, duplicates and overlaps."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ...core import limits
from ...core.errors import SensembleError, counted, listing, option
from ...core.ordering import encode, natural_order
from ..columns import as_number, find_column
from ..quality.overlaps import Overlap
from ..source import Source
from ..validation import DatasetOptions
from ..windows import RECORDING, window_starts
from .blocks import ClipSpans, blocks_of_time
from .fold import GAP, TRAIN_ONLY, draw_folds, keeps_apart, merged_by_duplicates
from .grouping import most_classes_in_one_group, single_group_classes
from .nouns import SUBJECT, group_noun
from .subjects import group_kind

SAME_PEOPLE = "new clips from the same people"
SAME_RECORDINGS = "new stretches of the same recordings"
_MOST_STRATA = 10
_MOST_CHAINS = 2_000
"""With more chains of overlapping clips than this, each is assigned like a single clip."""


@dataclass(frozen=True)
class Ties:
    """The rows that share frames, and so must be in the same fold."""

    duplicates: Sequence[Sequence[int]] = ()
    overlaps: Sequence[Overlap] = ()

    @property
    def sets(self) -> list[Sequence[int]]:
        """Return each set of duplicates, and each overlapping pair, as row numbers."""
        return [*self.duplicates, *(overlap[:2] for overlap in self.overlaps)]


@dataclass(frozen=True)
class Folding:
    """The folds that were drawn, and what a score on them estimates."""

    folds: np.ndarray
    """Each row's fold, or TRAIN_ONLY or GAP: (rows,)."""
    group_column: str | None
    population: str
    """A phrase for what the held-out rows stand for, such as "new people"."""
    notes: list[str] = field(default_factory=list)
    units: np.ndarray | None = None
    """Each row's chain of overlaps or block of time, which stands in for a group column."""


class Splitter:
    """Draws the folds of one source. Faulty options are refused before any clip is read."""

    def __init__(
        self, source: Source, labels: Sequence[str], column: str | None, validation: DatasetOptions
    ) -> None:
        self._source, self._labels, self._validation = source, labels, validation
        self._column, self._groups = column, None if column is None else source.columns[column]
        self._untied = self._assigned(Ties())

    def split(self, ties: Ties, lengths: np.ndarray) -> Folding:
        """Draw the folds, given the rows that must stay together and each clip's length."""
        if blocks := self._in_blocks(ties, lengths):
            return blocks
        is_given = self._validation.fold_column is not None
        folds = self._assigned(ties) if ties.sets and not is_given else self._untied
        if folds.max() < 1:
            raise SensembleError(
                f"{self._source.origin} is one recording, and too short for two folds that share "
                "no frame. Give more recordings, or cut shorter windows."
            )
        limits.FOLDS.check(int(folds.max()) + 1, self._source.origin)
        if any(folds[earlier] != folds[later] for earlier, later, _ in ties.overlaps):
            population = "clips that share frames with the training clips"
        elif self._groups is not None and keeps_apart(folds, encode(self._groups)):
            population = _new_groups(str(self._column))
        else:
            population = SAME_PEOPLE
        chains = encode(self._units(ties)) if ties.overlaps and self._column is None else None
        return Folding(folds, self._column, population, units=None if is_given else chains)

    def _assigned(self, ties: Ties) -> np.ndarray:
        source, validation, groups = self._source, self._validation, self._groups
        if validation.fold_column is not None:
            return self._given(validation.fold_column)
        if ties.sets and (groups is not None or ties.overlaps):
            groups = self._units(ties)
            if self._groups is None and len(set(groups)) > _MOST_CHAINS:
                return self._by_leaders(groups)
            if len(set(groups)) < 2 <= len(set(self._groups or ())):
                duplicates = listing(source.ids[row] for row in ties.sets[0])
                raise SensembleError(
                    f"{source.origin}: identical or overlapping clips, such as {duplicates}, "
                    "tie all of its subjects together, so no folds can keep them apart. "
                    "Drop the copies."
                )
        if groups is not None and validation.folds == "subject":
            return encode(groups)
        if groups is None and ties.sets:
            return self._by_leaders(self._units(ties))
        return draw_folds(source.ids, self._strata(), groups, self._count())

    def _given(self, column: str) -> np.ndarray:
        names = self._filled(column)
        unscored = {name for name in set(names) if as_number(name) == TRAIN_ONLY}
        if self._validation.legacy_rules:
            unscored.clear()
        if len(set(names) - unscored) < 2:
            raise SensembleError(
                f"'{column}' names {counted(len(set(names) - unscored), 'fold')} to score; two are "
                "needed, since blends are chosen on some folds and scored on another. For a plain "
                "hold-out, leave its rows out here and score them with `sensemble predict`."
            )
        folds, is_scored = np.full(len(names), TRAIN_ONLY), [name not in unscored for name in names]
        folds[is_scored] = encode([name for name in names if name not in unscored])
        return folds

    def _by_leaders(self, units: Sequence[str]) -> np.ndarray:
        """Assign a fold to the clip after which each unit is named, and give its unit that fold."""
        ids, strata = self._source.ids, self._strata()
        row_of = {name: row for row, name in enumerate(ids)}
        leaders, follows = np.unique([row_of[name] for name in units], return_inverse=True)
        ids, strata = ([values[row] for row in leaders] for values in (ids, strata))
        return draw_folds(ids, strata, None, self._count())[follows]

    def _in_blocks(self, ties: Ties, lengths: np.ndarray) -> Folding | None:
        """Cut the groups that hold a whole class into blocks of time, where that helps."""
        if not self._may_cut(ties):
            return None
        names = self._units(ties)
        if not (confined := single_group_classes(self._labels, names)):
            return None
        labels, units, count = encode(self._labels), encode(names), self._count()
        is_confined = np.array([label in confined for label in self._labels])
        is_cut, folds = np.isin(units, units[is_confined]), np.empty_like(labels)
        if len(np.unique(units[~is_cut])) >= count:  # enough whole groups to fill every fold
            columns = (self._source.ids, self._strata(), names)
            ids, strata, whole = (np.array(values)[~is_cut].tolist() for values in columns)
            folds[~is_cut] = draw_folds(ids, strata, whole, count)
        else:
            is_cut[:] = True
        timeline = self._timeline(ties, lengths)[is_cut]
        folds[is_cut] = blocks_of_time(timeline, labels[is_cut], units[is_cut], count)
        for rows in map(list, ties.sets):  # duplicates can lie anywhere in time
            if len(set(scored := [fold for fold in folds[rows].tolist() if fold != GAP])) > 1:
                folds[rows] = np.where(folds[rows] == min(scored), min(scored), GAP)
        is_scored = folds != GAP
        folds[is_scored] = np.unique(folds[is_scored], return_inverse=True)[1]
        if keeps_apart(folds[is_confined], labels[is_confined]):
            return None
        blocks = np.unique(units * count + folds.clip(min=0), return_inverse=True)[1]
        is_continuous = ties.overlaps or self._source.is_cut or not self._is_by_people
        population = SAME_RECORDINGS if is_continuous else SAME_PEOPLE
        return Folding(folds, None, population, [self._note_on_blocks(confined, folds)], blocks)

    def _may_cut(self, ties: Ties) -> bool:
        validation = self._validation
        if validation.legacy_rules or validation.fold_column or validation.folds == "subject":
            return False
        if self._groups is None:
            return bool(ties.overlaps)
        # A rare class is no reason to give up on scoring new people.
        return not self._is_by_people or most_classes_in_one_group(self._labels, self._groups)

    def _note_on_blocks(self, confined: set[str], folds: np.ndarray) -> str:
        unit = "recording" if self._column in (None, RECORDING) else f"'{self._column}'"
        gaps = int((folds == GAP).sum())
        between = f", with {counted(gaps, 'clip')} left out between them" if gaps else ""
        return (
            f"Classes that come from a single {unit}: {listing(natural_order(confined))}. So the "
            f"folds are blocks of time that share no frame{between}. A model can score well by "
            f"recognising the {unit}, so record each class again to learn how it does on new ones."
        )

    def _timeline(self, ties: Ties, lengths: np.ndarray) -> ClipSpans:
        source = self._source
        if self._source.is_cut:
            recordings = encode(source.columns[RECORDING])
            return ClipSpans.of(recordings, window_starts(source.ids), lengths)
        return ClipSpans.from_overlaps(source.ids, lengths, ties.overlaps)

    @property
    def _is_by_people(self) -> bool:
        return group_noun(self._column) == SUBJECT

    def _units(self, ties: Ties) -> Sequence[str]:
        """Name each row's group, or else its clip, with those that share frames as one."""
        names = self._source.ids if self._groups is None else self._groups
        return merged_by_duplicates(names, ties.sets) if ties.sets else names

    def _count(self) -> int:
        if not str(folds := self._validation.folds).isdecimal():
            raise SensembleError(f"{option('folds')} takes a number or 'subject', not '{folds}'.")
        limits.FOLDS.check(int(folds), option("folds"))
        return int(folds)

    def _strata(self) -> list[str]:
        extra = [_binned(self._filled(name)) for name in self._validation.stratify]
        return list(map("\t".join, zip(self._labels, *extra, strict=True)))

    def _filled(self, name: str) -> Sequence[str]:
        column = str(find_column(self._source.origin, self._source.columns, name))
        return self._source.require_filled(f"'{column}'", self._source.columns[column])


def _new_groups(column: str) -> str:
    kind = "recording" if column == RECORDING else group_kind(column)
    if kind is None:
        return f"new values of '{column}'"
    return "new people" if kind == "person" else f"new {kind}s from the same people"


def _binned(values: Sequence[str]) -> Sequence[str]:
    """Replace a measurement, such as height, by its quartile, so that it can be stratified."""
    if len(set(values)) <= _MOST_STRATA:
        return values
    try:
        numbers = np.array([value.replace(",", ".") for value in values], dtype=float)
    except ValueError:
        return values
    return np.digitize(numbers, np.quantile(numbers, [0.25, 0.5, 0.75])).astype(str).tolist()
