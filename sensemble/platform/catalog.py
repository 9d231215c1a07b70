"""The datasets of a workspace."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

from sensemble.core.dataset import Dataset
from sensemble.core.errors import SensembleError, listing, unknown
from sensemble.core.ingest import Validation, write_dataset
from sensemble.core.progress import Progress
from sensemble.core.source import Source
from sensemble.platform.folder import Folder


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
        return Dataset(self._folder.datasets / (name or names[0]))

    def add(
        self,
        name: str,
        train: Source,
        test: Source | None,
        validation: Validation,
        progress: Progress,
    ) -> Dataset:
        """Store a dataset whole or not at all. Adding the same data again changes nothing."""
        if not re.fullmatch(r"\w([\w .+-]{0,78}[\w+-])?", name):
            raise SensembleError(
                f"'{name}' cannot name a dataset. Use up to 80 letters, digits, spaces and _ . + -"
            )
        self._folder.create()
        place = self._folder.datasets / name
        with TemporaryDirectory(dir=self._folder.datasets, prefix=".adding-") as scratch:
            draft = Path(scratch) / "draft"
            added = write_dataset(draft, name, train, test, validation, progress)
            with self._folder.lock("dataset", name):
                if not place.exists():
                    draft.rename(place)
                elif _identity(Dataset(place)) != _identity(added):
                    raise SensembleError(
                        f"The dataset '{name}' exists with other clips, folds or settings, and its "
                        "runs depend on those. Add this one under a new name."
                    )
        return Dataset(place)


def _identity(data: Dataset) -> tuple[object, ...]:
    test = data.test and data.test.fingerprint
    return data.fingerprint, test, data.facts["metric"], data.class_groups, data.clips.side_facts()
