"""The catalog adds, lists and opens the datasets of a workspace."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sensemble.core.checksums import DamagedFileError
from sensemble.core.errors import SensembleError, listing, option, unknown
from sensemble.core.progress import Progress
from sensemble.data.dataset import Dataset
from sensemble.data.ingest import write_dataset
from sensemble.data.source import Source
from sensemble.data.validation import DatasetOptions
from sensemble.platform.storage import integrity
from sensemble.platform.storage.folder import Folder, publish

Read = Callable[[bool], tuple[Source, Source | None]]
"""A reader returns the training and test clips. Given True, it uses the first release's rules."""
Write = Callable[[Path], Dataset]
"""A writer stores a dataset in the new folder that it is given."""


class NameTakenError(SensembleError):
    """Another dataset is stored under the name."""


class Catalog:
    """A catalog manages the `datasets` folder of a workspace."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder

    def names(self) -> list[str]:
        """List the datasets' names in alphabetical order."""
        return sorted(file.parent.name for file in self._folder.datasets.glob("*/dataset.json"))

    def get(self, name: str | None) -> Dataset:
        """Open the dataset of this name, or the only dataset if `name` is None."""
        names = self.names()
        if not names:
            raise SensembleError(
                f"The workspace '{self._folder.root}' has no data. Add some with "
                "`sensemble data add NAME PATH`, or choose another workspace."
            )
        if name is None and len(names) > 1:
            raise SensembleError(
                f"Say which dataset with {option('data')}: {listing(names, most=15)}."
            )
        if name is not None and name not in names:
            raise SensembleError(unknown("dataset", name, names))
        try:
            return Dataset(place := self._folder.datasets / (name or names[0]))
        except (EOFError, FileNotFoundError, KeyError, ValueError) as error:
            raise integrity.damaged_dataset(place) from error

    def parent_of(self, data: Dataset) -> str | None:
        """Name a dataset's parent, and say so if it is not here, even if another has its name."""
        if data.parent is None:
            return None
        with suppress(SensembleError):
            if self.get(data.parent).identity == data.facts["parent_identity"]:
                return data.parent
        return f"{data.parent} (removed)"

    def add(
        self,
        name: str,
        read: Read,
        validation: DatasetOptions,
        progress: Progress,
        identity_on_record: Callable[[], str | None] = lambda: None,
    ) -> Dataset:
        """Store a dataset whole or not at all.

        Adding the same data again changes nothing, or mends damaged files. Where the name has runs
        but no intact dataset here, `identity_on_record` says which data those runs were made on.
        """

        def writing(options: DatasetOptions, progress: Progress) -> Write:
            return lambda folder: write_dataset(
                folder, name, *read(options.legacy_rules), options, progress
            )

        stored = self._intact(name)
        expected = identity_on_record() if stored is None else stored.identity
        try:
            return self._add(name, writing(validation, progress), expected)
        except SensembleError as error:
            if expected is None or not (stored is None or stored.has_legacy_rules):
                raise
            try:
                legacy_rules = replace(validation, legacy_rules=True)
                dataset = self._add(name, writing(legacy_rules, Progress()), expected)
            except SensembleError:
                raise error from None
            progress.warn(
                f"'{name}' holds these files as an earlier release read and folded them, and stays "
                "as it is. Adding them under a new name would read or fold them better"
                + ("." if isinstance(error, NameTakenError) else f", once this is mended: {error}")
            )
            return dataset

    def add_child(
        self, name: str, write: Write, identity_on_record: Callable[[], str | None]
    ) -> Dataset:
        """Store a dataset that is made from another, with the same guarantees as `add`."""
        stored = self._intact(name)
        return self._add(name, write, identity_on_record() if stored is None else stored.identity)

    def adopt(self, draft: Dataset) -> Dataset:
        """Move a dataset in from the workspace's scratch space. The draft is closed."""
        draft.close()
        self._folder.create()
        with self._folder.lock(f"dataset {draft.name}"):
            place = self._folder.datasets / draft.name
            if place.exists() and self._intact(draft.name) is None:
                self._set_aside(place)
            if not place.exists():
                publish(draft.folder, place)
        if (stored := Dataset(place)).identity != draft.identity:
            raise _name_taken(draft.name)
        return stored

    def _add(self, name: str, write: Write, expected: str | None) -> Dataset:
        with self._folder.scratch() as scratch:
            draft = write(scratch / "data")
            if expected not in (None, draft.identity):
                draft.close()
                raise _name_taken(name)
            integrity.note_new_labels(draft, self._folder.cache)
            return self.adopt(draft)

    def _intact(self, name: str) -> Dataset | None:
        with suppress(DamagedFileError):
            if name in self.names():
                integrity.require_intact(dataset := self.get(name), self._folder.cache)
                return dataset
        return None

    def _set_aside(self, place: Path) -> None:
        """Move a damaged dataset into `backups`."""
        if not (place / "train" / "clips.json").exists() and not any(place.glob("t*/sensor-*.bin")):
            raise SensembleError(
                f"{place} exists, and is no dataset. Move it away, or choose another name."
            )
        publish(place, self._folder.backups / f"{place.name}-damaged-{time.time_ns()}")


def _name_taken(name: str) -> NameTakenError:
    return NameTakenError(
        f"The dataset '{name}' exists with other clips, folds or settings, and its runs depend on "
        "those. Add this one under a new name."
    )


def check_dataset_name(name: str) -> None:
    """Refuse a name that a dataset cannot have."""
    if not re.fullmatch(r"\w([\w .+-]{0,78}[\w+-])?", name):
        raise SensembleError(
            f"'{name}' cannot name a dataset. Use up to 80 letters, digits, spaces and _ . + -"
        )
