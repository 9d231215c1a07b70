"""Exporting writes a blend as one MLflow model folder, with its weights, plug-ins and code."""

import shutil
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sensemble.core.atomic import put_in_place
from sensemble.core.errors import SensembleError
from sensemble.core.hashing import fingerprint
from sensemble.platform.registered import locate, spec_of
from sensemble.platform.tracking.experiment import Experiment
from sensemble.platform.tracking.records import Run, SavedBlend
from sensemble.serving.spec import Spec
from sensemble.workflows.lineage import write_for_export

_CARRIED = (
    "core/*.py",
    "data/**/*.py",
    "scoring/*.py",
    "serving/*.py",
    "trainers/**/*.py",
    "ensemble/__init__.py",
    "ensemble/tree.py",
)
"""These import each other by relative names, so that they work under any package name."""
_REQUIRED = (
    "beautifulsoup4",
    "cbor2",
    "numpy",
    "pandas",
    "parse",
    "pyarrow",
    "pydantic",
    "pymatreader",
    "python-calamine",
    "ruamel.yaml",
    "safetensors",
    "scipy",
    "timm",
    "torch",
)
_ENTRANCE = '''"""A blend from Sensemble: `load().predict_clip(clip)`."""

import sys
from pathlib import Path


def load(members=None, device="cpu", units=None, insist=False):
    """Load the blend.

    `members` has a callable for each imported member, by its name. `units` states the input's unit
    for a sensor, such as {{"gyro": "rad/s"}}. Input that is unlike the training data is refused,
    unless you `insist`.
    """
    here = Path(__file__).resolve().parent
    if str(here / "code") not in sys.path:
        sys.path.append(str(here / "code"))
    from {package}.serving.predictor import Predictor

    return Predictor.load(here / "data" / "blend", members, device, units, insist)
'''


@dataclass(frozen=True)
class Exported:
    """Describes the folder that `Workspace.export` wrote."""

    folder: Path
    """The folder, which is both an MLflow model and a Python package with `load()`."""
    megabytes: float
    """The size of all its files."""
    needs_callables: list[str]
    """The members without stored models, for which `load(members=...)` needs a function."""

    def summary(self) -> dict[str, Any]:
        """Describe the export, as `sensemble export --json` does.

        Returns:
            Its fields, as plain values.
        """
        return {**asdict(self), "folder": str(self.folder)}


def export(experiment: Experiment, record: Run | SavedBlend, folder: Path) -> Exported:
    """Write the export. The folder appears only once it is complete, and replaces nothing."""
    import mlflow.pyfunc
    from mlflow.models import Model

    from sensemble.serving.pyfunc import signature

    if folder.is_file() or any(folder.glob("*")):
        raise SensembleError(f"'{folder}' is not empty. Choose a new folder.")
    spec = spec_of(experiment, record.tree)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder.parent, prefix=".exporting-") as name:
        scratch = Path(name)
        _write_blend(scratch / "blend", experiment, spec)
        package = _write_code(scratch)
        mlflow.pyfunc.save_model(
            str(draft := scratch / "model"),
            loader_module=f"{package}.serving.pyfunc",
            data_path=str(scratch / "blend"),
            code_paths=[str(scratch / package)],
            pip_requirements=[f"{name}=={version(name).partition('+')[0]}" for name in _REQUIRED],
            mlflow_model=Model(signature=signature()),  # `signature=` would ask for an example
            metadata=_about(experiment, record),
        )
        (draft / "__init__.py").write_text(_ENTRANCE.format(package=package), encoding="utf-8")
        write_for_export(draft, experiment, record)
        if folder.exists():
            folder.rmdir()
        put_in_place(draft, folder)
    size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    return Exported(folder, size / 1e6, spec.without_models)


def _write_blend(folder: Path, experiment: Experiment, spec: Spec) -> None:
    folder.mkdir()
    spec.save(folder)
    for committee in spec.committees.values():
        for file in (committee.recipe, *committee.weights):
            (folder / file).parent.mkdir(exist_ok=True)
            shutil.copyfile(locate(experiment, file), folder / file)


def _write_code(folder: Path) -> str:
    """Copy the code under a unique package name, to clash with no other copy, and return it."""
    root = Path(__file__).parents[1]
    files = sorted(file for pattern in _CARRIED for file in root.glob(pattern))
    sources = {
        file.relative_to(root).as_posix(): file.read_text(encoding="utf-8") for file in files
    }
    package = f"sensemble_{fingerprint(sources)[:8]}"
    for name, source in (
        sources | {"__init__.py": "from .core.errors import SensembleError\n"}
    ).items():
        (file := folder / package / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(source, encoding="utf-8")
    return package


def _about(experiment: Experiment, record: Run | SavedBlend) -> dict[str, Any]:
    about = {
        "data": experiment.data.title,
        "name": record.registered_name,
        "version": record.version,
    }
    if isinstance(record, SavedBlend):
        about |= record.blend.scores.model_dump(mode="json")
    return about
