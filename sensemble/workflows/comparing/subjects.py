"""Finds who was recorded in a file, and which of them the models were trained on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from sensemble.analysis.comparison import Groups, has_several_groups
from sensemble.core.errors import listing
from sensemble.core.ordering import encode, natural_order
from sensemble.data.columns import find_column
from sensemble.data.dataset import Dataset
from sensemble.data.folds.nouns import group_noun
from sensemble.data.folds.subjects import group_columns, group_kind
from sensemble.data.source import Source
from sensemble.data.spelling import group_name
from sensemble.data.windows import RECORDING


@dataclass(frozen=True)
class Subjects:
    """The subjects of the scored clips, or else their sessions or recordings."""

    column: str | None
    names: Sequence[str] = ()
    shared: tuple[str, ...] = ()
    """Those that are also in either model's training data."""

    @classmethod
    def of(
        cls, sources: Sequence[Source], datasets: Sequence[Dataset], rows: np.ndarray
    ) -> "Subjects":
        """Take the column that groups the datasets' folds, or else one with a usual name."""
        columns = {**sources[1].columns, **sources[0].columns}
        used = [data.group_column for data in datasets if data.group_column != RECORDING]
        usual = [*filter(None, used), *group_columns(columns), RECORDING]
        if (column := find_column(sources[0].origin, columns, None, usual)) is None:
            return cls(None)
        names = [columns[column][row] for row in rows.tolist()]
        known = {name for data in datasets for name in _trained_on(data, column)} - {""}
        shared = (name for name in natural_order(names) if group_name(name) in known)
        return cls(column, names, tuple(shared))

    def groups(self, datasets: Sequence[Dataset]) -> Groups | None:
        """Number each clip's subject, if the file names any."""
        if not any(self.names):
            return None
        noun = group_noun(self.column)
        alike = (data for data in datasets if group_noun(data.group_column) == noun)
        numbers = encode(list(map(group_name, self.names)))
        return Groups(numbers, noun, any(map(has_several_groups, alike)))

    def notes(self) -> Iterator[str]:
        """Say what the subjects mean for the scores and the interval."""
        if self.shared:
            yield (
                f"In '{self.column}', the training data also has {listing(self.shared)}. That "
                "favours a model that was trained on them."
            )
        if len(set(map(group_name, self.names))) < 2:
            who = "are of one subject or recording" if self.names else "name no subjects"
            yield f"The clips {who}, so the interval does not cover other people."


def _trained_on(data: Dataset, column: str) -> set[str]:
    """List a dataset's values of this column, or of one that means the same."""
    columns = data.clips.column_text
    alike = [name for name in group_columns(columns) if group_kind(name) == group_kind(column)]
    name = None if column == RECORDING else find_column("", columns, None, [column, *alike])
    return set(map(group_name, set(columns[name]))) if name else set()
