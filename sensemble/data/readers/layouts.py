"""The registry of layouts, which say how a file or a folder holds a whole dataset.

To add a layout, write a module in this package with the two functions of `Layout`, and add its name
to `LAYOUTS`. `ucr.py` is a short example. Give it a sample in `EXAMPLES` of
tests/data/readers/test_formats.py, which checks that no earlier layout claims its files.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Protocol, cast

from ...core import limits
from ...core.errors import SensembleError, listing
from ..clips import Clip
from ..source import Source
from . import folder, single_file
from .paths.grouping import short_names
from .paths.inventory import File, Inventory, without_wrapper
from .reading import Reading
from .refusals import refuse_lfs_pointer
from .tables.joining import concat_sources

LAYOUTS = (
    "signeval",  # a folder in the SignEval radar layout
    "train_test_folder",  # a folder with `train`, and perhaps `test`, in any of these layouts
    "partitioned_parquet",  # a folder that is one table
    "array_folder",  # a folder with `X` and `y` in files of their own
    "folder",  # any other folder, with the files of many recordings
    "uea",  # a .ts file of the UEA archive
    "ucr",  # a .tsv or .txt file of the UCR archive
    "single_file",  # any other file, in one of the `formats`
)
"""The module of each layout. The first one that recognises a path reads it."""


class Layout(Protocol):
    """The functions that the module of a layout defines."""

    def recognises(self, path: Path, reading: Reading) -> bool:
        """Return whether this existing file or folder is in the layout."""

    def read(self, path: Path, reading: Reading) -> Source:
        """Describe the clips at `path`, and tell `reading.inventory` which of a folder's files."""


def read_paths(paths: Sequence[Path], reading: Reading) -> Source:
    """Read one or more files or folders as a single source, with notes on what was passed over."""
    for path in paths:
        if not path.exists():
            raise SensembleError(f"There is no file or folder '{path}'. Check the path.")
        limits.BYTES.check(path.stat().st_size, path)
    reading = replace(reading, inventory=(inventory := Inventory()))
    spans = [Path(given) for given in reading.spans if isinstance(given, str | PathLike)]
    with _errors_as_given(inventory):
        source = _read_together(paths, reading)
        folders = [opened for path in paths if (opened := _opened(path, inventory)).is_dir()]
        notes = [note for opened in folders for note in inventory.notes(opened, spans)]
    inventory.close_files()
    source = replace(source, notes=[*notes, *source.notes], span_files=spans)
    return _as_given(_with_files(source, inventory.files_read(paths)), inventory)


def read_path(path: Path, reading: Reading) -> Source:
    """Read an existing file or folder in the first layout that recognises it."""
    path = _opened(path, reading.inventory)
    if path.is_file():
        refuse_lfs_pointer(path, path.stat().st_size)
    return layout_of(path, reading).read(path, reading)


def layout_of(path: Path, reading: Reading) -> Layout:
    """Return the module of the first layout that recognises `path`."""
    modules = (cast(Layout, import_module(f".{name}", __package__)) for name in LAYOUTS)
    return next(module for module in modules if module.recognises(path, reading))


def _opened(path: Path, inventory: Inventory) -> Path:
    return path if (inside := inventory.opened(path)) == path else without_wrapper(inside)


def _read_together(paths: Sequence[Path], reading: Reading) -> Source:
    origin, inventory = listing(paths, most=2), reading.inventory
    opened = [_opened(path, inventory) for path in paths]
    if reading.files.pattern and (len(paths) > 1 or opened[0].is_file()):
        files = [
            file
            for path in opened
            for file in (
                inventory.files(path) if path.is_dir() else [File(path, path.name, path.parent)]
            )
        ]
        if source := folder.read_by_pattern(origin, files, reading):
            if left := [
                file.name
                for file in files
                if file.path in paths and not inventory.was_used(file.path)
            ]:
                return replace(source, notes=[*source.notes, f"Passed over {listing(left)}."])
            return source
    if len(paths) == 1:
        return read_path(paths[0], reading)
    if all(layout_of(path, reading) is single_file for path in opened):
        return single_file.read_several(origin, paths, reading)
    sources = [read_path(path, reading) for path in paths]
    return concat_sources(origin, sources, short_names(paths, reading.hides_labels))


def _with_files(source: Source, files: Sequence[Path]) -> Source:
    """Divide the files between the splits. A layout names the folders of its test clips."""
    if source.test is None:
        return replace(source, read_from=files)
    places = source.test.read_from
    in_test = {file for file in files if any(map(file.is_relative_to, places))}
    test = replace(source.test, read_from=list(in_test or files))  # one file may hold both
    return replace(source, read_from=[file for file in files if file not in in_test], test=test)


@contextmanager
def _errors_as_given(inventory: Inventory) -> Iterator[None]:
    try:
        yield
    except SensembleError as error:
        error.args = (inventory.as_given(str(error)),)
        raise


def _as_given(source: Source, inventory: Inventory) -> Source:
    """Name unpacked files by their zips, and keep them for as long as the clips can be read."""

    def clips() -> Iterator[Clip]:
        with _errors_as_given(inventory):
            yield from source.clips()

    if not inventory.has_unpacked:
        return source
    return replace(
        source,
        origin=inventory.as_given(source.origin),
        clips=clips,
        notes=list(map(inventory.as_given, source.notes)),
        files=list(map(inventory.as_given, source.files)),
        test=source.test and _as_given(source.test, inventory),
    )
