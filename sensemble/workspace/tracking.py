"""The methods of `Workspace` that track models which users train themselves."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sensemble.platform.tracking.logger import RunLogger
from sensemble.platform.tracking.records import Run, Split
from sensemble.scoring.outputs import ALL_SENSORS, LABEL, Output
from sensemble.workflows import import_predictions
from sensemble.workflows.output_tables import OutputFiles
from sensemble.workflows.picking import find_usable
from sensemble.workspace.base import Data, WorkspaceBase


class TrackingMethods(WorkspaceBase):
    """These methods track models that you train yourself."""

    def run(
        self,
        data: Data = None,
        *,
        name: str,
        params: Any = None,
        family: str | None = None,
        tags: Mapping[str, object] | None = None,
        note: str | None = None,
        store_diff: bool = False,
    ) -> RunLogger:
        """Start a run for a model that you train yourself.

        Args:
            data: The dataset or its name. Optional if the workspace has only one.
            name: What to call the run. Using a name again adds a version.
            params: The model's settings, as a mapping, a dataclass or argparse's namespace.
            family: The kind of model, which `per_family` groups by. By default, the run's name.
            tags: Values by name, by which the leaderboard can be searched.
            note: Any text about the run.
            store_diff: Store the uncommitted changes to the files that git tracks.

        Returns:
            A logger to use in a `with` block.

        Example:
            with ws.run(data, name="svc", params=model.get_params()) as run:
                for fold in data.folds:
                    model.fit(X[fold.train], data.y[fold.train])
                    run.log_fold(fold, model.predict_proba(X[fold.valid]), classes=model.classes_)
        """
        experiment = self.experiment(data)
        return import_predictions.start_run(
            experiment, name, params, family, tags, note, store_diff
        )

    def import_oof(
        self,
        oof: str | Path,
        data: Data = None,
        *,
        name: str,
        test: str | Path | None = None,
        view: str = ALL_SENSORS,
        head: str = LABEL,
        family: str | None = None,
        params: Mapping[str, Any] | None = None,
        id: str | None = None,
    ) -> Run:
        """Create a run from a file of out-of-fold (OOF) probabilities.

        Args:
            oof: A CSV, Parquet or .npz file with `id`, optionally `fold`, and a column for each
                class. Without `fold`, the run is marked as unverified.
            data: The dataset or its name. Optional if the workspace has only one.
            name: What to call the run. Using a name again adds a version, or a new view or head.
            test: A file of test probabilities, in the same form.
            view: The name of the set of sensors that the model was given, such as `imu`.
            head: What is predicted: `label`, `class_group` or a column of the dataset.
            family: The kind of model, which `per_family` groups by. By default, the run's name.
            params: The model's settings, to record as MLflow params.
            id: The column of ids. By default, it is recognised by its name.

        Returns:
            The run.
        """
        experiment, output = self.experiment(data), Output(view, head)
        return import_predictions.import_files(
            experiment, name, oof, test, output, family, params, id
        )

    def export_oof(
        self,
        name: str,
        path: str | Path,
        data: Data = None,
        *,
        split: Split = "oof",
        cross_fitted: bool = False,
        view: str = ALL_SENSORS,
        head: str = LABEL,
        force: bool = False,
    ) -> int:
        """Write stored probabilities to a file that `import_oof` can read.

        Args:
            name: A run or a blend, named as for `Workspace.find`.
            path: The file to write: CSV, unless it ends in .parquet or .npz.
            data: The dataset or its name. Optional if the workspace has only one.
            split: `"oof"` for the out-of-fold probabilities, or `"test"`.
            cross_fitted: For a blend, write the rows that its estimate and the analyses use, in
                which each fold is blended by a choice made without it. By default, every fold has
                the final weights. A run has only one set of rows.
            view: The name of the set of sensors that the model was given, such as `imu`.
            head: What is predicted: `label`, `class_group` or a column of the dataset.
            force: Replace an existing file even if it holds something else.

        Returns:
            The number of rows written.
        """
        experiment, name = self._home_of(name, data)
        record = find_usable(experiment, name, Output(view, head))
        outputs = OutputFiles(self.folder, self.progress)
        return import_predictions.export(
            outputs, experiment.data, record, split, cross_fitted, path, force
        )
