"""This module imports any model's predictions as a run, and exports stored predictions."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sensemble.core.errors import SensembleError
from sensemble.data.dataset import Dataset
from sensemble.platform.storage.tags import Tag
from sensemble.platform.tracking.annotations import as_tags
from sensemble.platform.tracking.experiment import Experiment
from sensemble.platform.tracking.logger import RunLogger
from sensemble.platform.tracking.records import Run, SavedBlend, Split
from sensemble.scoring.outputs import Output
from sensemble.workflows.output_tables import Form, OutputFiles, write_table
from sensemble.workflows.picking import require_usable


def start_run(
    experiment: Experiment,
    name: str,
    params: Any,
    family: str | None,
    tags: Mapping[str, object] | None = None,
    note: str | None = None,
    store_diff: bool = False,
) -> RunLogger:
    """Create a run for a model that the user trains."""
    given = {key: value for key, value in as_tags(tags, note).items() if value is not None}
    given[Tag.FAMILY] = family or name
    return RunLogger.create(experiment, name, _as_mapping(params), given, store_diff=store_diff)


def import_files(
    experiment: Experiment,
    name: str,
    oof_path: str | Path,
    test_path: str | Path | None,
    output: Output,
    family: str | None,
    params: Mapping[str, Any] | None,
    id: str | None,
) -> Run:
    """Store files of OOF and test probabilities as a run. Both are checked first."""
    from sensemble.data.readers.formats import read_table
    from sensemble.data.readers.probabilities import read_oof, read_test

    data = experiment.data.for_head(output.head)
    oof, verified = read_oof(read_table(oof_path), data, id)
    test = None if test_path is None else read_test(read_table(test_path), data, id)
    where: dict[str, Any] = {"classes": data.classes, "view": output.view, "head": output.head}
    with _run_to_extend(experiment, name, output) or start_run(
        experiment, name, params, family
    ) as logger:
        if not verified:
            logger.mark_unverified(output)
        if test is not None:
            logger.log_test(test.probabilities, ids=test.ids, **where)
        fold_of = data.fold_of[np.isin(data.fold_of, oof.folds)]
        for fold in oof.folds:
            logger.log_fold(fold, oof.probabilities.compress(fold_of == fold, axis=0), **where)
    return require_usable(experiment.find(logger.run_id, output))


def export(
    outputs: OutputFiles,
    data: Dataset,
    record: Run | SavedBlend,
    split: Split,
    cross_fitted: bool,
    path: str | Path,
    force: bool,
) -> int:
    """Write predictions in the form that `import_files` reads, and return the number of rows."""
    if cross_fitted and split != "oof":
        raise SensembleError("Only out-of-fold rows are cross-fitted. Leave out cross_fitted.")
    predictions = record.unbiased_predictions() if cross_fitted else record.predictions(split)
    columns = {}
    if split == "oof":
        predictions = predictions.among(data.ids)
        # With a fold column, importing the file would verify what was never verified.
        if not isinstance(record, Run) or record.verified:
            columns["fold"] = data.fold_of[data.rows(predictions)]
    write_table(
        outputs,
        path,
        {"id": predictions.ids, **columns},
        predictions.classes,
        predictions.probabilities,
        replaces=[Form(["id"], ["fold"], has_probabilities=True)],
        force=force,
    )
    return len(predictions)


def _as_mapping(params: Any) -> Mapping[str, Any]:
    """Take settings from an object too, such as argparse's namespace or a dataclass."""
    return (params or {}) if params is None or isinstance(params, Mapping) else vars(params)


def _run_to_extend(experiment: Experiment, name: str, output: Output) -> RunLogger | None:
    """Find the imported run of this name that lacks this view or head, so as to add to it."""
    namesakes = [run for run in experiment.runs(None) if name in run.names and run.version]
    if namesakes and not namesakes[-1].has_recipe and output not in namesakes[-1].outputs:
        return RunLogger(experiment, namesakes[-1].run_id)
    return None
