"""The one object that a program needs."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sensemble import readers, recipes
from sensemble.api import blending, predicting
from sensemble.core.dataset import Dataset
from sensemble.core.errors import SensembleError
from sensemble.core.ingest import Validation
from sensemble.core.progress import Progress
from sensemble.core.source import Source
from sensemble.ensemble.pool import Pool
from sensemble.ensemble.scaling import SUBSETS, Scaling, scaling
from sensemble.ensemble.selection import BEST_FEW, Selection
from sensemble.ensemble.tree import Blend
from sensemble.platform.catalog import Catalog
from sensemble.platform.experiment import Experiment
from sensemble.platform.folder import Folder
from sensemble.platform.records import Run, SavedBlend

if TYPE_CHECKING:
    from sensemble.search.results import StudyResult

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
        self._catalog = Catalog(self.folder)

    def __repr__(self) -> str:
        return f"Workspace({str(self.folder.root)!r})"

    def add_data(
        self,
        name: str,
        path: str | Path | Source,
        *,
        test: str | Path | Source | None = None,
        id: str | None = None,
        label: str | None = None,
        group: str | None = None,
        folds: int | str = 5,
        fold_column: str | None = None,
        stratify: Sequence[str] = (),
        metric: str = "accuracy",
    ) -> Dataset:
        """Copy clips into the workspace and draw their folds. Test labels are left behind."""
        train = path if isinstance(path, Source) else readers.read(path, id=id, label=label)
        held_out = train.test if test is None else _read_held_out(test, id)
        validation = Validation(group, folds, fold_column, stratify, metric)
        return self._catalog.add(name, train, held_out, validation, self.progress)

    def datasets(self) -> list[str]:
        return self._catalog.names()

    def data(self, data: Data = None) -> Dataset:
        return data if isinstance(data, Dataset) else self._catalog.get(data)

    def experiment(self, data: Data = None) -> Experiment:
        """The dataset's runs in MLflow."""
        return Experiment(self.folder, self.data(data))

    def train(
        self,
        recipe: str | Path | Mapping[str, Any],
        data: Data = None,
        *,
        name: str | None = None,
        folds: Sequence[int] | None = None,
        overrides: Mapping[str, Any] | None = None,
        **keys: Any,
    ) -> Run | SavedBlend:
        """Train the folds that a recipe still lacks. A plan trains its members and gives a blend.

        `recipe` is a shipped name, a YAML path, a mapping, or the name of an earlier run. Change
        its keys by keyword (`epochs=3`) or in `overrides` (`{"optimizer.lr": 1e-3}`).
        """
        from sensemble.api.training import train

        changes = {**(overrides or {}), **keys}
        return train(self.experiment(data), recipe, name, folds, changes, self.progress)

    def search(
        self,
        study: str | Path,
        data: Data = None,
        *,
        trials: int | None = None,
        pruning: str | None = None,
        overrides: Mapping[str, Any] | None = None,
        **keys: Any,
    ) -> "StudyResult":
        """Bring a study up to `trials` trials in all. Keys are changed as in `train`."""
        from sensemble.search.driver import Search
        from sensemble.search.study import Study

        asked = {"trials": trials, "pruning": pruning}
        changes = {key: value for key, value in asked.items() if value is not None}
        loaded = Study.load(recipes.find(study), {**(overrides or {}), **keys}, changes)
        return Search(self.experiment(data), loaded, self.progress).run()

    def leaderboard(self, data: Data = None) -> list[Run]:
        """The runs that have a score, best first. Failed runs are never among them."""
        experiment = self.experiment(data)
        usable = [run for run in experiment.runs() if run.is_usable]
        return blending.best_first(experiment.data, usable)

    def blends(self, data: Data = None) -> list[SavedBlend]:
        """The saved blends, newest first."""
        return self.experiment(data).blends()[::-1]

    def find(self, name: str, data: Data = None) -> Run | SavedBlend:
        """A run or a blend, by `name`, `name@version`, run id or `champion`."""
        return self.experiment(data).find(name)

    def try_blend(
        self,
        data: Data = None,
        *,
        method: str = "cv",
        top: int | None = None,
        members: Sequence[str] | None = None,
    ) -> Blend:
        """Choose, weight and score members, and save nothing.

        Without `members`, it takes the best `top` complete runs, three by default.
        """
        experiment = self.experiment(data)
        selection = Selection(method, BEST_FEW if top is None and members is None else top)
        runs = blending.candidates(experiment, members)
        return blending.build(experiment.data, runs, selection, by_hand=members is not None)

    def blend(
        self, data: Data = None, *, name: str = "blend", champion: bool = False, **choice: Any
    ) -> SavedBlend:
        """Register what `try_blend(data, **choice)` gives, as the newest version of `name`."""
        experiment = self.experiment(data)
        return blending.save(experiment, self.try_blend(experiment.data, **choice), name, champion)

    def champion(self, data: Data = None) -> SavedBlend | None:
        """The blend to ship."""
        experiment = self.experiment(data)
        run_id = experiment.registry.champion()
        return next((blend for blend in experiment.blends() if blend.run_id == run_id), None)

    def scaling(
        self,
        data: Data = None,
        *,
        top: int | None = None,
        members: Sequence[str] | None = None,
        subsets: int = SUBSETS,
    ) -> Scaling:
        """Score and agreement against ensemble size. By default, over all the complete runs."""
        experiment = self.experiment(data)
        if min(subsets, 1 if top is None else top) < 1:
            raise SensembleError("--top and --subsets need at least 1.")
        runs = blending.best_first(experiment.data, blending.candidates(experiment, members))
        return scaling(Pool(experiment.data, runs[:top]), subsets)

    def predict(
        self,
        name: str,
        input: str | Path | Source | None = None,
        data: Data = None,
        *,
        id: str | None = None,
        label: str | None = None,
    ) -> predicting.Predicted:
        """Run a run's or a blend's models on `input`, or else read its stored test predictions."""
        experiment = self.experiment(data)
        record = experiment.find(name)
        source = None if input is None else _read_held_out(input, id, label)
        return predicting.predict(experiment, record, source, self.progress)


def _read_held_out(path: str | Path | Source, id: str | None, label: str | None = None) -> Source:
    """Of a layout that holds both, the test clips are meant."""
    source = path if isinstance(path, Source) else readers.read(path, id=id, label=label)
    return source.test or source
