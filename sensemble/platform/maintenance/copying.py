"""This module copies runs and blends between experiments, with all of `log_fold`'s checks."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from sensemble.core.errors import SensembleError, listing
from sensemble.core.plugins import Plugin
from sensemble.ensemble.evaluation import Evaluation
from sensemble.ensemble.tree import Member, Node
from sensemble.platform.storage import trust
from sensemble.platform.storage.entries import Entry
from sensemble.platform.storage.tags import (
    EMBEDDINGS_FILE,
    OUR_FILES,
    RECIPE_FILE,
    VERSION,
    WEIGHTS,
    Tag,
    weights_file,
)
from sensemble.platform.tracking import annotations, curves
from sensemble.platform.tracking.attachments import copy_into
from sensemble.platform.tracking.blend_logger import BlendDraft, save_blend
from sensemble.platform.tracking.experiment import Experiment
from sensemble.platform.tracking.logger import RunLogger
from sensemble.platform.tracking.records import Record, Run, SavedBlend
from sensemble.scoring.outputs import MAIN, Output
from sensemble.scoring.predictions import Predictions

Outcome = Literal["copied", "updated", "already here"]

_PROVENANCE = (VERSION, Tag.COMMIT, Tag.COMMAND, Tag.CHANGED_FILES)
_DESCRIPTION = (
    *_PROVENANCE,
    *(Tag.KEY, Tag.FAMILY, Tag.HARDWARE, Tag.TRIAL, Tag.TRIALS),
    *(Tag.STOPPED_ON_VALIDATION, Tag.UNVERIFIED, Tag.FREED),
)


class DamagedError(SensembleError):
    """A run's files are missing or corrupt. This is raised before any of the run is copied."""


@dataclass(frozen=True)
class Pulled:
    """This records what `pull` did with one run or blend."""

    data: str
    """The name of the dataset in this workspace."""
    name: str
    """The name of the run or blend in this workspace."""
    outcome: Outcome
    """It is "copied" if new, "updated" if an earlier copy was continued, or "already here"."""
    untrusted_plugins: str | None = None
    """The run's plug-in files that this workspace has not trusted, as text, or None."""


class Copier:
    """A copier copies from a source experiment (`theirs`) to a target (`ours`)."""

    def __init__(
        self,
        theirs: Experiment,
        ours: Experiment,
        trust_plugins: bool,
        keeps_versions: bool = False,
    ) -> None:
        self._keeps_versions = keeps_versions
        self._theirs, self._ours, self._trust_plugins = theirs, ours, trust_plugins
        self._copies: dict[str, str] = {}
        champion = None if ours.champion() else theirs.champion()
        self._to_crown = champion and champion.run_id
        self.pulled: list[Pulled] = []

    def copy(self, record: Run | SavedBlend) -> str:
        """Copy a run or blend with the runs that it depends on, and return the copy's run id."""
        if record.run_id not in self._copies:
            copy_id, outcome = self._run(record) if isinstance(record, Run) else self._blend(record)
            if outcome == "copied" and record.is_renamed:  # so that it has both names here too
                self._ours.client.update_run(copy_id, name=record.name)
            run = self._ours.run(copy_id)
            untrusted = _files_of(run.untrusted_plugins())
            self.pulled.append(Pulled(self._ours.data.name, run.name, outcome, untrusted))
            self._copies[record.run_id] = copy_id
        return self._copies[record.run_id]

    def _run(self, theirs: Run) -> tuple[str, Outcome]:
        cv_run_id = theirs.cv_run_id and self.copy(self._their_run(theirs.cv_run_id))
        local = self._counterpart(theirs)
        if local is not None:
            self._trust(theirs)
        is_settled = local is not None and local.tags[Tag.STATUS] not in ("running", "interrupted")
        if local is not None and is_settled and not _lacking(local, theirs):
            return local.run_id, "already here"
        children = [
            theirs.for_output(output).fold_entry(fold) for output, fold in _lacking(None, theirs)
        ]
        self._require_intact(theirs.entry, *children)
        with (
            RunLogger(self._ours, local.run_id)
            if local
            else self._create_run(theirs, cv_run_id) as logger
        ):
            self._add_logged(logger, theirs.entry, None)
            self._add_whole_run_parts(logger, theirs)
            for output, fold in _lacking(logger.run, theirs):
                self._add_fold(logger, theirs.for_output(output), fold)
            if theirs.status == "pruned":
                logger.prune()
        return logger.run_id, "updated" if local else "copied"

    def _create_run(self, theirs: Run, cv_run_id: str | None) -> RunLogger:
        tags, files = self._carried(theirs, _DESCRIPTION), {}
        if cv_run_id:
            tags[Tag.CV_RUN] = cv_run_id
        if theirs.has_recipe:
            files[RECIPE_FILE] = theirs.path(RECIPE_FILE).read_bytes()
            self._trust(theirs)
            if untrusted := _files_of(trust.untrusted(self._ours.folder, theirs.plugins())):
                tags[Tag.UNTRUSTED] = untrusted
        return RunLogger.create(self._ours, self._name_for(theirs), theirs.params, tags, files)

    def _trust(self, theirs: Run) -> None:
        """Trust a run's plug-ins if asked to, or if this workspace made and trusts them."""
        is_from_here = self._theirs.folder.artifacts == self._ours.folder.artifacts
        if self._trust_plugins or (is_from_here and not theirs.untrusted_plugins()):
            trust.trust(self._ours.folder, theirs.plugins())

    def _their_run(self, run_id: str) -> Run:
        """Return a source run, under its registered name unless it was deleted."""
        record = self._theirs.named(run_id)
        return record if isinstance(record, Run) else self._theirs.run(run_id)

    def _add_whole_run_parts(self, logger: RunLogger, theirs: Run) -> None:
        for output in theirs.outputs:
            run = theirs.for_output(output)
            if run.test_source == "whole" and logger.run.for_output(output).test_source is None:
                test = run.predictions("test")
                where = {"view": output.view, "head": output.head}
                logger.log_test(test.probabilities, classes=test.classes, ids=test.ids, **where)
        if Tag.REFITTED in theirs.tags and Tag.REFITTED not in logger.run.tags:
            folds = [theirs.ranked.fold_entry(fold).metrics for fold in theirs.ranked.fold_scores]
            seconds = theirs.seconds - sum(metrics.get("train_seconds", 0) for metrics in folds)
            logger.log_refit(self._weights(theirs.entry), seconds, theirs.latency_ms or 0)

    def _add_fold(self, logger: RunLogger, theirs: Run, fold: int) -> None:
        child, output = theirs.fold_entry(fold), theirs.output
        oof = Predictions.load(theirs.fold_path(fold, "oof"))
        if oof.fingerprint != self._ours.data.fingerprint:
            raise SensembleError(f"Fold {fold} of their '{theirs.name}' was made on other data.")
        test = (
            Predictions.load(theirs.fold_path(fold, "test"))
            if theirs.test_source == "folds"
            else None
        )
        embeddings = None
        if EMBEDDINGS_FILE in child.files:
            with np.load(theirs.fold_path(fold, EMBEDDINGS_FILE)) as arrays:
                oof, embeddings = oof.select(arrays["id"]), arrays["embeddings"]
        self._add_logged(logger, child, fold, output)
        logger.log_fold(
            fold,
            oof.probabilities,
            classes=oof.classes,
            ids=oof.ids,
            test=None if test is None else test.probabilities,
            test_ids=None if test is None else test.ids,
            view=output.view,
            head=output.head,
            embeddings=embeddings,
            weights=self._weights(child),
            seconds=child.metrics.get("train_seconds", 0.0),
            latency_ms=child.metrics.get("latency_ms"),
        )

    def _blend(self, theirs: SavedBlend) -> tuple[str, Outcome]:
        self._require_intact(theirs.entry)

        def pinned_here(node: Node, head: str) -> Node:
            if not isinstance(node, Member):
                return node
            run_id = self.copy(self._their_run(str(node.run_id)))
            local = next(run for run in self._ours.runs(None) if run.run_id == run_id)
            return node.model_copy(
                update=local.tree.model_dump(include={"run", "version", "run_id"})
            )

        tree = theirs.tree.transformed(pinned_here)
        for local in self._ours.blends():
            if local.origin == theirs.origin:
                return local.run_id, "already here"
        blend = theirs.blend.model_copy(update={"tree": tree})
        evaluation = Evaluation(
            tree, blend.scores, theirs.predictions(), theirs.unbiased_predictions()
        )
        name, tags = self._name_for(theirs), self._carried(theirs, _PROVENANCE)
        draft, is_champion = BlendDraft(blend, evaluation), theirs.run_id == self._to_crown
        return save_blend(self._ours, draft, name, is_champion, tags).run_id, "copied"

    def _counterpart(self, theirs: Run) -> Run | None:
        """Find a local run that is a copy or the origin of this one, or has identical folds."""

        def is_same(local: Run) -> bool:
            if local.origin == theirs.origin:
                return True
            if not local.has_recipe or any(
                local.tags[tag] != theirs.tags.get(tag) for tag in (Tag.KEY, Tag.HARDWARE)
            ):
                return False
            shared = local.ranked.fold_scores.keys() & theirs.ranked.fold_scores.keys()
            return all(_checksum(local, fold) == _checksum(theirs, fold) for fold in shared)

        def can_stand_for_it(local: Run) -> bool:
            """Refuse a match that would leave a run with weights for only some of its folds."""
            return local.has_models == theirs.has_models or (
                local.has_models and not _lacking(local, theirs)
            )

        return next(
            (
                local
                for local in self._ours.runs(None)
                if is_same(local) and can_stand_for_it(local)
            ),
            None,
        )

    def _name_for(self, theirs: Record) -> str:
        """Pick the copy's name, adding "-pulled" if an unrelated local run has it."""
        earlier = {
            record.origin
            for record in _records(self._theirs)
            if record.registered_name == theirs.registered_name
            and record.entry.started <= theirs.entry.started
        }
        name, records = theirs.registered_name, _records(self._ours)
        while any(
            record.registered_name == name and record.origin not in earlier for record in records
        ):
            name += "-pulled"
        return name

    def _carried(self, theirs: Record, prefixes: tuple[str, ...]) -> dict[str, str]:
        tags = {key: value for key, value in theirs.tags.items() if key.startswith(prefixes)}
        if theirs.note:
            tags[Tag.NOTE] = theirs.note
        if self._keeps_versions and theirs.version:
            tags[Tag.LEAST_VERSION] = f"{theirs.registered_name}@{theirs.version}"
        return tags | theirs.user_tags | {Tag.ORIGIN: theirs.origin}

    def _require_intact(self, *entries: Entry) -> None:
        for entry in entries:
            for file, state in self._theirs.store.artifacts.damage(entry).items():
                raise DamagedError(f"Their '{entry.name}' cannot be pulled: {file} is {state}.")

    def _weights(self, entry: Entry) -> list[bytes]:
        names = [name for name in map(weights_file, range(len(entry.files))) if name in entry.files]
        return [self._theirs.store.artifacts.path(entry, name).read_bytes() for name in names]

    def _add_logged(
        self, logger: RunLogger, theirs: Entry, fold: int | None, output: Output = MAIN
    ) -> None:
        """Copy the curves, files and other loggers' params of a run, or of one of its folds."""
        store = self._theirs.store
        points = curves.logged_points(store.reader, theirs)
        names = [
            name
            for name in store.artifacts.names(theirs)
            if not OUR_FILES.fullmatch(name) and not self._is_copied_as_weights(theirs, name)
        ]
        tags = annotations.user_tags(theirs.tags) if fold is not None else {}
        if not (points or names or tags or (fold is not None and theirs.params)):
            return
        run_id = (
            logger.run_id
            if fold is None
            else logger.fold_run_id(self._ours.data.folds[fold], output)
        )
        self._ours.log_points(run_id, points)
        if fold is not None:
            self._ours.log(run_id, params=theirs.params, tags=tags)
        with self._ours.artifacts(run_id) as folder:
            copy_into(folder, {name: store.artifacts.any_path(theirs, name) for name in names})

    @staticmethod
    def _is_copied_as_weights(theirs: Entry, name: str) -> bool:
        return bool(WEIGHTS.fullmatch(name)) and (
            Tag.PLACE in theirs.tags or Tag.KEY in theirs.tags
        )


def _files_of(plugins: list[Plugin]) -> str | None:
    return f"({listing(plugin.file for plugin in plugins)})" if plugins else None


def _records(experiment: Experiment) -> list[Record]:
    return [*experiment.runs(None), *experiment.blends()]


def _checksum(run: Run, fold: int) -> str:
    return run.ranked.fold_entry(fold).files["oof/probabilities.npy"]


def _lacking(local: Run | None, theirs: Run) -> list[tuple[Output, int]]:
    """List the outputs and folds that the local run lacks, the output with weights last."""
    ranked, present = theirs.has_recipe and theirs.ranked.output, local.outputs if local else {}
    outputs = sorted(theirs.outputs, key=lambda output: output == ranked)
    return [
        (output, fold)
        for output in outputs
        for fold in sorted(theirs.outputs[output])
        if fold not in present.get(output, ())
    ]
