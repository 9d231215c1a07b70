"""Users' files as a `Source`, one format a module."""

from pathlib import Path

from sensemble.core.errors import SensembleError
from sensemble.core.source import Source
from sensemble.readers.npz import read_npz
from sensemble.readers.signeval import read_signeval


def read(path: str | Path, *, id: str | None = None, label: str | None = None) -> Source:
    """Read a file or folder. `id` and `label` name those columns where the usual names fail."""
    path = Path(path).expanduser()
    if not path.exists():
        raise SensembleError(f"There is no file or folder '{path}'. Check the path.")
    if path.is_dir():
        return read_signeval(path)
    if path.suffix.lower() == ".npz":
        return read_npz(path, id=id, label=label)
    raise SensembleError(
        f"Cannot read '{path}'. Give an .npz file, or a folder in the SignEval layout."
    )
