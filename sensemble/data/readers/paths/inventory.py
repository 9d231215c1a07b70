"""Lists the files below the user's paths, and keeps account of which were read and why not."""

import os
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING
from weakref import finalize

from ....core import limits
from ....core.errors import SensembleError, counted, listing
from ....core.ordering import natural_order
from . import archives

if TYPE_CHECKING:
    from ..arrays.axes import Arrays
    from ..tables.table import Table

_KEPT_OPEN = 3
_SYSTEM_FILES = {"__macosx", "__pycache__", "thumbs.db", "desktop.ini", "$recycle.bin", "icon\r"}
_UNREAD = "is not part of this layout"


@dataclass(frozen=True)
class File:
    """A file to read, which may have come out of a zip."""

    path: Path
    name: str
    """Its path below `root`, with forward slashes. A zip counts as a folder."""
    root: Path
    """The folder that it was found in, or for a file that was named itself, its parent."""


class Inventory:
    """The files of one input. Zips are unpacked into a scratch folder, which lasts as long."""

    def __init__(self) -> None:
        self._listed: dict[Path, list[File]] = {}
        self._unpacked: dict[Path, Path] = {}
        self._depths: dict[Path, int] = {}
        self._used: set[Path] = set()
        self._reasons: dict[Path, str] = {}
        self._contents: dict[Path, Table | Arrays] = {}

    def opened(self, path: Path) -> Path:
        """Return the folder that a zip or a workbook of several sheets unpacks to, else `path`."""
        if path.suffix.lower() not in archives.ENDINGS or not path.is_file():
            return path
        if path not in self._unpacked:
            depth = 1 + max(self._depths.get(parent, 0) for parent in path.parents)
            limits.NESTING.check(depth, self.as_given(str(path)))
            (folder := self._scratch / str(len(self._unpacked)) / path.name).mkdir(parents=True)
            self._depths[folder] = depth
            self._unpacked[path] = folder if archives.unpack(path, folder) else path
        return self._unpacked[path]

    def files(self, folder: Path) -> list[File]:
        """List the files at any depth in natural order, apart from hidden and system files."""
        if folder not in self._listed:
            paths = dict(self._walk(folder, "", {folder.resolve()}))
            limits.FILES.check(len(paths), folder)
            self._listed[folder] = [
                File(paths[name], name, folder) for name in natural_order(paths)
            ]
        return self._listed[folder]

    def content(self, path: Path) -> "Table | Arrays":
        """Open a file. The latest few are kept, since a layout peeks at some before reading all."""
        from ..formats import open_file  # imported late, because arrays in memory need no Arrow

        if path not in self._contents:
            self._contents = dict([*self._contents.items()][-_KEPT_OPEN:])
            self._contents[path] = open_file(path)
        return self._contents[path]

    def close_files(self) -> None:
        """Let go of the contents that were kept."""
        self._contents.clear()

    def use(self, paths: Iterable[Path]) -> None:
        """Record that these files were read."""
        self._used.update(paths)

    def was_used(self, path: Path) -> bool:
        """Return whether a file was read."""
        return path in self._used and path not in self._reasons

    def files_read(self, paths: Iterable[Path]) -> list[Path]:
        """List these files and all others that were read, with each zip in place of its files."""
        files = {path for path in (*paths, *self._used) if path not in self._reasons}
        files |= self._unpacked.keys() - self._reasons.keys()
        scratch = self._scratch if self._unpacked else None
        return [file for file in files if not (scratch and file.is_relative_to(scratch))]

    @property
    def has_unpacked(self) -> bool:
        """Return whether any file lies in the scratch folder."""
        return bool(self._unpacked)

    def skip(self, paths: Iterable[Path], reason: str) -> None:
        """Record why these files were not read. The reason follows a name, as in "is empty"."""
        self._reasons |= dict.fromkeys(paths, reason)

    def notes(self, folder: Path, besides: Iterable[Path] = ()) -> list[str]:
        """Count the folder's files that were not read, by reason. `besides` were read otherwise."""
        unread = [file for file in self.files(folder) if not self.was_used(file.path)]
        names, others = defaultdict(list), {path.resolve() for path in besides}
        for file in unread:
            if not (others and file.path.resolve() in others):
                names[self._reasons.get(file.path, _UNREAD)].append(file.name)
        return [
            f"Passed over {counted(len(files), 'file')} of {self.as_given(str(folder))} "
            f"({listing(files, most=3)}): {'it' if len(files) == 1 else 'each'} {reason}."
            for reason, files in names.items()
        ]

    def as_given(self, text: str) -> str:
        """Replace the scratch folders in a message by the paths of their zips."""
        if self._unpacked and str(self._scratch) in text:
            for path, folder in reversed(self._unpacked.items()):
                text = text.replace(str(folder), str(path))
        return text

    @cached_property
    def _scratch(self) -> Path:
        folder = Path(mkdtemp(prefix="sensemble-"))
        finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return folder

    def _walk(self, folder: Path, prefix: str, above: set[Path]) -> Iterator[tuple[str, Path]]:
        for entry in visible_entries(folder):
            path, name = folder / entry.name, prefix + entry.name
            if entry.is_dir():
                if (real := path.resolve()) not in above:  # a link may lead in a circle
                    yield from self._walk(path, f"{name}/", above | {real})
            elif (inside := self.opened(path)) is not path and inside.is_dir():
                files = list(self._walk(without_wrapper(inside), "", above))
                is_one_file = len(files) == 1 and Path(files[0][0]).stem == path.stem.split(".")[0]
                folder_name = prefix if is_one_file else f"{name}/"  # walk.csv.zip is walk.csv
                yield from ((folder_name + inner, file) for inner, file in files)
            else:
                yield name, path


def visible_entries(folder: Path) -> list[os.DirEntry[str]]:
    """List a folder's entries, apart from hidden and system files."""
    try:
        with os.scandir(folder) as entries:
            return [
                entry
                for entry in entries
                if not entry.name.startswith((".", "~$"))
                and entry.name.lower() not in _SYSTEM_FILES
            ]
    except OSError as error:
        raise SensembleError(f"Cannot list the folder {folder}: {error.strerror}.") from error


def without_wrapper(folder: Path) -> Path:
    """Step into an unpacked zip's only folder, which is what zipping a folder gives."""
    entries = visible_entries(folder)
    return folder / entries[0].name if len(entries) == 1 and entries[0].is_dir() else folder
