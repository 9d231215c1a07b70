"""`Run` and `SavedBlend`, as they are read back from MLflow."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np

from sensemble.analysis.separation import FoldEmbeddings
from sensemble.core.errors import SensembleError, counted, duration, listing, option, unknown
from sensemble.core.notebook import MOST_ROWS, html_card, html_table
from sensemble.core.plugins import Plugin
from sensemble.core.settings import Settings, read_yaml
from sensemble.data.folds.fold import Fold
from sensemble.ensemble.blend import Blend
from sensemble.ensemble.costs import UNKNOWN_COST, Cost
from sensemble.ensemble.tree import Member, Node
from sensemble.platform.storage import trust
from sensemble.platform.storage.entries import Entry
from sensemble.platform.storage.store import Store
from sensemble.platform.storage.tags import (
    BLEND_FILE,
    CROSS_FITTED,
    EMBEDDINGS_FILE,
    OUR_FILES,
    RECIPE_FILE,
    Tag,
    keyed,
    split_folder,
    weights_file,
)
from sensemble.platform.tracking import annotations, attachments, curves
from sensemble.scoring.outputs import MAIN, Output
from sensemble.scoring.predictions import Predictions, average

if TYPE_CHECKING:
    import pandas as pd

Status = Literal["running", "interrupted", "partial", "pruned", "complete", "failed"]
Split = Literal["oof", "test"]


@dataclass(frozen=True, eq=False)
class Record:
    """This base class holds what runs and saved blends share: a name, a version and files."""

    name: str
    """The name to look it up by. It ends in `@VERSION` once a newer version exists."""
    version: int | None
    """Its version in the model registry, or None if it is not registered yet."""
    entry: Entry = field(repr=False)
    store: Store = field(repr=False)
    registered_name: str = field(repr=False)
    """The name that it was registered under, which a rename in MLflow does not change."""

    @property
    def run_id(self) -> str:
        """The id of its run in MLflow."""
        return self.entry.run_id

    @property
    def origin(self) -> str:
        """Its run id in the workspace that made it, which all its copies share."""
        return self.tags.get(Tag.ORIGIN, self.run_id)

    @property
    def names(self) -> set[str]:
        """The registered name, and the new one if it was renamed in MLflow."""
        return {self.registered_name, self.name.partition("@")[0]}

    @property
    def is_renamed(self) -> bool:
        """Whether it was renamed in MLflow."""
        return len(self.names) > 1

    @property
    def tags(self) -> dict[str, str]:
        """All the tags of its run in MLflow, including those that Sensemble keeps there."""
        return self.entry.tags

    @property
    def user_tags(self) -> dict[str, str]:
        """The tags that you, or another MLflow logger, gave it."""
        return annotations.user_tags(self.tags)

    @property
    def note(self) -> str | None:
        """The note that you gave it, or None."""
        return annotations.note_of(self.tags)

    def path(self, part: str = "") -> Path:
        """Get a local path to its artifacts, downloading them if they are on a server.

        Args:
            part: A file or folder among the artifacts, such as `oof`. By default, all of them.

        Returns:
            The path.
        """
        return self.store.artifacts.path(self.entry, part)


@dataclass(frozen=True, eq=False)
class Run(Record):
    """A run is one cross-validated model configuration, with its scores and predictions.

    It is a snapshot: call `Workspace.find` again to see folds that finished later. Scores and
    predictions are those of one view and head, its `output`.

    Example:
        run = ws.find("conv1d")
        print(run.status, run.cv, run.fold_scores)
        run.predictions("oof").to_frame()
    """

    output: Output = MAIN
    """The view and head that its scores and predictions belong to."""

    @property
    def outputs(self) -> dict[Output, dict[int, str]]:
        """For each view and head, the MLflow run id of every finished fold."""
        return self.entry.fold_runs

    @property
    def totals(self) -> dict[str, float]:
        """The costs summed over the folds, by metric name."""
        return self.entry.totals

    def for_output(self, output: Output) -> "Run":
        """Return the same run with the scores and predictions of another view or head."""
        return replace(self, output=output)

    @property
    def status(self) -> str:
        """The state: `complete`, `partial`, `pruned`, `running`, `interrupted` or `failed`."""
        if self._output_tag(Tag.COMPLETE):
            return "complete"
        return "partial" if self.tags[Tag.STATUS] == "complete" else self.tags[Tag.STATUS]

    @cached_property
    def fold_scores(self) -> dict[int, float]:
        """The score of each finished fold, by the fold's index."""
        folds = sorted(self.outputs.get(self.output, ()))
        return {  # earlier releases stored only the metric
            fold: float(
                self._output_tag(f"{Tag.FOLD_SCORE}{fold}")
                or self.entry.metrics[keyed(f"fold_{fold}", self.output)]
            )
            for fold in folds
        }

    @property
    def is_usable(self) -> bool:
        """Whether it has finished a fold and has not failed."""
        return self.status != "failed" and bool(self.fold_scores)

    @property
    def cv(self) -> float:
        """The mean of the fold scores."""
        return fmean(self.fold_scores.values())

    @property
    def cv_std(self) -> float:
        """The standard deviation of the fold scores."""
        mean = self.cv
        return fmean((score - mean) ** 2 for score in self.fold_scores.values()) ** 0.5

    @property
    def oof(self) -> float:
        """The score of all out-of-fold (OOF) rows pooled."""
        if (score := self._output_tag(Tag.OOF)) is not None:
            return float(score)
        name = keyed("oof", self.output)  # as earlier releases stored it
        return self.totals[name] if name in self.totals else self.entry.metrics[name]

    @property
    def family(self) -> str:
        """The kind of model, which a blend's `per_family` groups by."""
        return self.tags[Tag.FAMILY]

    @property
    def params(self) -> dict[str, str]:
        """The recipe's values by dotted key, or the params that you logged, as text."""
        return self.entry.params

    @cached_property
    def metrics(self) -> dict[str, float]:
        """The last value of each logged metric. For the folds' curves, it is the folds' mean."""
        return curves.last_values(self.entry)

    @property
    def seconds(self) -> float:
        """The training time summed over the folds, or 0 if it is unknown."""
        return self.totals.get("train_seconds", 0.0)

    @property
    def latency_ms(self) -> float | None:
        """The milliseconds that all its models take for one clip, or None if not measured."""
        return self.totals.get("latency_ms")

    @property
    def megabytes(self) -> float | None:
        """The size of all its weights, or None if it stored none."""
        return self.totals.get("model_mb")

    @property
    def cost(self) -> Cost:
        """Its latency and size, each infinite where it is unknown."""
        return Cost(self.latency_ms or UNKNOWN_COST.ms, self.megabytes or UNKNOWN_COST.mb)

    @property
    def error(self) -> str | None:
        """The error message of a failed run, or else None."""
        return self.tags.get(Tag.ERROR)

    @property
    def traceback(self) -> str | None:
        """The traceback of a failed run, or else None."""
        return self.tags.get(Tag.TRACEBACK)

    @property
    def stopped_on_validation(self) -> bool:
        """Whether it stopped early on the validation fold, which makes its score optimistic."""
        return Tag.STOPPED_ON_VALIDATION in self.tags

    @property
    def cv_run_id(self) -> str | None:
        """For a refit, the id of the CV run whose score and OOF predictions it shows."""
        return self.tags.get(Tag.CV_RUN)

    @property
    def oof_source(self) -> str:
        """The id of the run that made its OOF predictions: for a refit, that of its CV run."""
        return self.cv_run_id or self.run_id

    @property
    def verified(self) -> bool:
        """False if its predictions were imported without saying which folds made them."""
        return not self._output_tag(Tag.UNVERIFIED)

    @property
    def may_be_optimistic(self) -> bool:
        """Whether its score may be optimistic, because its OOF rows may have affected training."""
        return self.stopped_on_validation or not self.verified

    @property
    def has_recipe(self) -> bool:
        """Whether Sensemble trained it, so that it has a recipe."""
        return Tag.KEY in self.tags

    @property
    def has_models(self) -> bool:
        """Whether it can predict new clips. Imported runs, and those that `gc` freed, cannot."""
        return self.has_recipe and Tag.FREED not in self.tags

    @property
    def ranked(self) -> "Run":
        """The same run for the head that it was trained for, whose folds hold the weights."""
        return self.for_output(Output(head=self.params["target"]))

    @property
    def test_source(self) -> str | None:
        """How test predictions were stored: by `folds`, as a `whole`, or None if not at all."""
        return self._output_tag(Tag.TEST)

    @property
    def trials(self) -> list[dict[str, Any]]:
        """The `study` and `number` of each trial that asked for this configuration."""
        return [{"study": study, "number": number} for study, number in self.entry.trials]

    def recipe(self) -> Settings:
        """Read the recipe that it was trained with.

        Returns:
            The recipe as nested dictionaries, which `Workspace.train` accepts.

        Raises:
            SensembleError: If the run has no recipe, or has plug-ins that are not trusted yet.
        """
        if not self.has_recipe:
            advice = " To run all its folds, train its params in `ws.run`." if self.trials else ""
            raise SensembleError(
                f"'{self.name}' was not trained by Sensemble, so it has no recipe.{advice}"
            )
        self.require_trusted()
        return read_yaml(self.path(RECIPE_FILE))

    def plugins(self) -> list[Plugin]:
        """Read the plug-in code that was stored with its recipe, without running it."""
        return trust.plugins_in(self.path(RECIPE_FILE)) if self.has_recipe else []

    def untrusted_plugins(self) -> list[Plugin]:
        """List its plug-ins that the workspace has not trusted.

        On a shared store anyone can edit a tag, so only the workspace's list counts there.
        """
        if self.store.addresses.runs is None and Tag.UNTRUSTED not in self.tags:
            return []
        return trust.untrusted(self.store.folder, self.plugins())

    def require_trusted(self) -> None:
        """Raise an error if it has plug-ins that the workspace has not trusted."""
        if plugins := self.untrusted_plugins():
            remedy = f"add {option('trust_plugins', True)}"
            raise trust.refusal(self.name, plugins, self.path(RECIPE_FILE), remedy)

    @property
    def tree(self) -> Member:
        """The run as a leaf of a blend's tree, pinned to its version and its finished folds."""
        return Member(
            run=self.name if self.is_renamed else self.registered_name,
            view=self.output.view,
            head=self.output.head,
            version=None if self.is_renamed else self.version,
            run_id=self.run_id,
            folds=tuple(self.fold_scores),
        )

    def fold_entry(self, fold: int) -> Entry:
        """Read a fold's child run from MLflow."""
        child = self.outputs.get(self.output, {}).get(fold)
        if child is None or (entry := self.store.reader.entry(child)) is None:
            raise SensembleError(f"'{self.name}' has lost its fold {fold}. See `sensemble doctor`.")
        return entry

    def fold_path(self, fold: int, part: str = "") -> Path:
        """Get a local path to a fold's artifacts, downloading them if they are on a server.

        Args:
            fold: The fold's index.
            part: A file or folder, such as `weights.safetensors`. By default, all of them.

        Returns:
            The path.
        """
        return self.store.artifacts.path(self.fold_entry(fold), part)

    def curves(self) -> "pd.DataFrame":
        """Read the metrics that were logged by step, even while the run goes on.

        Returns:
            A row for each point, with `name`, `fold`, `step`, `value` and `time`. The fold is
            missing for a curve of the whole run.
        """
        owners = [(None, self._owner(None)), *self.started_folds.items()]
        return curves.as_frame(self.store.reader, owners)

    def artifacts(self, fold: Fold | int | None = None) -> list[str]:
        """List the files that were logged, besides the predictions and the recipe.

        Args:
            fold: The fold whose files to list. By default, those of the whole run.

        Returns:
            Their names, for `artifact`.
        """
        names = self.store.artifacts.names(self._owner(fold))
        return [name for name in names if not OUR_FILES.fullmatch(name)]

    def artifact(self, name: str, fold: Fold | int | None = None) -> Path:
        """Get a logged file or folder, downloading it if it is on a server.

        Args:
            name: The name that it was logged under.
            fold: The fold that it belongs to. By default, the whole run.

        Returns:
            A local path. Copy the file before you change it.
        """
        return self.store.artifacts.any_path(self._owner(fold), attachments.checked_name(name))

    def weights(
        self, fold: Fold | int | None = None, *, seed: int = 0, as_numpy: bool = False
    ) -> dict[str, Any]:
        """Load stored weights.

        Args:
            fold: The fold whose model to load. By default, the model of the whole run.
            seed: The model's position, if a list of them was stored.
            as_numpy: Give NumPy arrays, which need no torch.

        Returns:
            The tensors by name, on the CPU, as `load_state_dict` takes them.

        Example:
            model.load_state_dict(ws.find("mine").weights(fold=0))
        """
        owner, name = self._owner(fold), weights_file(seed)
        if name not in owner.files:
            folds = [index for index, child in self.started_folds.items() if name in child.files]
            advice = f" Give fold= one of: {listing(folds)}." if folds else ""
            raise SensembleError(f"'{owner.name}' has no stored weights.{advice}")
        return attachments.read_weights(self.store.artifacts.path(owner, name), as_numpy)

    def weight_files(self, folds: Sequence[int]) -> list[str]:
        """List the weights that predict, as `RUN_ID/NAME`: a refit's, or else these folds'."""
        owners = (
            [self.run_id]
            if self.cv_run_id
            else [self.ranked.fold_entry(fold).run_id for fold in folds]
        )
        seeds = range(int(self.params["seeds"]))
        return [f"{owner}/{weights_file(number)}" for owner in owners for number in seeds]

    def predictions(self, split: Split = "oof", folds: Sequence[int] | None = None) -> Predictions:
        """Load its stored probabilities.

        Args:
            split: `"oof"` joins the folds' out-of-fold rows. `"test"` averages their test
                probabilities, or gives those of a refit.
            folds: Use only these folds. By default, all that have finished.

        Returns:
            The probabilities, with their ids and classes.
        """
        _require_split(split)
        if split == "test" and self.test_source is None:
            raise SensembleError(
                f"'{self.output.qualify(self.name)}' has no stored test predictions."
            )
        folds = list(self.fold_scores if folds is None else folds)
        joined = self.status == "complete" and folds == list(self.fold_scores)
        if joined or (split == "test" and self.test_source == "whole"):
            return Predictions.load(self.path(split_folder(split, self.output)))
        return average([Predictions.load(self.fold_path(fold, split)) for fold in folds])

    def unbiased_predictions(self) -> Predictions:
        """Load the OOF predictions. A blend's method of this name gives cross-fitted ones."""
        return self.predictions()

    def embeddings(self) -> list[FoldEmbeddings]:
        """Load the embeddings of the out-of-fold rows. Each fold's model has a different space.

        Returns:
            A pair of ids and a rows × features array, for each fold that stored embeddings.
        """
        embeddings = []
        for fold in self.fold_scores:
            if (file := self.fold_path(fold, EMBEDDINGS_FILE)).exists():
                with np.load(file) as arrays:
                    embeddings.append((arrays["id"], arrays["embeddings"]))
        return embeddings

    def summary(self) -> dict[str, Any]:
        """Describe a run that has a score, as the commands do with `--json`.

        Returns:
            Its name, status, scores and costs, as plain values.
        """
        return {
            "name": self.name,
            "run_id": self.run_id,
            "version": self.version,
            "view": self.output.view,
            "head": self.output.head,
            "status": self.status,
            "cv": self.cv,
            "cv_std": self.cv_std,
            "oof": self.oof,
            "folds": list(self.fold_scores.values()),
            "fold_numbers": list(self.fold_scores),
            "family": self.family,
            "seconds": self.seconds,
            "latency_ms": self.latency_ms,
            "megabytes": self.megabytes,
            "stopped_on_validation": self.stopped_on_validation,
            "refit": self.cv_run_id is not None,
            "verified": self.verified,
            "trials": self.trials,
            "tags": self.user_tags,
            "note": self.note,
        }

    def to_frame(self) -> "pd.DataFrame":
        """Convert the fold scores to a DataFrame. For probabilities, see `predictions`.

        Returns:
            A row for each finished fold, indexed by `fold`, with the column `score`.
        """
        import pandas as pd

        folds = pd.Index(list(self.fold_scores), name="fold", dtype=int)
        return pd.DataFrame({"score": list(self.fold_scores.values())}, index=folds, dtype=float)

    def __repr__(self) -> str:
        folds = counted(len(self.fold_scores), "fold")
        score = f", cv {self.cv:.4f} on {folds}" if self.fold_scores else ""
        return f"<Run {self.output.qualify(self.name)}: {self.status}{score}>"

    def _repr_html_(self) -> str:
        scores = self.fold_scores
        facts = {
            "status": self.status,
            "error": self.error,
            "cv": f"{self.cv:.4f} ± {self.cv_std:.4f}" if scores else None,
            "oof": self.oof if scores else None,
            "family": self.family,
            "tags": ", ".join(map("=".join, self.user_tags.items())) or None,
            "note": self.note,
            "training time": duration(self.seconds) or None,
            "cost": str(self.cost) or None,
            "run id": self.run_id,
        }
        table = html_table(["fold", "score"], list(scores.items())[:MOST_ROWS], len(scores))
        return html_card(f"Run {self.output.qualify(self.name)}", facts, table if scores else "")

    @property
    def started_folds(self) -> dict[int, Entry]:
        """The child runs of the folds as they are now, including those that have not finished."""
        children = self.store.reader.tagged(self.entry.experiment_id, Tag.PARENT, self.run_id)
        folds = {}
        for child in children:
            index, *output = child.tags.get(Tag.PLACE, "").removeprefix(Tag.FOLD_RUN).split("/")
            if index and Output(*output) == Output(head=self.output.head):
                folds[int(index)] = child
        return dict(sorted(folds.items()))

    def _owner(self, fold: Fold | int | None) -> Entry:
        if fold is None:
            return self.store.reader.entry(self.run_id) or self.entry  # with the latest checksums
        index = fold.index if isinstance(fold, Fold) else fold
        if index not in (folds := self.started_folds):
            raise SensembleError(f"'{self.name}' has no fold {index}.")
        return folds[index]

    def _output_tag(self, tag: str) -> str | None:
        return self.tags.get(keyed(tag, self.output))


@dataclass(frozen=True, eq=False)
class SavedBlend(Record):
    """A saved blend is a registered ensemble, pinned to its members' versions and folds.

    Example:
        blend = ws.champion(data)
        print(blend.members, blend.estimate, blend.interval)
    """

    versions: Mapping[str, Mapping[str, int]] = field(repr=False)
    """The present names and versions of the dataset's runs, by their ids."""

    @cached_property
    def blend(self) -> Blend:
        """The contents of its `blend.yaml`: the method, the tree, the scores and the costs."""
        blend = Blend.parse(read_yaml(self.path(BLEND_FILE)), f"The blend '{self.name}'")
        return blend.model_copy(update={"tree": blend.tree.transformed(self._named_as_now)})

    def _named_as_now(self, node: Node, head: str) -> Node:
        """Rename a member whose run was renamed, since its old name may now be another's."""
        if not isinstance(node, Member) or not (now := self.versions.get(str(node.run_id))):
            return node
        if node.version is None or now.get(node.run) == node.version:
            return node
        name, version = list(now.items())[-1]
        return node.model_copy(update={"run": name, "version": version})

    @property
    def tree(self) -> Node:
        """The tree of means, products and routes that combines the members."""
        return self.blend.tree

    @property
    def members(self) -> dict[str, float]:
        """Each member's share of the weight, by its name."""
        return self.blend.members

    @property
    def view(self) -> str:
        """The view in which all its members predict the label, such as `imu`, or else `all`."""
        return self.blend.view

    @property
    def oof(self) -> float:
        """The score on the rows that chose the members and weights, which is optimistic."""
        return self.blend.scores.oof

    @property
    def estimate(self) -> float:
        """The score to quote: each fold is scored by a blend chosen on the other folds."""
        return self.blend.scores.estimate

    @property
    def interval(self) -> tuple[float, float] | None:
        """The 95% interval around the estimate, or None if there is only one subject."""
        return self.blend.scores.interval

    @property
    def calibration_error(self) -> float | None:
        """The mean gap between its confidence and its accuracy, or None if it was not recorded."""
        return self.blend.scores.calibration_error

    def predictions(self, split: Split = "oof") -> Predictions:
        """Load the blended probabilities.

        Args:
            split: `"oof"` for the out-of-fold rows, or `"test"`.

        Returns:
            The probabilities, with their ids and classes.
        """
        _require_split(split)
        if split == "test" and (lacking := self.blend.without_test_predictions):
            raise SensembleError(
                f"'{self.name}' has no stored test predictions, because these members have none: "
                f"{', '.join(lacking)}."
            )
        return Predictions.load(self.path(split))

    def unbiased_predictions(self) -> Predictions:
        """Load the cross-fitted probabilities that `estimate` is the score of.

        Returns:
            Each fold's rows, blended with members and weights that were chosen on the other folds.
        """
        return Predictions.load(self.path(CROSS_FITTED))

    def summary(self) -> dict[str, Any]:
        """Describe the blend, as the commands do with `--json`.

        Returns:
            Its name, members, scores and costs, as plain values.
        """
        identity = {"name": self.name, "run_id": self.run_id, "version": self.version}
        return identity | self.blend.summary() | {"tags": self.user_tags, "note": self.note}

    def to_frame(self) -> "pd.DataFrame":
        """Convert the members to a DataFrame. For probabilities, see `predictions`.

        Returns:
            A row for each member, heaviest first, indexed by `member`, with the column `weight`.
        """
        return self.blend.to_frame()

    def __repr__(self) -> str:
        try:
            name, members = Output(self.view).qualify(self.name), len(self.members)
        except (SensembleError, OSError):  # one damaged blend must not hide a list of them
            return f"<SavedBlend {self.name}: unreadable>"
        return f"<SavedBlend {name}: {counted(members, 'member')}, estimate {self.estimate:.4f}>"

    def _repr_html_(self) -> str:
        return self.blend._repr_html_(f"Blend {self.name}")


def _require_split(split: str) -> None:
    if split not in get_args(Split):
        raise SensembleError(unknown("split", str(split), get_args(Split)))
