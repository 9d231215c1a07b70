"""This module lets MLflow load a saved blend by its `models:/` URI without copying weights."""

from collections.abc import Sequence
from pathlib import Path
from platform import python_version
from typing import TYPE_CHECKING

from sensemble.core.checksums import current_checksum
from sensemble.core.errors import option
from sensemble.ensemble.tree import Node
from sensemble.platform.storage import artifact_roots, trust
from sensemble.platform.storage.addresses import sqlite_file
from sensemble.platform.storage.artifacts import require_checksum
from sensemble.platform.storage.folder import Folder
from sensemble.platform.storage.store_choice import is_in_a_workspace
from sensemble.platform.storage.tags import RECIPE_FILE, WEIGHTS, Tag
from sensemble.platform.tracking.experiment import Experiment
from sensemble.platform.tracking.records import Run
from sensemble.serving.spec import FoldModels, Spec, fold_models_key

if TYPE_CHECKING:
    from sensemble.serving.pyfunc import Served


def spec_of(experiment: Experiment, tree: Node) -> Spec:
    """Describe what serving a tree needs: the data's layout, and each member's files."""
    committees, heads, checksums = {}, set(), dict[str, str]()
    for member, _ in tree.shares():
        run = experiment.run(str(member.run_id))
        heads |= {output.head for output in run.outputs}
        if run.has_models:
            weights = run.weight_files(member.folds)
            committees[fold_models_key(member)] = FoldModels(f"{run.run_id}/{RECIPE_FILE}", weights)
            checksums |= _checksums(run, member.folds)
    return Spec(experiment.data.layout(heads), tree, committees, experiment.profile, checksums)


def _checksums(run: Run, folds: Sequence[int]) -> dict[str, str]:
    """Return the recorded checksums of the run's recipe and of these folds' weights."""
    owners = [run.entry, *(() if run.cv_run_id else map(run.ranked.fold_entry, folds))]
    return {
        f"{owner.run_id}/{name}": checksum
        for owner in owners
        for name, checksum in owner.files.items()
        if name == RECIPE_FILE or WEIGHTS.fullmatch(name)
    }


def locate(experiment: Experiment, file: str) -> Path:
    """Return the local path of a file that a spec names as `RUN_ID/NAME`."""
    run_id, name = file.split("/")
    run = experiment.run(run_id)
    if name == RECIPE_FILE:
        run.require_trusted()
    return run.path(name)


def write_model(folder: Path, spec: Spec) -> None:
    """Write the spec and the MLmodel file that make a folder an MLflow model."""
    from mlflow.models import Model

    from sensemble.serving.pyfunc import signature

    spec.save(folder)
    flavor = {"loader_module": __name__, "python_version": python_version()}
    Model(signature=signature()).add_flavor("python_function", **flavor).save(
        str(folder / "MLmodel")
    )


def _load_pyfunc(folder: str) -> "Served":
    """Load the model for MLflow, with the members' files from MLflow's current store."""
    import mlflow

    from sensemble.serving.predictor import Predictor
    from sensemble.serving.pyfunc import Served

    uri = mlflow.get_registry_uri()
    client = mlflow.MlflowClient(uri)

    def download(file: str) -> Path:
        run_id, name = file.split("/")
        run = client.get_run(run_id)
        title, tags, root = run.info.run_name, run.data.tags, run.info.artifact_uri
        artifact_roots.require_usable(root)
        if (home := artifact_roots.local_folder(root)) is not None:
            path = home / name
        else:
            path = Path(mlflow.artifacts.download_artifacts(f"{root}/{name}", tracking_uri=uri))
        require_checksum(title, name, current_checksum(path), tags.get(Tag.FILE + name, ""))
        if name == RECIPE_FILE:
            _require_trusted(title, path, uri, Tag.UNTRUSTED in tags)
        return path

    return Served(Predictor(Spec.read(Path(folder)), download))


def _require_trusted(run: str, recipe: Path, uri: str, was_pulled: bool) -> None:
    """Refuse plug-ins that the workspace at `uri`, or else the default one, has not trusted."""
    database = sqlite_file(uri) if is_in_a_workspace(uri) else None
    owner = database and Folder(database.parent)
    if (owner is None or was_pulled) and (plugins := trust.plugins_in(recipe)):
        workspace = owner or Folder()
        if plugins := trust.untrusted(workspace, plugins):
            remedy = (
                f"predict with it once with {option('trust_plugins', True)} in the "
                f"workspace {workspace.root}"
            )
            raise trust.refusal(run, plugins, recipe, remedy)
