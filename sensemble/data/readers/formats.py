"""The registry of file formats, and the functions that choose a format for each path.

To add a format, write a module in this package with the two functions of `Format`, and add its
name to `FORMATS`. `ucr.py` is a short example. Give it a sample file in `EXAMPLES` of
tests/data/readers/test_formats.py, which checks that no earlier format claims its files.
"""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

from ...core import limits
from ...core.errors import SensembleError, listing
from ..source import Source
from . import table_layouts
from .reading import Reading
from .tables.joining import concat_sources, short_names

FORMATS = (
    "signeval",  # a folder in the SignEval radar layout
    "train_test_folder",  # a folder with `train`, and perhaps `test`, in any of these formats
    "recordings",  # any other folder, with one table for each recording
    "npz",  # a NumPy archive
    "uea",  # a .ts file of the UEA archive
    "ucr",  # a .tsv file of the UCR archive
    "table_layouts",  # a CSV or Parquet table
)
"""The module of each format. The first one that recognises a path reads it."""


class Format(Protocol):
    """The functions that the module of a format defines."""

    def recognises(self, path: Path) -> bool:
        """Return whether this existing file or folder is in the format."""

    def read(self, path: Path, reading: Reading) -> Source:
        """Describe the clips at `path`. `reading` holds the user's options, such as key columns."""


def read_paths(paths: Sequence[Path], reading: Reading) -> Source:
    """Read one or more files or folders as a single source."""
    for path in paths:
        if not path.exists():
            raise SensembleError(f"There is no file or folder '{path}'. Check the path.")
        limits.BYTES.check(path.stat().st_size, path)
    if len(paths) == 1:
        return read_path(paths[0], reading)
    origin = listing(paths, most=2)
    if all(path.is_file() and format_of(path) is table_layouts for path in paths):
        return table_layouts.read_several_tables(origin, paths, reading)
    sources = [read_path(path, reading) for path in paths]
    return concat_sources(origin, sources, short_names(paths, reading.hides_labels))


def read_path(path: Path, reading: Reading) -> Source:
    """Read an existing file or folder in the first format that recognises it."""
    if (module := format_of(path)) is None:
        raise SensembleError(
            f"Cannot read '{path}'. Give a .csv, .parquet, .npz, .ts or .tsv file, or a folder."
        )
    return module.read(path, reading)


def format_of(path: Path) -> Format | None:
    """Return the module of the first format that recognises `path`, or None if none does."""
    modules = (cast(Format, import_module(f".{name}", __package__)) for name in FORMATS)
    return next((module for module in modules if module.recognises(path)), None)
