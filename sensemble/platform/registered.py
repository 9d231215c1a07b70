"""What lets MLflow load a saved blend by its `models:/` URI, with no copy of its weights."""

from pathlib import Path
from platform import python_version
from typing import TYPE_CHECKING

from sensemble.core.errors import SensembleError
from sensemble.core.profile import profile_of
from sensemble.ensemble.tree import Node
from sensemble.platform.experiment import Experiment
from sensemble.platform.tags import RECIPE_FILE, Tag
from sensemble.serving.spec import Committee, Spec, committee_key

if TYPE_CHECKING:
    from sensemble.serving.pyfunc import Served


def spec_of(experiment: Experiment, tree: Node) -> Spec:
    committees, heads = {}, set()
    for member, _ in tree.shares():
        run = experiment.run(str(member.run_id))
        heads |= {output.head for output in run.outputs}
        if run.has_models:
            weights = run.weight_files(member.folds)
            committees[committee_key(member)] = Committee(f"{run.run_id}/{RECIPE_FILE}", weights)
    data = experiment.data
    return Spec(data.layout(heads), tree, committees, profile_of(data.clips, data.labels))


def locate(experiment: Experiment, file: str) -> Path:
    """One of a spec's files."""
    run_id, name = file.split("/")
    run = experiment.run(run_id)
    if name == RECIPE_FILE:
        run.require_trusted()
    return run.path(name)


def write_model(folder: Path, spec: Spec) -> None:
    from mlflow.models import Model

    spec.save(folder)
    flavor = {"loader_module": __name__, "python_version": python_version()}
    Model().add_flavor("python_function", **flavor).save(str(folder / "MLmodel"))


def _load_pyfunc(folder: str) -> "Served":
    """The members' files come from the store that MLflow was pointed at."""
    import mlflow

    from sensemble.serving.model import Model
    from sensemble.serving.pyfunc import Served

    uri = mlflow.get_registry_uri()
    client = mlflow.MlflowClient(uri)

    def download(file: str) -> Path:
        run_id, name = file.split("/")
        run = client.get_run(run_id)
        if files := run.data.tags.get(Tag.UNTRUSTED):
            raise SensembleError(
                f"A member has the plug-in code {files}. Pull it with --trust-plugins."
            )
        return Path(
            mlflow.artifacts.download_artifacts(f"{run.info.artifact_uri}/{name}", tracking_uri=uri)
        )

    return Served(Model(Spec.load(Path(folder)), download))
