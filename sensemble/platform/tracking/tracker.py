"""`Tracker` is the part of `RunLogger` that stores metrics, files and tags."""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from pathlib import Path, PurePosixPath
from threading import Lock
from typing import Any, Concatenate, ParamSpec, TypeVar

from sensemble.core.errors import SensembleError
from sensemble.core.settings import flatten
from sensemble.core.tensors import on_host
from sensemble.data.folds.fold import Fold
from sensemble.platform.storage.entries import Point
from sensemble.platform.storage.tags import (
    FOLD_MEAN,
    OUR_FOLD_METRICS,
    OUR_METRICS,
    Kind,
    Tag,
    file_tag,
    fold_tag,
    weights_file,
)
from sensemble.platform.tracking import annotations, attachments
from sensemble.platform.tracking.experiment import Experiment
from sensemble.platform.tracking.metric_buffer import MetricBuffer
from sensemble.platform.tracking.records import Run
from sensemble.scoring.outputs import LABEL, MAIN, Output

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_Tracker = TypeVar("_Tracker", bound="Tracker")


def locked(
    method: Callable[Concatenate[_Tracker, _Arguments], _Result],
) -> Callable[Concatenate[_Tracker, _Arguments], _Result]:
    """Let one thread at a time into the method, since it reads the run and then adds to it."""

    @wraps(method)
    def guarded(self: _Tracker, /, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        self._require_same_process()  # first, since a fork may have copied a lock that is held
        with self._write_lock:
            self._require_open()
            return method(self, *args, **kwargs)

    return guarded


class Tracker:
    """Writes to a run and to the child runs of its folds, while the run is open.

    Attributes:
        run_id: The id of the run in MLflow.
    """

    def __init__(self, experiment: Experiment, run_id: str) -> None:
        self._experiment, self._client, self._data = experiment, experiment.client, experiment.data
        self.run_id = run_id
        self._open_folds: dict[str, str] = {}
        self._tracked_folds: dict[int, str] = {}
        self._last_points: dict[tuple[str, str], Point] = {}
        self._buffer = MetricBuffer(experiment.log_points)
        self._process: int | None = os.getpid()
        self._is_open = False
        self._write_lock = Lock()
        self._fold_runs_lock = Lock()  # so that curves need not wait while a fold is stored

    def __getstate__(self) -> dict[str, object]:
        """Pickle a copy that refuses to write. A process pool would hide an error raised here."""
        return {"run_id": self.run_id, "_process": None}

    @property
    def run(self) -> Run:
        """The run with the folds that have been logged so far."""
        self._require_same_process()
        return self._experiment.run(self.run_id)

    @property
    def tracking_uri(self) -> str:
        """The address of the MLflow store, for a framework's own MLflow logger."""
        return self._experiment.store.uri

    def log_metric(
        self, name: str, value: Any, step: int | None = None, *, fold: Fold | int | None = None
    ) -> None:
        """Add a point to a curve. It returns at once, and the point is stored within seconds.

        Args:
            name: The curve's name, such as `loss`.
            value: A number, or a tensor of one number on any device.
            step: The epoch or step. By default, the one after this curve's last.
            fold: The fold that the curve belongs to. By default, it belongs to the whole run.
        """
        self.log_metrics({name: value}, step, fold=fold)

    def log_metrics(
        self, metrics: Mapping[str, Any], step: int | None = None, *, fold: Fold | int | None = None
    ) -> None:
        """Add a point to each of several curves, as `log_metric` does.

        Args:
            metrics: The values by name, such as `{"loss": 0.31, "lr": 1e-3}`.
            step: The epoch or step. By default, the one after each curve's last.
            fold: The fold that the curves belong to. By default, they belong to the whole run.
        """
        run_id, now, points = self.run_id_of(fold), int(time.time() * 1000), []
        for name, value in metrics.items():
            if (last := self._last_points.get((run_id, name))) is None:
                _require_metric_name(name, fold)
                last = Point(name, 0, 0, -1)
            place = last.step + 1 if step is None else _step(step)
            # Of two points at one step, MLflow takes the later for the last value.
            when = max(now, last.time + (place == last.step))
            points.append(point := Point(name, _number(name, value), when, place))
            self._last_points[run_id, name] = point
        self._buffer.add(run_id, points)

    def log_epoch(
        self, fold: Fold, epoch: int, metrics: Mapping[str, float], head: str = LABEL
    ) -> None:
        """Add a point to a fold's curves, and wait until it is stored.

        Args:
            fold: One of the dataset's `folds`.
            epoch: The epoch, which MLflow shows as the step.
            metrics: The values by name, such as `{"loss": 0.31}`.
            head: What is predicted: `label`, `class_group` or a column of the dataset.
        """
        self._require_same_process()
        values = {name: _number(name, value) for name, value in metrics.items()}
        self._experiment.log(self._track(fold, Output(head=head)), metrics=values, step=epoch)

    @locked
    def log_params(self, params: Mapping[str, Any]) -> None:
        """Record more of the model's settings. A setting cannot be changed once it is recorded.

        Args:
            params: The values by name. Nested mappings get dotted names.
        """
        self._experiment.log(self.run_id, params=flatten(params))

    @locked
    def log_artifact(
        self, path: str | Path, name: str | None = None, *, fold: Fold | int | None = None
    ) -> None:
        """Store a copy of a file, or of a folder's files, in place of any earlier ones so named.

        Args:
            path: The file or folder.
            name: What to call it, such as `plots/attention.png`. By default, its own name.
            fold: The fold that it belongs to. By default, it belongs to the whole run.
        """
        self._attach(fold, attachments.files_of(path, name))

    @locked
    def log_figure(self, figure: Any, name: str, *, fold: Fold | int | None = None) -> None:
        """Store a figure as an artifact.

        Args:
            figure: A figure of Matplotlib, seaborn, Plotly or Altair, or an image of Pillow.
            name: What to call it. The ending gives the format, and is `.png` by default.
            fold: The fold that it belongs to. By default, it belongs to the whole run.
        """
        name = attachments.checked_name(name)
        if not (ending := PurePosixPath(name).suffix)[1:].isalpha():
            name, ending = f"{name}.png", ".png"
        with self._experiment.folder.scratch() as scratch:
            attachments.save_figure(figure, file := scratch / f"figure{ending}")
            self._attach(fold, {name: file})

    @locked
    def log_weights(self, model: Any, *, fold: Fold | int | None = None) -> None:
        """Store a model's weights as safetensors, in place of any earlier ones.

        Args:
            model: A torch module on any device, or a mapping of names to tensors or arrays.
            fold: The fold that it was trained for. By default, it belongs to the whole run.
        """
        with self._experiment.folder.scratch() as scratch:
            files = {}
            for number, content in enumerate(attachments.serialised_weights(model)):
                files[weights_file(number)] = file = scratch / weights_file(number)
                file.write_bytes(content)
            self._attach(fold, files)

    @locked
    def set_tags(self, tags: Mapping[str, object]) -> None:
        """Set tags, by which the leaderboard can be searched.

        Args:
            tags: The values by name. None removes a tag.
        """
        annotations.annotate(self._experiment, self.run_id, annotations.as_tags(tags))

    @locked
    def set_note(self, text: str) -> None:
        """Set the run's note.

        Args:
            text: The note, which replaces any earlier one.
        """
        annotations.annotate(self._experiment, self.run_id, annotations.as_tags({}, text))

    def run_id_of(self, fold: Fold | int | None = None) -> str:
        """Give an MLflow run id to a framework's own MLflow logger, together with `tracking_uri`.

        Args:
            fold: The fold to write to. By default, the whole run.

        Returns:
            The id of the fold's child run, or else `run_id`.

        Example:
            logger = MLFlowLogger(tracking_uri=run.tracking_uri, run_id=run.run_id_of(fold))
        """
        self._require_same_process()
        self._require_open()
        if fold is None:
            return self.run_id
        if isinstance(fold, Fold) and fold.index in self._tracked_folds:
            return self._tracked_folds[fold.index]
        fold = self._data.fold(fold)
        return self._tracked_folds.get(fold.index) or self._track(fold, MAIN)

    @contextmanager
    def active(self, fold: Fold | int | None = None) -> Iterator[None]:
        """Make this MLflow's active run, so that autologging and `mlflow.log_*` write into it.

        Args:
            fold: The fold to write to. By default, the whole run.

        Yields:
            Nothing. After the block, MLflow points to where it did before.

        Example:
            mlflow.sklearn.autolog(log_models=False)
            with run.active(fold):
                model.fit(X[fold.train], y[fold.train])
        """
        from sensemble.platform.tracking.active_run import active

        with active(self.tracking_uri, self.run_id_of(fold)):
            yield
        if fold is None:  # MLflow has just marked it as finished
            self._client.update_run(self.run_id, "RUNNING")

    def fold_run_id(self, fold: Fold, output: Output) -> str:
        """Return the id of the fold's child run, creating it on first use."""
        with self._fold_runs_lock:
            self._require_open()
            if (place := fold_tag(fold.index, output)) not in self._open_folds:
                if place in (run := self.run).tags:
                    return run.tags[place]
                name = output.qualify(f"{run.name} fold {fold.index}")
                tags = {Tag.PARENT: self.run_id, Tag.PLACE: place}
                self._open_folds[place] = self._experiment.create_run(name, Kind.FOLD, tags)
            return self._open_folds[place]

    def _attach(self, fold: Fold | int | None, files: Mapping[str, Path]) -> None:
        entry = self._experiment.entry(self.run_id_of(fold))
        attachments.require_no_clash({*entry.files, *files})
        with self._experiment.artifacts(entry.run_id) as folder:
            attachments.copy_into(folder, files)
            # Drop old checksums first, or a kill would leave a new file that looks corrupt.
            for name in entry.files.keys() & files:
                self._client.delete_tag(entry.run_id, file_tag(name))

    def _track(self, fold: Fold, output: Output) -> str:
        self._tracked_folds[fold.index] = run_id = self.fold_run_id(fold, output)
        return run_id

    def _finish_curves(self) -> None:
        """Store the last points, and give the run its folds' mean metrics and common params."""
        self._buffer.flush()
        if not (folds := list(map(self._experiment.entry, self._tracked_folds.values()))):
            return
        ends = defaultdict(list)
        for fold in folds:
            for name, value in fold.metrics.items():
                if not OUR_FOLD_METRICS.fullmatch(name):
                    ends[FOLD_MEAN + name].append(value)
        means = {name: sum(values) / len(values) for name, values in ends.items()}
        logged = [set(fold.params.items()) for fold in folds if fold.params]
        common = dict(set.intersection(*logged)) if logged else {}
        params = {key: common[key] for key in common.keys() - self.run.params.keys()}
        self._experiment.log(self.run_id, metrics=means, params=params)

    def _require_same_process(self) -> None:
        if self._process != os.getpid():
            raise SensembleError(
                "A run can only be logged by the process that started it. Return each fold's "
                "probabilities from the workers and call log_fold there, or use threads (in "
                "joblib, prefer='threads')."
            )

    def _require_open(self) -> None:
        if not self._is_open:
            raise SensembleError(
                "A run can only be logged inside its block, `with ws.run(...) as run:`. Wait "
                "there for any threads that log to it."
            )


def _require_metric_name(name: str, fold: object) -> None:
    annotations.require_key("metric", name)
    annotations.require_key("metric", FOLD_MEAN + name)
    if name.startswith(FOLD_MEAN) or (OUR_METRICS if fold is None else OUR_FOLD_METRICS).fullmatch(
        name
    ):
        raise SensembleError(
            f"Sensemble stores the metric '{name}' itself. Choose another name, such as my_{name}."
        )


def _number(name: str, value: Any) -> float:
    try:
        value = on_host(value)
        return float(value.item() if hasattr(value, "item") else value)
    except (TypeError, ValueError):
        raise SensembleError(
            f"The metric '{name}' must be one number, not {value!r:.80}."
        ) from None


def _step(step: Any) -> int:
    if not (number := _number("step", step)).is_integer():
        raise SensembleError(f"A step must be a whole number, not {step}.")
    return int(number)
