"""The methods of `Workspace` that predict new clips, compare models on them, and export models."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from sensemble.analysis.comparison import Comparison
from sensemble.core.errors import SensembleError
from sensemble.data import readers
from sensemble.data.dataset import Dataset
from sensemble.data.layout import Layout
from sensemble.data.readers import Readable, Reading
from sensemble.scoring.outputs import ALL_SENSORS, LABEL, Output
from sensemble.workflows import predict
from sensemble.workflows.analyze import Analysis
from sensemble.workflows.comparing.contenders import find_pair
from sensemble.workflows.comparing.on_file import compare_on_file
from sensemble.workflows.picking import find_usable
from sensemble.workflows.predicted import Predicted
from sensemble.workflows.quotas import Quota
from sensemble.workspace.base import Data, WorkspaceBase

if TYPE_CHECKING:
    from sensemble.workflows.export import Exported


class PredictingMethods(WorkspaceBase):
    """These methods predict new clips, compare models on them, and export models."""

    def predict(
        self,
        name: str,
        input: Readable | None = None,
        data: Data = None,
        *,
        view: str = ALL_SENSORS,
        head: str = LABEL,
        quota: Quota | None = None,
        id: str | None = None,
        label: str | None = None,
        pattern: str | None = None,
        spans: Readable | None = None,
        span_columns: str | Sequence[str] | None = None,
        units: Mapping[str, str] | None = None,
        insist: bool = False,
        trust_plugins: bool = False,
    ) -> Predicted:
        """Predict new clips with a run or a blend, or read its stored test predictions.

        Args:
            name: A run or a blend, named as for `Workspace.find`.
            input: The clips, in any form that `add_data` takes. By default, the stored test
                predictions are read and no model runs.
            data: The dataset or its name. Optional if the workspace has only one.
            view: The name of the set of sensors that the model was given, such as `imu`.
            head: What is predicted: `label`, `class_group` or a column of the dataset.
            quota: Choose the labels so that no class occurs more often than this rule allows.
            id: The input's column or array of ids, if it differs from the training data's.
            label: The input's column or array of labels, if it differs from the training data's.
            pattern: Where the input's paths hold their facts, if not as the training data's did.
            spans: The labelled spans of the input's recordings, as for `add_data`.
            span_columns: The names of the columns, for a spans file without a header.
            units: The unit of a sensor in the input, such as `{"gyro": "rad/s"}`.
            insist: Accept input that is unlike the training data, which is otherwise refused.
            trust_plugins: Allow a saved run's plug-in code from elsewhere to run here, from now on.

        Returns:
            The labels and probabilities, with a score if the input has labels.

        Example:
            ws.predict("champion", "test.csv", data).to_frame()
        """
        experiment, name = self._home_of(name, data)
        record = find_usable(experiment, name, Output(view, head))
        if trust_plugins:
            experiment.trust_plugins(record)
        if isinstance(input, Dataset):
            raise SensembleError("To predict a dataset's test clips, pass it as data=.")
        like = Reading.like(experiment.data.layout(), id, label, pattern)
        like = like.with_spans(spans, span_columns)
        source = None if input is None else readers.read_held_out(input, like)
        return predict.predict(
            experiment, record, source, quota, units or {}, insist, self.progress
        )

    def compare(
        self,
        first: str,
        second: str,
        data: Data = None,
        *,
        on: Readable | None = None,
        view: str = ALL_SENSORS,
        id: str | None = None,
        label: str | None = None,
        pattern: str | None = None,
        spans: Readable | None = None,
        span_columns: str | Sequence[str] | None = None,
        units: Mapping[str, str] | None = None,
        insist: bool = False,
        trust_plugins: bool = False,
    ) -> Comparison:
        """Measure the paired difference of two runs or blends, even of different datasets.

        Args:
            first: A run or a blend of any dataset, named as for `Workspace.find`. Write
                `DATASET/NAME` if several datasets have the name.
            second: The run or blend to compare it with.
            data: The dataset in which to look for the names first.
            on: Labelled clips, in any form that `add_data` takes. Those that either model was
                trained on are left out, and nothing is stored. By default, the out-of-fold
                predictions are compared, which must be of one dataset.
            view: The name of the set of sensors that the models were given, such as `imu`.
            id: The column or array of ids in `on`, if it differs from the training data's.
            label: The column or array of labels in `on`, if it differs from the training data's.
            pattern: Where the paths of `on` hold their facts, if not as the training data's did.
            spans: The labelled spans of the recordings in `on`, as for `add_data`.
            span_columns: The names of the columns, for a spans file without a header.
            units: The unit of a sensor in `on`, such as `{"gyro": "rad/s"}`.
            insist: Accept clips that are unlike the training data, which are otherwise refused.
            trust_plugins: Allow a saved run's plug-in code from elsewhere to run here, from now on.

        Returns:
            Both scores, their difference with a 95% interval, and what was left out.

        Example:
            print(ws.compare("v2/champion", "v1/champion", on="friday.csv").verdict)
        """
        home = None if data is None else self.experiment(data)
        datasets = self.datasets() or [self.data().name]  # which says that there are none
        a, b = find_pair((first, second), datasets, self.experiment, home, Output(view), on is None)
        if on is None:
            return Analysis(a.experiment).compare(a.record.run_id, b.record.run_id, view=view)
        if isinstance(on, Dataset):
            raise SensembleError("Compare on the labelled file or arrays, and not on a dataset.")
        for model in (a, b) if trust_plugins else ():
            model.experiment.trust_plugins(model.record)

        def reading(layout: Layout) -> Reading:
            return Reading.like(layout, id, label, pattern).with_spans(spans, span_columns)

        return compare_on_file((a, b), on, reading, units or {}, insist, self.progress)

    def export(
        self, name: str, folder: str | Path, data: Data = None, *, trust_plugins: bool = False
    ) -> "Exported":
        """Write a blend or a run as an MLflow model that needs no workspace and no Sensemble.

        Args:
            name: A run or a blend, named as for `Workspace.find`.
            folder: A new or empty folder.
            data: The dataset or its name. Optional if the workspace has only one.
            trust_plugins: Allow a saved run's plug-in code from elsewhere to run here, from now on.

        Returns:
            The export's folder and size, and the members that it has no models for.
        """
        from sensemble.workflows.export import export

        experiment, name = self._home_of(name, data)
        record = find_usable(experiment, name, Output())
        if trust_plugins:
            experiment.trust_plugins(record)
        return export(experiment, record, Path(folder).expanduser())
