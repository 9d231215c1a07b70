"""Turns users' files, figures and weights into the files that are stored with a run."""

import shutil
from collections.abc import Collection, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from sensemble.core.errors import SensembleError
from sensemble.core.tensors import on_host
from sensemble.platform.storage.tags import OUR_FILES


def files_of(path: str | Path, name: str | None) -> dict[str, Path]:
    """Map the name that each file will have to the file. A folder brings all its files."""
    source = Path(path).expanduser()
    if not source.exists():
        raise SensembleError(f"There is no file or folder '{path}'. Check the path.")
    top = checked_name(source.resolve().name if name is None else name)
    if source.is_file():
        return {top: source}
    below = (file for file in sorted(source.rglob("*")) if file.is_file())
    return {f"{top}/{file.relative_to(source).as_posix()}": file for file in below}


def checked_name(name: str) -> str:
    """Refuse the name of an artifact that would lie outside its run's folder."""
    path = PurePosixPath(str(name).replace("\\", "/"))
    if not path.parts or path.is_absolute() or ".." in path.parts or ":" in path.parts[0][:2]:
        raise SensembleError(
            f"'{name}' cannot name an artifact. Give a name such as loss.png or plots/loss.png."
        )
    return str(path)


def require_no_clash(names: Collection[str]) -> None:
    """Refuse artifacts of which one would be a folder of another."""
    for folder in {str(parent) for name in names for parent in PurePosixPath(name).parents}:
        if folder in names:
            raise SensembleError(
                f"'{folder}' would name both a file and a folder. Choose another with name=."
            )


def copy_into(folder: Path, files: Mapping[str, Path]) -> None:
    """Copy files under their names, unless one would replace what Sensemble stores itself."""
    for name, file in files.items():
        if OUR_FILES.fullmatch(name):
            raise SensembleError(
                f"Sensemble keeps a file of its own as '{name}'. Choose another with name=."
            )
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, folder / name)


def save_figure(figure: Any, file: Path) -> None:
    """Save a figure of Matplotlib, seaborn, Plotly, Altair or Pillow in the file's format."""
    figure = getattr(figure, "figure", None) or figure  # from axes, or from a display of sklearn
    figure = getattr(figure, "figure_", figure)
    methods = ["savefig", "write_html" if file.suffix == ".html" else "write_image", "save"]
    if (method := next((name for name in methods if hasattr(figure, name)), None)) is None:
        raise SensembleError(
            f"A {type(figure).__name__} is not a figure that can be saved. Write it to a file, and "
            "call `log_artifact`."
        )
    getattr(figure, method)(str(file))


def serialised_weights(weights: Any) -> list[bytes]:
    """Give one model, or a list of models, as the bytes of a safetensors file each."""
    if weights is None:
        return []
    return list(map(_serialised, weights if isinstance(weights, list | tuple) else [weights]))


def read_weights(file: Path, as_numpy: bool) -> dict[str, Any]:
    """Read a safetensors file as torch tensors on the CPU, or as NumPy arrays."""
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(file, "numpy" if as_numpy else "torch") as stored:
            return {key: stored.get_tensor(key) for key in stored.keys()}  # noqa: SIM118
    except SafetensorError:
        raise SensembleError(f"These weights are not safetensors. Read {file} yourself.") from None


def _serialised(model: Any) -> bytes:
    if isinstance(model, bytes):
        return model
    state = model.state_dict() if hasattr(model, "state_dict") else model
    is_state = isinstance(state, Mapping) and all(
        isinstance(key, str) and hasattr(value, "dtype") and value.dtype != object
        for key, value in state.items()
    )
    if not is_state:
        raise SensembleError(
            f"A {type(model).__name__} cannot be stored as weights without a pickle. Give a torch "
            "module, or a mapping of names to arrays. Or save it yourself, and call `log_artifact`."
        )
    if all(hasattr(value, "detach") for value in state.values()):
        from sensemble.trainers.checkpoints import as_safetensors

        return as_safetensors(state)
    import safetensors.numpy

    arrays = {key: np.array(on_host(value), order="C") for key, value in state.items()}
    return safetensors.numpy.save(arrays)
