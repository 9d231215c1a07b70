"""`Workspace`, the entry to the Python API. Its methods hand the work to `workflows`."""

from sensemble.workspace.blending import BlendingMethods
from sensemble.workspace.datasets import DatasetMethods
from sensemble.workspace.lookup import LookupMethods
from sensemble.workspace.predicting import PredictingMethods
from sensemble.workspace.registry import RegistryMethods
from sensemble.workspace.studies import StudyMethods
from sensemble.workspace.tracking import TrackingMethods
from sensemble.workspace.training import TrainingMethods
from sensemble.workspace.upkeep import UpkeepMethods


class Workspace(
    DatasetMethods,
    TrainingMethods,
    StudyMethods,
    TrackingMethods,
    LookupMethods,
    RegistryMethods,
    BlendingMethods,
    PredictingMethods,
    UpkeepMethods,
):
    """A workspace is a folder of datasets, runs, studies and blends.

    Only the methods that train or run models import torch. A mistake that you can fix, such as an
    unknown name, raises `SensembleError`.

    Args:
        path: The folder. By default `$SENSEMBLE_WORKSPACE`, or else `./mlruns`.
        progress: Where long work reports. By default, a notebook shows progress bars and notes, and
            a script only logs.

    Example:
        ws = sensemble.Workspace("mlruns")
        data = ws.add_data("radar", "train.npz", test="test.npz")
        ws.train("radar-cnn", data, epochs=3)
        ws.blend(data, name="final")
        ws.predict("final", "test.npz", data).save("out.csv")
    """
