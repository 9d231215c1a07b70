"""`RunLogger` writes one run to MLflow: a parent run, and a child run for each fold."""

import json
import logging
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from statistics import fmean, pstdev
from types import TracebackType
from typing import Any, Self

import numpy as np

from sensemble.core.errors import SensembleError, is_outage, redacted
from sensemble.core.failures import traceback_of
from sensemble.core.settings import flatten
from sensemble.core.tensors import on_host
from sensemble.data import logged_predictions
from sensemble.data.folds.fold import Fold
from sensemble.data.out_of_fold import OutOfFold
from sensemble.platform.storage import integrity, lengths
from sensemble.platform.storage.locks import Waiting
from sensemble.platform.storage.store import run_lock
from sensemble.platform.storage.tags import (
    COSTS,
    DIFF_FILE,
    EMBEDDINGS_FILE,
    Kind,
    Tag,
    fold_tag,
    keyed,
    split_folder,
    trial_tag,
    weights_file,
)
from sensemble.platform.tracking import attachments, plots, provenance
from sensemble.platform.tracking.experiment import Experiment
from sensemble.platform.tracking.records import Run, Status
from sensemble.platform.tracking.tracker import Tracker, locked
from sensemble.scoring.outputs import ALL_SENSORS, LABEL, Output
from sensemble.scoring.predictions import Predictions

_LONGEST_OUTPUT = 180
"""The most characters in a view and a head together, which become part of tags' names."""
_log = logging.getLogger(__name__)


class RunLogger(Tracker):
    """Logs a model's predictions, curves and files, fold by fold. Get it from `Workspace.run`.

    Use it in a `with` block. When the block ends, the run is registered. If an error ended it, the
    run is marked as failed, or as pruned for `optuna.TrialPruned`. Threads may share a logger, but
    other processes may not. A second logger for the same run waits for the first to finish.
    """

    def __init__(
        self, experiment: Experiment, run_id: str, waiting: Waiting = lambda seconds: None
    ) -> None:
        super().__init__(experiment, run_id)
        self._joined: dict[Output, OutOfFold] = {}
        self._unfinished: Status = "partial"
        self._waiting, self._run_lock = waiting, ExitStack()

    def __repr__(self) -> str:
        return f"<RunLogger {self.run_id}>"

    @classmethod
    def create(
        cls,
        experiment: Experiment,
        name: str,
        params: Mapping[str, object],
        tags: Mapping[str, str],
        files: Mapping[str, bytes] | None = None,
        store_diff: bool = False,
    ) -> Self:
        """Create a run, which is listed only once its params, tags and files are all stored."""
        experiment.check_name(name, Run)
        if Tag.ORIGIN not in tags:  # a copy has the provenance of its original
            tags = {**provenance.provenance_tags(experiment.folder.root), **tags}
            if diff := provenance.diff(store_diff):
                files = {**(files or {}), DIFF_FILE: diff}
        run_id = experiment.create_run(name, Kind.DRAFT, tags)
        if files:
            with experiment.artifacts(run_id) as folder:
                for file, content in files.items():
                    (folder / file).write_bytes(content)
        listed = {Tag.KIND: Kind.CONFIGURATION, **_running(experiment)}
        experiment.log(run_id, params=flatten(params), tags=listed)
        return cls(experiment, run_id)

    def __enter__(self) -> Self:
        self._require_same_process()
        integrity.require_intact_labels(self._data, self._experiment.folder.cache)
        with ExitStack() as stack:
            stack.enter_context(
                self._experiment.store.locks.holding(run_lock(self.run_id), self._waiting)
            )
            if (run := self.run).tags[Tag.STATUS] != "complete":
                self._client.update_run(self.run_id, "RUNNING")
                self._experiment.log(self.run_id, tags=_running(self._experiment))
                self._open_folds = self._interrupted_folds(run)
            self._run_lock, self._is_open = stack.pop_all(), True
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if self._process != os.getpid():  # a forked child must not end its parent's run
            return
        with self._write_lock, self._fold_runs_lock:
            self._is_open = False
        if _is_pruning(error):
            self._unfinished, error = "pruned", None
        with self._run_lock:
            if not is_outage(error):  # then the freed lock alone says `interrupted`
                self._finish_curves()
                self._close(error)
            self._joined.clear()

    @locked
    def log_fold(
        self,
        fold: Fold | int,
        probabilities: Any,
        *,
        classes: Iterable[Any] | None = None,
        ids: Iterable[Any] | None = None,
        test: Any = None,
        test_ids: Iterable[Any] | None = None,
        view: str = ALL_SENSORS,
        head: str = LABEL,
        embeddings: Any = None,
        weights: Any = None,
        seconds: float = 0.0,
        latency_ms: float | None = None,
    ) -> float:
        """Score and store a fold's predictions. If anything is wrong with them, nothing is stored.

        Args:
            fold: One of the dataset's `folds`, or its index.
            probabilities: The rows × classes probabilities of the fold's validation rows, as an
                array, a DataFrame or a tensor on any device.
            classes: The class of each column. A DataFrame names its columns itself.
            ids: The id of each row, if the rows are not in the order of `fold.valid`.
            test: This fold model's probabilities for the test clips. Give them for all folds or
                none.
            test_ids: The id of each row of `test`. By default, the dataset's test clips in order.
            view: The name of the set of sensors that the model was given, such as `imu`.
            head: What is predicted: `label`, `class_group` or a column of the dataset.
            embeddings: A rows × features array for the same rows as `probabilities`.
            weights: A torch module, a mapping of names to tensors or arrays, or safetensors bytes.
                A list has one of those for each seed.
            seconds: The time that this fold's model took to train.
            latency_ms: The time that this fold's model takes to predict one clip.

        Returns:
            The fold's score, by the dataset's metric.
        """
        output, data = _output(view, head), self._data.for_head(head)
        fold, run = data.fold(fold), self.run.for_output(output)
        probabilities, classes, ids, test, test_ids, embeddings = map(
            on_host, (probabilities, classes, ids, test, test_ids, embeddings)
        )
        classes = None if classes is None else list(classes)
        models = attachments.serialised_weights(weights)
        ids, test_ids = logged_predictions.as_ids(ids), logged_predictions.as_ids(test_ids)
        if fold.index in run.fold_scores:
            raise SensembleError(f"'{output.qualify(run.name)}' already has fold {fold.index}.")
        oof = logged_predictions.fold_predictions(data, fold, probabilities, classes, ids)
        tested = (
            None
            if test is None
            else logged_predictions.test_predictions(data, fold, test, classes, test_ids)
        )
        _require_like_earlier_folds(run, tested)
        ids = oof.ids if ids is None else ids
        if embeddings is not None:
            embeddings = np.asarray(embeddings, dtype=np.float32)
            if embeddings.shape[:-1] != (len(ids),) or not np.isfinite(embeddings).all():
                raise SensembleError(f"Embeddings must be {len(ids)} rows of finite numbers.")
        score = data.metric(data.labels[fold.valid], oof.probabilities)

        child, place = self.fold_run_id(fold, output), fold_tag(fold.index, output)
        with self._experiment.artifacts(child) as folder:
            oof.save(folder / "oof")
            if tested is not None:
                tested.save(folder / "test")
            if embeddings is not None:
                np.savez(folder / EMBEDDINGS_FILE, id=ids, embeddings=embeddings)
            costs = _costs(seconds, latency_ms, _write_weights(folder, models))
        self._experiment.log(child, metrics={"score": score, **costs})
        self._client.set_terminated(child)

        scores, joined = [*run.fold_scores.values(), score], self._out_of_fold(run)
        joined.add(fold.valid, oof)
        summary = {
            f"fold_{fold.index}": score,
            "cv_mean": fmean(scores),
            "cv_std": pstdev(scores),
            "oof": joined.score(),
        }
        metrics = {keyed(name, output): value for name, value in summary.items()}
        totals = _with_costs(run, costs)
        tags = {
            place: child,
            Tag.TOTALS: json.dumps(totals),
            keyed(f"{Tag.FOLD_SCORE}{fold.index}", output): str(float(score)),
            keyed(Tag.OOF, output): str(float(summary["oof"])),
        }
        if tested is not None:
            tags[keyed(Tag.TEST, output)] = "folds"
        metrics |= {name: totals[name] for name in costs}
        self._experiment.log(self.run_id, metrics=metrics, step=len(scores))
        self._experiment.log(self.run_id, tags=tags)
        with self._fold_runs_lock:
            del self._open_folds[place]
        return score

    @locked
    def log_test(
        self,
        probabilities: Any,
        *,
        classes: Iterable[Any] | None = None,
        ids: Iterable[Any] | None = None,
        view: str = ALL_SENSORS,
        head: str = LABEL,
    ) -> None:
        """Store one set of test probabilities for the whole run, such as those of a refit.

        Args:
            probabilities: The rows × classes probabilities of the test clips.
            classes: The class of each column. A DataFrame names its columns itself.
            ids: The id of each row. By default, the dataset's test clips in order.
            view: The name of the set of sensors that the model was given, such as `imu`.
            head: What is predicted: `label`, `class_group` or a column of the dataset.
        """
        output = _output(view, head)
        if self.run.for_output(output).test_source is not None:
            raise SensembleError(f"'{output.qualify(self.run.name)}' already has test predictions.")
        probabilities, classes, ids = map(on_host, (probabilities, classes, ids))
        predictions = logged_predictions.test_predictions(
            self._data.for_head(head), None, probabilities, classes, logged_predictions.as_ids(ids)
        )
        with self._experiment.artifacts(self.run_id) as folder:
            predictions.save(folder / split_folder("test", output))
        self._experiment.log(self.run_id, tags={keyed(Tag.TEST, output): "whole"})

    @locked
    def log_refit(self, weights: Sequence[bytes], seconds: float, latency_ms: float) -> None:
        """Store models that were trained on all the rows. Log their test predictions first."""
        with self._experiment.artifacts(self.run_id) as folder:
            costs = _costs(seconds, latency_ms, _write_weights(folder, weights))
        totals = _with_costs(self.run, costs)
        tags = {Tag.REFITTED: "true", Tag.TOTALS: json.dumps(totals)}
        self._experiment.log(self.run_id, metrics={name: totals[name] for name in costs}, tags=tags)

    @locked
    def mark_unverified(self, output: Output) -> None:
        """Record that nothing confirms which folds made these predictions."""
        self._experiment.log(self.run_id, tags={keyed(Tag.UNVERIFIED, output): "true"})

    @locked
    def rename(self, name: str) -> None:
        """Give the run another name."""
        self._experiment.check_name(name, Run)
        self._experiment.log(self.run_id, tags={Tag.NAME: name})
        self._client.update_run(self.run_id, name=name)

    @locked
    def link_trial(self, study: str, number: int) -> None:
        """Record that a study's trial asked for this run."""
        self._experiment.log(self.run_id, tags={trial_tag(study, number): study})

    @locked
    def prune(self) -> None:
        """Mark the run as `pruned`, instead of `partial`, if it ends without all its folds."""
        self._unfinished = "pruned"

    def _out_of_fold(self, run: Run) -> OutOfFold:
        """Join the finished folds, reading them back only if another logger stored some."""
        joined = self._joined.get(run.output)
        if joined is None or joined.folds != run.fold_scores.keys():
            data = self._data.for_head(run.output.head)
            joined = self._joined[run.output] = OutOfFold(data)
            for fold in run.fold_scores:
                rows, part = data.folds[fold].valid, Predictions.load(run.fold_path(fold, "oof"))
                joined.add(rows, part.select(data.ids[rows]))
        return joined

    def _interrupted_folds(self, run: Run) -> dict[str, str]:
        """Find the child runs of unfinished folds, to continue their curves."""
        children = self._experiment.tagged(Tag.PARENT, self.run_id)
        places = {
            child.tags[Tag.PLACE]: child.run_id for child in children if Tag.PLACE in child.tags
        }
        return {place: child for place, child in places.items() if place not in run.tags}

    def _close(self, error: BaseException | None) -> None:
        failed, run = isinstance(error, Exception), self.run
        for child in self._open_folds.values():
            self._client.set_terminated(child, "FAILED" if failed else "KILLED")
        whole = [
            output for output, folds in run.outputs.items() if len(folds) == len(self._data.folds)
        ]
        if whole or (run.outputs and not failed):  # first, so that a complete run has a version
            self._experiment.registry.register(run.entry)
        for output in whole:
            self._complete(run.for_output(output))
        status: Status = "failed" if failed else "interrupted" if error else self._unfinished
        if whole and len(whole) == len(run.outputs):
            status = "complete"
        if error is not None and status == "failed":
            _log.error("The run '%s' failed.", run.name, exc_info=error)
            self._experiment.log(self.run_id, tags=_failure(error))
        else:
            for tag in run.tags.keys() & {Tag.ERROR, Tag.TRACEBACK}:
                self._client.delete_tag(self.run_id, tag)
        if run.tags[Tag.STATUS] != status:
            ending = {"failed": "FAILED", "interrupted": "KILLED"}.get(status, "FINISHED")
            self._client.set_terminated(self.run_id, ending)
            self._experiment.log(self.run_id, tags={Tag.STATUS: status})

    def _complete(self, run: Run) -> None:
        """Write the joined predictions only once, because readers memory-map these files."""
        if run.status == "complete":
            return
        with self._experiment.artifacts(self.run_id) as folder:
            oof = self._out_of_fold(run).predictions()
            oof.save(folder / split_folder("oof", run.output))
            data = self._data.for_head(run.output.head)
            plots.write_mistakes(folder / split_folder("plots", run.output), data, oof)
            if run.test_source == "folds":
                run.predictions("test").save(folder / split_folder("test", run.output))
        self._experiment.log(self.run_id, tags={keyed(Tag.COMPLETE, run.output): "true"})


def _output(view: str, head: str) -> Output:
    if len(view) + len(head) > _LONGEST_OUTPUT:
        raise SensembleError(
            f"The names of a view and a head may have {_LONGEST_OUTPUT} characters together. "
            f"Shorten '{max(view, head, key=len)}'."
        )
    return Output(view, head)


def _is_pruning(error: BaseException | None) -> bool:
    """Recognise Optuna's `TrialPruned` without importing Optuna, which takes a second."""
    optuna = sys.modules.get("optuna")
    return optuna is not None and isinstance(error, optuna.TrialPruned)


def _failure(error: BaseException) -> dict[str, str]:
    """Make a failed run's tags. A long traceback keeps its end, which says the most."""
    cause = redacted(str(error)) or type(error).__name__
    return {
        Tag.ERROR: lengths.shortened(cause, 2000),
        Tag.TRACEBACK: traceback_of(error)[-lengths.TAG :],
    }


def _running(experiment: Experiment) -> dict[str, str]:
    return {Tag.STATUS: "running", Tag.LOCKS: experiment.store.locks.scope}


def _with_costs(run: Run, costs: Mapping[str, float]) -> dict[str, float]:
    known = (name for name in COSTS if name in run.totals or name in costs)
    return {name: run.totals.get(name, 0) + costs.get(name, 0) for name in known}


def _write_weights(folder: Path, weights: Sequence[bytes]) -> int:
    """Write each model's weights, and return their total size in bytes."""
    models = enumerate(weights)
    return sum((folder / weights_file(number)).write_bytes(model) for number, model in models)


def _costs(seconds: float, latency_ms: float | None, size: int) -> dict[str, float]:
    """Return a fold's known costs by metric name. A run's costs are the sums over its folds."""
    costs = zip(COSTS, (seconds, latency_ms, size / 1e6), strict=True)
    return {name: value for name, value in costs if value}


def _require_like_earlier_folds(run: Run, test: Predictions | None) -> None:
    """The mean of the folds' test predictions must be over the same folds for every row."""
    if run.test_source == "folds" and run.fold_scores:
        earlier = run.predictions("test", list(run.fold_scores)[:1])
        is_alike = test is not None and np.array_equal(test.ids, earlier.ids)
    else:
        is_alike = test is None or not (run.fold_scores or run.test_source == "whole")
    if not is_alike:
        raise SensembleError(
            "Give test probabilities for the same ids with every fold, or once with log_test."
        )
