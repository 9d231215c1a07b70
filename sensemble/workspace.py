"""`Workspace`, the entry to the Python API. Its methods hand the work to `workflows`."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sensemble import recipes
from sensemble.core.errors import SensembleError, lacks_extra, option
from sensemble.core.hashing import fingerprint
from sensemble.core.notebook import in_notebook
from sensemble.core.progress import Progress
from sensemble.data import readers
from sensemble.data.clips import Clip
from sensemble.data.columns import Keys
from sensemble.data.dataset import Dataset
from sensemble.data.file_options import FileOptions
from sensemble.data.ingest import preview_dataset
from sensemble.data.readers import Readable, Reading
from sensemble.data.schema import Schema
from sensemble.data.source import Source
from sensemble.data.validation import DatasetOptions
from sensemble.data.windows import Windowing
from sensemble.ensemble.blend import Blend
from sensemble.ensemble.costs import Cost
from sensemble.ensemble.pool import best_first
from sensemble.platform.storage import integrity
from sensemble.platform.storage.addresses import Addresses
from sensemble.platform.storage.catalog import Catalog, check_dataset_name
from sensemble.platform.storage.folder import Folder
from sensemble.platform.storage.store import Store
from sensemble.platform.storage.store_choice import StoreChoice
from sensemble.platform.tracking.blend_logger import save_blend
from sensemble.platform.tracking.experiment import Experiment
from sensemble.platform.tracking.logger import RunLogger
from sensemble.platform.tracking.records import Run, SavedBlend, Split
from sensemble.scoring.custom_metric import MetricFunction
from sensemble.scoring.outputs import ALL_SENSORS, LABEL, Output
from sensemble.search.auto.budget import Budget
from sensemble.workflows import import_predictions, predict
from sensemble.workflows.analyze import Analysis
from sensemble.workflows.background import Background
from sensemble.workflows.blend import Tree, draft_blend
from sensemble.workflows.leaderboard import Leaderboard
from sensemble.workflows.output_tables import OutputFiles
from sensemble.workflows.picking import Pick, find_usable, searched
from sensemble.workflows.predicted import Predicted
from sensemble.workflows.quotas import Quota

if TYPE_CHECKING:
    from sensemble.analysis.ablation_effects import Effects
    from sensemble.platform.execution.workers import Workers
    from sensemble.platform.maintenance.doctor import Finding
    from sensemble.platform.maintenance.gc import GcPlan
    from sensemble.platform.maintenance.pull import Pulled
    from sensemble.search.results import StudyResult
    from sensemble.workflows.export import Exported

Data = Dataset | str | None
"""A dataset, its name, or None for the workspace's only one."""


def _default_progress() -> Progress:
    """Show progress in a notebook, and keep a script quiet."""
    if not in_notebook():
        return Progress()
    from sensemble.core.progress_bars import NotebookProgress

    return NotebookProgress()


class Workspace:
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

    def __init__(self, path: str | Path | None = None, progress: Progress | None = None) -> None:
        self.folder = Folder(path)
        self.progress = progress or _default_progress()
        self._stores = StoreChoice(self.folder, self.progress)
        self._catalog = Catalog(self.folder)

    def __repr__(self) -> str:
        return f"Workspace({str(self.folder.root)!r})"

    @property
    def addresses(self) -> Addresses:
        """The addresses of the stores that hold the runs and the studies."""
        return self._stores.addresses

    # --- Datasets and stores ---

    def add_data(
        self,
        name: str,
        path: Readable,
        *,
        test: Readable | None = None,
        id: str | None = None,
        label: str | None = None,
        group: str | None = None,
        time: str | None = None,
        folds: int | str = 5,
        fold_column: str | None = None,
        stratify: Sequence[str] = (),
        metric: str | MetricFunction | None = None,
        higher_is_better: bool = True,
        schema: str | Path | Mapping[str, Any] | None = None,
        window: int | None = None,
        stride: int | None = None,
        exact_labels: bool = False,
        units: Mapping[str, str] | None = None,
        insist: bool = False,
        pattern: str | None = None,
        columns: str | Sequence[str] | None = None,
        channels_last: bool = False,
        channels_first: bool = False,
        spans: Readable | None = None,
        span_columns: str | Sequence[str] | None = None,
        dry_run: bool = False,
    ) -> Dataset:
        """Copy clips, or a table of labels, into the workspace and draw their folds.

        Args:
            name: What to call the dataset.
            path: The training data: a file, a folder, a list of those, a DataFrame, `(X, y)` or a
                mapping of arrays.
            test: Clips to predict, in any of the same forms. Their labels are not stored.
            id: The column or array of clip ids. By default, it is recognised by its name.
            label: The column or array of labels. By default, it is recognised by its name.
            group: The column or array of subjects, each of whom stays within one fold. By default,
                it is recognised by its name. `"none"` turns grouping off.
            time: The column that orders a clip's frames. `"none"` keeps the order of the rows.
            folds: The number of folds, or `"subject"` for one fold for each subject.
            fold_column: Take the folds from this column. Rows of fold -1 are never scored.
            stratify: Columns to balance across the folds, besides the label.
            metric: `accuracy`, `balanced_accuracy`, `macro_f1`, `log_loss`, `grouped_f1`,
                `FILE.py:FUNCTION` or a function.
            higher_is_better: The direction of a metric of your own.
            schema: A YAML file or a mapping that declares sensors or class groups.
            window: Cut continuous recordings into clips of this many frames.
            stride: The frames from one window to the next. By default, `window`.
            exact_labels: Make every distinct label a class, exactly as it is spelled.
            units: The unit of a sensor in the test clips, such as `{"gyro": "rad/s"}`.
            insist: Accept test clips that are unlike the training clips.
            pattern: Where each file's path holds its facts, such as `"{subject}/{label}_{}.csv"`.
            columns: The names of the columns, for files without a header.
            channels_last: Arrays have time before channels, as in Keras.
            channels_first: Arrays have channels before time, whatever their values suggest.
            spans: A file, a list of files or a DataFrame with `recording`, `start`, `end` and
                `label`. Each span becomes a clip.
            span_columns: The names of the columns, for a spans file without a header.
            dry_run: Return the dataset to look at, and store nothing in the workspace.

        Returns:
            The stored dataset.

        Example:
            data = ws.add_data("wrist", "train.csv", test="test.csv", group="subject")
        """
        check_dataset_name(name)
        declared, windowing = Schema.load(schema), Windowing.asked(window, stride)
        facts = tuple(filter(None, [group, fold_column, *stratify]))
        files = FileOptions.asked(pattern, columns, channels_first, channels_last)

        def read(legacy_rules: bool) -> tuple[Source, Source | None]:
            keys = Keys(id, label, time, legacy_rules=legacy_rules)
            reading = Reading(keys, declared, facts, windowing=windowing, files=files)
            reading = reading.with_spans(spans, span_columns)
            train = readers.read(path, reading)
            given = train.test if test is None else test
            like = reading.for_test(train)
            held_out = None if given is None else readers.read_held_out(given, like)
            return windowing.for_training(train) if windowing else train, held_out

        options = group, folds, fold_column, stratify, metric, higher_is_better
        validation = DatasetOptions(
            *options, declared, windowing, exact_labels, units or {}, insist
        )
        if dry_run:
            return preview_dataset(name, *read(False), validation, self.progress)
        on_record = partial(self._identity_on_record, name)
        dataset = self._catalog.add(name, read, validation, self.progress, on_record)
        self._stores.settle()
        return dataset

    def datasets(self) -> list[str]:
        """List the datasets.

        Returns:
            Their names.
        """
        return self._catalog.names()

    def data(self, data: Data = None) -> Dataset:
        """Open a dataset.

        Args:
            data: The dataset or its name. Optional if the workspace has only one.

        Returns:
            The dataset.
        """
        return data if isinstance(data, Dataset) else self._catalog.get(data)

    def store(self) -> Store:
        """Open the MLflow store, creating it on first use."""
        return self._stores.open()

    def move_store(
        self, runs: str | None = None, *, studies: str | None = None, copy_runs: bool = True
    ) -> list["Pulled"]:
        """Keep runs, studies or both at another address from now on.

        Args:
            runs: An MLflow server or database for the runs, or `"local"` for the folder.
            studies: A database for new studies, or `"local"` for the folder.
            copy_runs: Copy the existing runs and blends to the new address first.

        Returns:
            What happened to each run and blend.
        """
        from sensemble.platform.maintenance.move_store import move

        return move(self._stores, runs, studies, copy_runs, self.progress)

    def start_afresh(self) -> list[str]:
        """Replace the workspace's lost or corrupt databases with empty ones.

        Returns:
            The names of the databases that were replaced.
        """
        from sensemble.platform.maintenance.move_store import start_afresh

        return start_afresh(self._stores)

    def experiment(self, data: Data = None) -> Experiment:
        """Open the MLflow experiment that holds a dataset's runs."""
        dataset = self.data(data)  # first, so that a mistyped workspace creates nothing
        if dataset.is_preview:
            raise SensembleError(f"'{dataset.name}' is from a dry run. Add it without dry_run=.")
        integrity.require_intact_labels(dataset, self.folder.cache)
        return Experiment(self.store(), dataset)

    # --- Training ---

    def train(
        self,
        recipe: str | Path | Mapping[str, Any],
        data: Data = None,
        *,
        name: str | None = None,
        folds: Sequence[int] | None = None,
        workers: int | None = None,
        cluster: str | None = None,
        overrides: Mapping[str, Any] | None = None,
        trust_plugins: bool = False,
        **keys: Any,
    ) -> Run | SavedBlend:
        """Cross-validate a recipe. Folds that it has already finished are not trained again.

        Args:
            recipe: A shipped recipe's name, a YAML path, a mapping, or the name of a saved run or
                blend of any dataset. It may also be a plan, which lists several recipes to blend.
            data: The dataset or its name. Optional if the workspace has only one.
            name: What to call the run. By default, the recipe's name and the changed keys.
            folds: Train only these folds, counted from 0. By default, all of them.
            workers: How many fits run at once. By default, as many as the machine has room for.
            cluster: The address of a Dask scheduler, to run the fits on its workers.
            overrides: Changes to the recipe by dotted key, such as `{"optimizer.lr": 1e-3}`.
            trust_plugins: Allow a saved run's plug-in code from elsewhere to run here, from now on.
            **keys: Changes to the recipe by keyword, such as `epochs=3`.

        Returns:
            The run, or for a plan, the blend of its members.

        Example:
            run = ws.train("conv1d", data, epochs=3, overrides={"optimizer.lr": 1e-3})
        """
        from sensemble.workflows.train import train

        changes, experiment = {**(overrides or {}), **keys}, self.experiment(data)
        with self._workers(workers, cluster) as pool:
            return train(
                experiment, recipe, name, folds, changes, pool, self.progress, trust_plugins
            )

    def search(
        self,
        study: str | Path,
        data: Data = None,
        *,
        trials: int | None = None,
        pruning: str | None = None,
        workers: int | None = None,
        cluster: str | None = None,
        overrides: Mapping[str, Any] | None = None,
        **keys: Any,
    ) -> "StudyResult":
        """Run an Optuna study over a recipe's keys, or continue one.

        Args:
            study: A shipped study's name, or a YAML path.
            data: The dataset or its name. Optional if the workspace has only one.
            trials: The number of trials to reach, counting earlier ones. By default, the study's.
            pruning: `forgiving` stops a trial that trails the best by more than one standard error,
                `strict` one that trails at all, and `none` never. By default, the study's.
            workers: How many fits run at once. By default, as many as the machine has room for.
            cluster: The address of a Dask scheduler, to run the fits on its workers.
            overrides: Changes to the recipe by dotted key, such as `{"optimizer.lr": 1e-3}`.
            **keys: Changes to the recipe by keyword, such as `epochs=3`.

        Returns:
            The study, with its trials and its best run.
        """
        from sensemble.search.driver import Search
        from sensemble.search.study import Study

        asked = {"trials": trials, "pruning": pruning}
        changes = {key: value for key, value in asked.items() if value is not None}
        loaded = Study.load(recipes.find(study), {**(overrides or {}), **keys}, changes)
        with self._workers(workers, cluster, isolated=True) as pool:
            return Search(self.experiment(data), loaded, pool, self.progress).run()

    def auto(
        self,
        data: Data = None,
        *,
        budget: float,
        name: str = "auto",
        max_ms: float | None = None,
        max_mb: float | None = None,
        workers: int | None = None,
        cluster: str | None = None,
        started: float | None = None,
    ) -> SavedBlend:
        """Train the recipes that suit the data within a time budget, and save their blend.

        Args:
            data: The dataset or its name. Optional if the workspace has only one.
            budget: The time to spend, in seconds.
            name: What to call the blend.
            max_ms: The most milliseconds that all the blend's models may take for one clip.
            max_mb: The most megabytes that all the blend's weights may take.
            workers: How many fits run at once. By default, as many as the machine has room for.
            cluster: The address of a Dask scheduler, to run the fits on its workers.
            started: The reading of `time.monotonic()` that the budget counts from. By default, now.

        Returns:
            The saved blend.
        """
        clock = Budget(time.monotonic() if started is None else started, budget)
        limit, dataset = Cost.limit(max_ms, max_mb), self.data(data)
        with self._workers(workers, cluster, recipes=8, isolated=True) as pool:
            from sensemble.workflows.auto import Auto

            return Auto(self.experiment(dataset), name, clock, limit, pool, self.progress).run()

    def studies(self, data: Data = None) -> list[str]:
        """List a dataset's studies.

        Args:
            data: The dataset or its name. Optional if the workspace has only one.

        Returns:
            Their names, newest first.
        """
        from sensemble.search.storage import Studies

        return Studies(self.experiment(data)).names()

    def study(self, name: str, data: Data = None) -> "StudyResult":
        """Read a study, even while it runs.

        Args:
            name: The study's name.
            data: The dataset or its name. Optional if the workspace has only one.

        Returns:
            The study, with its trials so far.
        """
        from sensemble.search.storage import Studies

        return Studies(self.experiment(data)).find(name)

    def background(self, data: Data = None) -> Background:
        """Manage studies and training that continue after this process has ended.

        Args:
            data: The dataset or its name. Optional if the workspace has only one.

        Returns:
            An object that launches, lists and stops the dataset's background tasks.
        """
        return Background(self.folder.root, self.data(data).name, self.addresses)

    def preview(
        self,
        recipe: str | Path,
        clip: str,
        data: Data = None,
        *,
        seed: int = 0,
        trust_plugins: bool = False,
    ) -> Clip:
        """Apply a recipe's augmentation to one training clip, to see what it does.

        Args:
            recipe: A shipped recipe's name, a YAML path or a run's name.
            clip: The clip's id.
            data: The dataset or its name. Optional if the workspace has only one.
            seed: The seed of the random augmentation.
            trust_plugins: Allow a saved run's plug-in code from elsewhere to run here, from now on.

        Returns:
            The augmented clip, as arrays by sensor name.
        """
        from sensemble.workflows.augmentation_preview import augmented

        return augmented(self.experiment(data), recipe, clip, seed, trust_plugins)

    def ablate(
        self,
        ablation: str | Path | Mapping[str, Any],
        data: Data = None,
        *,
        seeds: int | None = None,
        variants: Mapping[str, Mapping[str, Any]] | None = None,
        workers: int | None = None,
        cluster: str | None = None,
        overrides: Mapping[str, Any] | None = None,
        **keys: Any,
    ) -> "Effects":
        """Train every variant of a recipe with several seeds, and measure what each change does.

        Args:
            ablation: An ablation, or a recipe if you give `variants`, as a shipped name, a YAML
                path or a mapping.
            data: The dataset or its name. Optional if the workspace has only one.
            seeds: How many seeds to train each variant with. By default, the ablation's number.
            variants: The changed keys of each variant, by its name.
            workers: How many fits run at once. By default, as many as the machine has room for.
            cluster: The address of a Dask scheduler, to run the fits on its workers.
            overrides: Changes to the recipe by dotted key, such as `{"optimizer.lr": 1e-3}`.
            **keys: Changes to the recipe by keyword, such as `epochs=3`.

        Returns:
            The effect of each variant on the score.
        """
        from sensemble.workflows.ablate import Ablation

        loaded = Ablation.load(ablation, seeds, variants or {}, {**(overrides or {}), **keys})
        with self._workers(workers, cluster) as pool:
            return loaded.run(self.experiment(data), pool, self.progress)

    # --- Your own models ---

    def run(
        self,
        data: Data = None,
        *,
        name: str,
        params: Mapping[str, Any] | None = None,
        family: str | None = None,
    ) -> RunLogger:
        """Start a run for a model that you train yourself.

        Args:
            data: The dataset or its name. Optional if the workspace has only one.
            name: What to call the run. Using a name again adds a version.
            params: The model's settings, to record as MLflow params.
            family: The kind of model, which `per_family` groups by. By default, the run's name.

        Returns:
            A logger to use in a `with` block.

        Example:
            with ws.run(data, name="svc", params=model.get_params()) as run:
                for fold in data.folds:
                    model.fit(X[fold.train], data.y[fold.train])
                    run.log_fold(fold, model.predict_proba(X[fold.valid]), classes=model.classes_)
        """
        return import_predictions.start_run(self.experiment(data), name, params, family)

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
            view: The name of the set of sensors that the model was given, such as `imu`.
            head: What is predicted: `label`, `class_group` or a column of the dataset.
            force: Replace an existing file even if it holds something else.

        Returns:
            The number of rows written.
        """
        experiment = self.experiment(data)
        record = find_usable(experiment, name, Output(view, head))
        outputs = OutputFiles(self.folder, self.progress)
        return import_predictions.export(outputs, experiment.data, record, split, path, force)

    # --- Looking up runs and blends ---

    def leaderboard(
        self,
        data: Data = None,
        *,
        view: str = ALL_SENSORS,
        head: str = LABEL,
        family: str | None = None,
        study: str | None = None,
        search: str = "",
    ) -> Leaderboard:
        """Rank the runs that have a score. Failed runs are left out.

        Args:
            data: The dataset or its name. Optional if the workspace has only one.
            view: The name of the set of sensors that the model was given, such as `imu`.
            head: What is predicted: `label`, `class_group` or a column of the dataset.
            family: Keep the runs of this model family.
            study: Keep the trials of this study.
            search: Parts of names, or conditions such as `epochs>=10`, separated by commas.

        Returns:
            A list of runs, best first, that also has `to_frame()`.
        """
        experiment = self.experiment(data)
        usable = [run for run in experiment.runs(Output(view, head)) if run.is_usable]
        ranked = searched(best_first(experiment.data.for_head(head), usable), search)
        chosen = set(Pick(study=study).passing(usable))
        return Leaderboard(run for run in ranked if run in chosen and family in (None, run.family))

    def unranked(self, data: Data = None) -> list[Run]:
        """List the runs that failed, or have not finished a fold yet.

        Args:
            data: The dataset or its name. Optional if the workspace has only one.

        Returns:
            The runs, newest first.
        """
        runs = self.experiment(data).runs(None)[::-1]
        return [run for run in runs if run.status == "failed" or not run.outputs]

    def stamp(self, data: Data = None) -> str:
        """Return a hash that changes whenever the dataset's runs, blends or studies do."""
        from sensemble.search.storage import Studies

        experiment = self.experiment(data)
        return fingerprint(experiment.stamp(), Studies(experiment).stamp())

    def outputs(self, data: Data = None) -> list[Output]:
        """List the combinations of view and head that have a leaderboard.

        Args:
            data: The dataset or its name. Optional if the workspace has only one.

        Returns:
            The combinations, sorted.
        """
        return sorted(
            {output for run in self.experiment(data).runs(None) for output in run.outputs}
        )

    def blends(self, data: Data = None) -> list[SavedBlend]:
        """List the saved blends.

        Args:
            data: The dataset or its name. Optional if the workspace has only one.

        Returns:
            The blends, newest first.
        """
        return self.experiment(data).blends()[::-1]

    def find(
        self, name: str, data: Data = None, *, view: str = ALL_SENSORS, head: str = LABEL
    ) -> Run | SavedBlend:
        """Look up a run or a saved blend.

        Args:
            name: A name, which means its newest version, or `NAME@VERSION`, an MLflow run id or
                `champion`.
            data: The dataset or its name. Optional if the workspace has only one.
            view: The name of the set of sensors that the model was given, such as `imu`.
            head: What is predicted: `label`, `class_group` or a column of the dataset.

        Returns:
            The run or the blend.
        """
        return self.experiment(data).find(name, Output(view, head))

    # --- Blending and analysis ---

    def try_blend(
        self,
        data: Data = None,
        *,
        method: str | None = None,
        tree: Tree | None = None,
        members: Sequence[str] | None = None,
        match: str | None = None,
        where: str | Sequence[str] = (),
        study: str | None = None,
        view: str = ALL_SENSORS,
        top: int | None = None,
        per_family: int | None = None,
        min_score: float | None = None,
        max_ms: float | None = None,
        max_mb: float | None = None,
    ) -> Blend:
        """Choose, weight and score an ensemble as `blend` does, without saving it.

        Args:
            data: The dataset or its name. Optional if the workspace has only one.
            method: How to find the weights, as in `blend`.
            tree: A tree of means, products and routes, as in `blend`.
            members: Use these runs, by name, even pruned or partial ones.
            match: Keep the runs whose name fits this pattern, such as `radar-*`.
            where: Keep the runs that meet these conditions, such as `optimizer.lr<0.01`.
            study: Keep the trials of this study.
            view: Use the predictions made from this set of sensors, such as `imu`.
            top: Keep this many of the best runs.
            per_family: Keep this many of the best runs of each model family.
            min_score: Keep the runs whose CV score is at least this good.
            max_ms: The most milliseconds that all the members' models may take for one clip.
            max_mb: The most megabytes that all the members' weights may take.

        Returns:
            The blend, with its members and scores.
        """
        pick = Pick(members, match, where, study, view, top, per_family, min_score, max_ms, max_mb)
        return draft_blend(self.experiment(data), method, tree, pick, self.progress).blend

    def blend(
        self,
        data: Data = None,
        *,
        name: str = "blend",
        method: str | None = None,
        tree: Tree | None = None,
        champion: bool = False,
        members: Sequence[str] | None = None,
        match: str | None = None,
        where: str | Sequence[str] = (),
        study: str | None = None,
        view: str = ALL_SENSORS,
        top: int | None = None,
        per_family: int | None = None,
        min_score: float | None = None,
        max_ms: float | None = None,
        max_mb: float | None = None,
    ) -> SavedBlend:
        """Choose, weight and score an ensemble of runs, and register it.

        The filters combine. Only complete runs are considered, unless `members` names others.

        Args:
            data: The dataset or its name. Optional if the workspace has only one.
            name: What to call the blend. Using a name again adds a version.
            method: How to find the weights: `cv`, `uniform`, `broad`, `greedy`, `optuna` or `auto`.
                The default is `auto`, or `cv` with `tree`, `members`, `top`, `per_family` or
                `min_score`.
            tree: A tree of means, products and routes, as a mapping or a YAML path. It names its
                members, so it takes no filters.
            champion: Mark it as the blend to ship. A dataset's first blend always gets the mark.
            members: Use these runs, by name, even pruned or partial ones.
            match: Keep the runs whose name fits this pattern, such as `radar-*`.
            where: Keep the runs that meet these conditions, such as `optimizer.lr<0.01`.
            study: Keep the trials of this study.
            view: Use the predictions made from this set of sensors, such as `imu`.
            top: Keep this many of the best runs.
            per_family: Keep this many of the best runs of each model family.
            min_score: Keep the runs whose CV score is at least this good.
            max_ms: The most milliseconds that all the members' models may take for one clip.
            max_mb: The most megabytes that all the members' weights may take.

        Returns:
            The saved blend.

        Example:
            blend = ws.blend(data, name="final", per_family=2, where="epochs>=10")
            print(blend.members, blend.estimate, blend.interval)
        """
        experiment = self.experiment(data)
        experiment.check_name(name, SavedBlend)
        pick = Pick(members, match, where, study, view, top, per_family, min_score, max_ms, max_mb)
        draft = draft_blend(experiment, method, tree, pick, self.progress)
        return save_blend(experiment, draft, name, champion)

    def champion(self, data: Data = None) -> SavedBlend | None:
        """Look up the blend that is marked as the one to ship.

        Args:
            data: The dataset or its name. Optional if the workspace has only one.

        Returns:
            The blend, or None if there is none yet.
        """
        return self.experiment(data).champion()

    def make_champion(self, name: str, data: Data = None) -> None:
        """Mark a saved blend as the one to ship.

        Args:
            name: The blend, named as for `find`.
            data: The dataset or its name. Optional if the workspace has only one.
        """
        experiment = self.experiment(data)
        if not isinstance(blend := experiment.find(name), SavedBlend):
            raise SensembleError(f"'{name}' is a run. Save it as a blend of one to ship it.")
        experiment.registry.set_champion(blend.registered_name, blend.version)

    def analysis(self, data: Data = None) -> Analysis:
        """Analyse a dataset's stored predictions.

        Args:
            data: The dataset or its name. Optional if the workspace has only one.

        Returns:
            An object whose methods compare runs, find mistakes, draw scaling curves and more.
        """
        return Analysis(self.experiment(data))

    # --- Predicting and exporting ---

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
        experiment = self.experiment(data)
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

        experiment = self.experiment(data)
        record = find_usable(experiment, name, Output())
        if trust_plugins:
            experiment.trust_plugins(record)
        return export(experiment, record, Path(folder).expanduser())

    # --- Maintenance ---

    def pull(
        self,
        workspace: str | Path,
        names: Sequence[str] = (),
        data: str | None = None,
        *,
        trust_plugins: bool = False,
    ) -> list["Pulled"]:
        """Copy another workspace's runs and blends into this one, with their datasets.

        Args:
            workspace: The other workspace's folder.
            names: The runs and blends to copy. By default, all of them.
            data: The name of a dataset there. By default, all of them.
            trust_plugins: Allow a saved run's plug-in code from elsewhere to run here, from now on.

        Returns:
            What happened to each run and blend.
        """
        from sensemble.platform.maintenance.pull import pull

        return pull(self.store(), Folder(workspace), names, data, trust_plugins, self.progress)

    def doctor(self, data: Data = None, *, fix: bool = False) -> list["Finding"]:
        """Check every stored file for damage.

        Args:
            data: The dataset or its name. By default, all of them.
            fix: Repair what can be repaired, for example by dropping folds that can be retrained.

        Returns:
            The problems, each with its remedy. The list is empty if all is well.
        """
        from sensemble.platform.maintenance.doctor import examine

        names = self._one_or_all(data)
        return examine(self.folder, self.addresses, names, fix, self.progress)

    def gc(self, data: Data = None, *, keep: int = 5) -> "GcPlan":
        """Find the weights that no saved blend and none of the best runs needs.

        Args:
            data: The dataset or its name. By default, all of them.
            keep: How many of the best runs keep their weights.

        Returns:
            A plan. Nothing is deleted until you call its `free()`.
        """
        from sensemble.platform.maintenance.gc import GcPlan

        datasets = list(map(self.data, self._one_or_all(data)))
        return GcPlan.find(self.store(), datasets, keep)

    def _identity_on_record(self, name: str) -> str | None:
        """Return the hash of the data behind this name's runs, if the store can be reached."""
        with suppress(SensembleError):
            if self.addresses.runs or self.folder.mlflow_db.exists():
                heading = self.store().reader.experiment(name)
                return None if heading is None else heading.identity
        return None

    def _one_or_all(self, data: Data) -> list[str]:
        return (data is None and self.datasets()) or [self.data(data).name]

    def _workers(self, count: int | None, cluster: str | None, **local: Any) -> "Workers":
        if cluster is None:
            from sensemble.platform.execution.local_workers import LocalWorkers

            return LocalWorkers(count, **local)
        if find_spec("distributed") is None:
            raise lacks_extra(option("cluster"))
        from sensemble.platform.execution.cluster import Cluster

        return Cluster(cluster, count, self.progress)
