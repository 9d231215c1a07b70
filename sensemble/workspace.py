"""The one object that a program needs."""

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
from sensemble.core.progress import Progress
from sensemble.data import readers
from sensemble.data.clips import Clip
from sensemble.data.columns import Keys
from sensemble.data.dataset import Dataset
from sensemble.data.readers import Readable, Reading
from sensemble.data.schema import Schema
from sensemble.data.source import Source
from sensemble.data.validation import Validation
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
from sensemble.workflows.output_tables import Outputs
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


class Workspace:
    """A folder of datasets, runs, studies and blends.

    `path` defaults to `$SENSEMBLE_WORKSPACE`, then to `./mlruns`. Only the methods that train or
    run models load torch.
    """

    def __init__(self, path: str | Path | None = None, progress: Progress | None = None) -> None:
        self.folder = Folder(path)
        self.progress = progress or Progress()
        self._stores = StoreChoice(self.folder, self.progress)
        self._catalog = Catalog(self.folder)

    def __repr__(self) -> str:
        return f"Workspace({str(self.folder.root)!r})"

    @property
    def addresses(self) -> Addresses:
        """Where the workspace keeps its runs and its studies."""
        return self._stores.addresses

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
    ) -> Dataset:
        """Copy clips, or a table of labels, into the workspace and draw their folds.

        `path` is a file, a folder, a list of those, a DataFrame, `(X, y)` or a mapping of arrays.
        Test labels are left behind. `higher_is_better` is for a metric of your own.
        `group="none"` groups by no column. With `exact_labels`, every distinct label is a class.
        `units` and `insist` are about the test clips, and mean what they do in `predict`.
        """
        check_dataset_name(name)
        declared, windowing = Schema.load(schema), Windowing.asked(window, stride)
        facts = tuple(filter(None, [group, fold_column, *stratify]))

        def read(original: bool) -> tuple[Source, Source | None]:
            keys = Keys(id, label, time, original=original)
            reading = Reading(keys, declared, facts, windowing=windowing)
            train = readers.read(path, reading)
            given = train.test if test is None else test
            like = reading.for_test(train)
            held_out = None if given is None else readers.read_held_out(given, like)
            return windowing.for_training(train) if windowing else train, held_out

        options = group, folds, fold_column, stratify, metric, higher_is_better
        validation = Validation(*options, declared, windowing, exact_labels, units or {}, insist)
        on_record = partial(self._identity_on_record, name)
        dataset = self._catalog.add(name, read, validation, self.progress, on_record)
        self._stores.settle()
        return dataset

    def datasets(self) -> list[str]:
        return self._catalog.names()

    def data(self, data: Data = None) -> Dataset:
        return data if isinstance(data, Dataset) else self._catalog.get(data)

    def store(self) -> Store:
        return self._stores.open()

    def move_store(
        self, runs: str | None = None, *, studies: str | None = None, copy_runs: bool = True
    ) -> list["Pulled"]:
        """Keep runs, studies or both at another address from now on, or in the folder (`local`).

        The runs and blends are copied there first, unless `copy_runs` is false.
        """
        from sensemble.platform.maintenance.move_store import move

        return move(self._stores, runs, studies, copy_runs, self.progress)

    def start_afresh(self) -> list[str]:
        """Replace the workspace's lost or corrupt databases with empty ones, and name them."""
        from sensemble.platform.maintenance.move_store import start_afresh

        return start_afresh(self._stores)

    def experiment(self, data: Data = None) -> Experiment:
        """The dataset's runs in MLflow."""
        dataset = self.data(data)  # first, so that a mistyped workspace creates nothing
        integrity.require_intact_labels(dataset, self.folder.cache)
        return Experiment(self.store(), dataset)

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
        """Train the folds that a recipe still lacks. A plan trains its members and gives a blend.

        `recipe` is a shipped name, a YAML path, a mapping, or a saved run or blend of any dataset.
        Change its keys by keyword (`epochs=3`) or in `overrides` (`{"optimizer.lr": 1e-3}`).
        `workers` is how many fits run at once; by default, as many as the machine has room for.
        With `cluster`, the address of a Dask scheduler, they run on its workers.
        `trust_plugins` lets a saved run's plug-ins from elsewhere run here, now and later.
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
        """Bring a study up to `trials` trials in all. Keys are changed as in `train`."""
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
        """Train what suits the data for `budget` seconds, and register the blend of it.

        The seconds count from `started`, a reading of `time.monotonic`, or else from now.
        """
        clock = Budget(time.monotonic() if started is None else started, budget)
        limit, dataset = Cost.limit(max_ms, max_mb), self.data(data)
        with self._workers(workers, cluster, recipes=8, isolated=True) as pool:
            from sensemble.workflows.auto import Auto

            return Auto(self.experiment(dataset), name, clock, limit, pool, self.progress).run()

    def studies(self, data: Data = None) -> list[str]:
        """Their names, newest first."""
        from sensemble.search.storage import Studies

        return Studies(self.experiment(data)).names()

    def study(self, name: str, data: Data = None) -> "StudyResult":
        """A study as it stands, even while it runs."""
        from sensemble.search.storage import Studies

        return Studies(self.experiment(data)).find(name)

    def background(self, data: Data = None) -> Background:
        """Studies and training that go on after this process has ended."""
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
        """A training clip after one draw of the augmentation of a recipe, or of a run."""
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

        Give an ablation, or a recipe and its `variants`. Keys are changed as in `train`.
        """
        from sensemble.workflows.ablate import Ablation

        loaded = Ablation.load(ablation, seeds, variants or {}, {**(overrides or {}), **keys})
        with self._workers(workers, cluster) as pool:
            return loaded.run(self.experiment(data), pool, self.progress)

    def run(
        self,
        data: Data = None,
        *,
        name: str,
        params: Mapping[str, Any] | None = None,
        family: str | None = None,
    ) -> RunLogger:
        """Start a run for a model of your own. In a `with` block, call its `log_fold`."""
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
        """Make a run from files of probabilities: `id`, optionally `fold`, and a column a class."""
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
        """Write a file that `import_oof` reads, and return the number of rows."""
        experiment = self.experiment(data)
        record = find_usable(experiment, name, Output(view, head))
        outputs = Outputs(self.folder, self.progress)
        return import_predictions.export(outputs, experiment.data, record, split, path, force)

    def leaderboard(
        self,
        data: Data = None,
        *,
        view: str = ALL_SENSORS,
        head: str = LABEL,
        family: str | None = None,
        study: str | None = None,
        search: str = "",
    ) -> list[Run]:
        """The runs that have a score, best first. Failed runs are never among them.

        `search` holds parts of names or conditions such as `epochs>=10`, with commas between.
        """
        experiment = self.experiment(data)
        usable = [run for run in experiment.runs(Output(view, head)) if run.is_usable]
        ranked = searched(best_first(experiment.data.for_head(head), usable), search)
        chosen = set(Pick(study=study).passing(usable))
        return [run for run in ranked if run in chosen and family in (None, run.family)]

    def unranked(self, data: Data = None) -> list[Run]:
        """The runs that failed, or have not finished a fold yet, newest first."""
        runs = self.experiment(data).runs(None)[::-1]
        return [run for run in runs if run.status == "failed" or not run.outputs]

    def stamp(self, data: Data = None) -> str:
        """Stays the same for as long as the dataset's runs, blends and studies do."""
        from sensemble.search.storage import Studies

        experiment = self.experiment(data)
        return fingerprint(experiment.stamp(), Studies(experiment).stamp())

    def outputs(self, data: Data = None) -> list[Output]:
        """The views and heads that have a leaderboard."""
        return sorted(
            {output for run in self.experiment(data).runs(None) for output in run.outputs}
        )

    def blends(self, data: Data = None) -> list[SavedBlend]:
        """The saved blends, newest first."""
        return self.experiment(data).blends()[::-1]

    def find(
        self, name: str, data: Data = None, *, view: str = ALL_SENSORS, head: str = LABEL
    ) -> Run | SavedBlend:
        """A run or a blend, by `name`, `name@version`, run id or `champion`."""
        return self.experiment(data).find(name, Output(view, head))

    def try_blend(
        self,
        data: Data = None,
        *,
        method: str | None = None,
        tree: Tree | None = None,
        **pick: Any,
    ) -> Blend:
        """What `blend` would save."""
        return draft_blend(self.experiment(data), method, tree, Pick(**pick), self.progress).blend

    def blend(
        self,
        data: Data = None,
        *,
        name: str = "blend",
        method: str | None = None,
        tree: Tree | None = None,
        champion: bool = False,
        **pick: Any,
    ) -> SavedBlend:
        """Choose, weight and score members, and register them as the newest version of `name`.

        `pick` limits the runs by `members`, `match`, `where`, `study`, `view`, `top`, `per_family`
        and `min_score`, and their cost together by `max_ms` and `max_mb`.
        Or give a `tree`, as a mapping or a YAML path.
        """
        experiment = self.experiment(data)
        experiment.check_name(name, SavedBlend)
        draft = draft_blend(experiment, method, tree, Pick(**pick), self.progress)
        return save_blend(experiment, draft, name, champion)

    def champion(self, data: Data = None) -> SavedBlend | None:
        """The blend to ship."""
        return self.experiment(data).champion()

    def make_champion(self, name: str, data: Data = None) -> None:
        experiment = self.experiment(data)
        if not isinstance(blend := experiment.find(name), SavedBlend):
            raise SensembleError(f"'{name}' is a run. Save it as a blend of one to ship it.")
        experiment.registry.crown(blend.registered_name, blend.version)

    def analysis(self, data: Data = None) -> Analysis:
        """Comparisons, scaling curves, member contributions, mistakes and quota decoding."""
        return Analysis(self.experiment(data))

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
        units: Mapping[str, str] | None = None,
        insist: bool = False,
        trust_plugins: bool = False,
    ) -> Predicted:
        """Run a run's or a blend's models on `input`, or else read its stored test predictions.

        `units` states the input's unit for a sensor, such as `{"gyro": "rad/s"}`. Input that is
        unlike the training data is refused, unless you `insist`.
        """
        experiment = self.experiment(data)
        record = find_usable(experiment, name, Output(view, head))
        if trust_plugins:
            experiment.trust_plugins(record)
        like = Reading.like(experiment.data.layout(), id, label)
        source = None if input is None else readers.read_held_out(input, like)
        return predict.predict(
            experiment, record, source, quota, units or {}, insist, self.progress
        )

    def export(
        self, name: str, folder: str | Path, data: Data = None, *, trust_plugins: bool = False
    ) -> "Exported":
        """Write a blend or a run as an MLflow model that needs no workspace and no Sensemble."""
        from sensemble.workflows.export import export

        experiment = self.experiment(data)
        record = find_usable(experiment, name, Output())
        if trust_plugins:
            experiment.trust_plugins(record)
        return export(experiment, record, Path(folder).expanduser())

    def pull(
        self,
        workspace: str | Path,
        names: Sequence[str] = (),
        data: str | None = None,
        *,
        trust_plugins: bool = False,
    ) -> list["Pulled"]:
        """Copy another workspace's runs and blends, or those so named, with their datasets."""
        from sensemble.platform.maintenance.pull import pull

        return pull(self.store(), Folder(workspace), names, data, trust_plugins, self.progress)

    def doctor(self, data: Data = None, *, fix: bool = False) -> list["Finding"]:
        """Check every stored file. `fix` mends what it can, such as folds that can be redone."""
        from sensemble.platform.maintenance.doctor import examine

        names = self._one_or_all(data)
        return examine(self.folder, self.addresses, names, fix, self.progress)

    def gc(self, data: Data = None, *, keep: int = 5) -> "GcPlan":
        """The weights that no saved blend and none of the best runs needs. `free` deletes them."""
        from sensemble.platform.maintenance.gc import GcPlan

        datasets = list(map(self.data, self._one_or_all(data)))
        return GcPlan.find(self.store(), datasets, keep)

    def _identity_on_record(self, name: str) -> str | None:
        """That of the data which the store's runs under this name were made on, if it answers."""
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
