"""The datasets of a workspace."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from sensemble.core.dataset import Dataset
from sensemble.core.errors import SensembleError, listing, unknown
from sensemble.core.ingest import write_dataset
from sensemble.core.progress import Progress
from sensemble.core.source import Source
from sensemble.core.validation import Validation
from sensemble.platform import integrity
from sensemble.platform.folder import Folder, publish

Read = Callable[[bool], tuple[Source, Source | None]]
"""Reads the training and the test clips; given True, as the first release did."""


class NameTakenError(SensembleError):
    """Another dataset is stored under the name."""


class Catalog:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder

    def names(self) -> list[str]:
        return sorted(file.parent.name for file in self._folder.datasets.glob("*/dataset.json"))

    def get(self, name: str | None) -> Dataset:
        """The dataset of this name, or the only one."""
        names = self.names()
        if not names:
            raise SensembleError(
                f"The workspace '{self._folder.root}' has no data. Add some with "
                "`sensemble data add NAME PATH`, or choose another with --workspace."
            )
        if name is None and len(names) > 1:
            raise SensembleError(f"Say which dataset with --data: {listing(names, most=15)}.")
        if name is not None and name not in names:
            raise SensembleError(unknown("dataset", name, names))
        try:
            return Dataset(place := self._folder.datasets / (name or names[0]))
        except (EOFError, FileNotFoundError, KeyError, ValueError) as error:
            raise integrity.damaged_dataset(place) from error

    def add(self, name: str, read: Read, validation: Validation, progress: Progress) -> Dataset:
        """Store a dataset whole or not at all. Adding the same data again changes nothing."""
        try:
            with self._folder.scratch() as scratch:
                draft = write_dataset(scratch / "data", name, *read(False), validation, progress)
                integrity.note_new_labels(draft, self._folder.cache)
                return self.adopt(draft)
        except SensembleError as error:
            if not self._was_stored_from(name, read, validation):
                raise
            progress.warn(
                f"'{name}' holds these files as an earlier release read and folded them, and stays "
                "as it is. Adding them under a new name would fold them better"
                + ("." if isinstance(error, NameTakenError) else f", once this is mended: {error}")
            )
            return self.get(name)

    def adopt(self, draft: Dataset) -> Dataset:
        """Move a dataset in from the workspace's scratch space. The draft is closed."""
        draft.close()
        self._folder.create()
        with self._folder.lock(f"dataset {draft.name}"):
            if not (place := self._folder.datasets / draft.name).exists():
                publish(draft.folder, place)
        if (stored := Dataset(place)).identity != draft.identity:
            raise NameTakenError(
                f"The dataset '{draft.name}' exists with other clips, folds or settings, and its "
                "runs depend on those. Add this one under a new name."
            )
        return stored

    def _was_stored_from(self, name: str, read: Read, validation: Validation) -> bool:
        """Whether the first release stored this dataset from the same files and options."""
        if name in self.names() and (stored := self.get(name)).has_original_rules:
            with suppress(SensembleError), self._folder.scratch() as scratch:
                original = replace(validation, original=True)
                draft = write_dataset(scratch / "data", name, *read(True), original, Progress())
                draft.close()
                return draft.identity == stored.identity
        return False


def check_dataset_name(name: str) -> None:
    if not re.fullmatch(r"\w([\w .+-]{0,78}[\w+-])?", name):
        raise SensembleError(
            f"'{name}' cannot name a dataset. Use up to 80 letters, digits, spaces and _ . + -"
        )
