"""Blending picks runs, weights them and scores the result, ready to be saved."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sensemble.core.errors import SensembleError, listing
from sensemble.core.progress import Progress
from sensemble.core.settings import read_yaml
from sensemble.data.folds.scarcity import folds_train_on_very_few
from sensemble.ensemble.blend import Blend
from sensemble.ensemble.costs import Cost
from sensemble.ensemble.evaluation import (
    Evaluation,
    calibrated,
    choice_from_pool,
    choice_of_open_weights,
    evaluate,
)
from sensemble.ensemble.pool import Pool
from sensemble.ensemble.selection import Selection
from sensemble.ensemble.tree import Context, Member, Node, TreeFile
from sensemble.platform.tracking.blend_logger import (
    BlendDraft,
    member_names,
    stored_context,
)
from sensemble.platform.tracking.experiment import Experiment
from sensemble.platform.tracking.records import Run
from sensemble.scoring.outputs import LABEL, Output
from sensemble.scoring.predictions import Predictions
from sensemble.workflows.picking import Pick, require_usable

Tree = str | Path | Mapping[str, Any]

_MOST_TUNED = 10


def draft_blend(
    experiment: Experiment,
    method: str | None,
    tree: Tree | None,
    pick: Pick,
    progress: Progress,
    calibrate: bool = True,
) -> BlendDraft:
    """Build and score a blend from a tree, or else from the runs that pass the filters."""
    if tree is not None:
        if pick != Pick():
            raise SensembleError("A tree names its own members, so it takes no other limits.")
        root, selection = _read_tree(tree), Selection(method or "cv")
        return draft_from_tree(
            experiment, root, selection, progress, "a tree written by hand", calibrate
        )
    if method == "optuna" and not pick.limits_the_count:
        pick = replace(pick, top=_MOST_TUNED)  # a hundred trials cannot tune more weights
    selection = pick.selection(method or ("cv" if pick.limits_the_count else "auto"))
    by_hand = None if pick.members is None else "members picked by hand"
    return draft_from_runs(
        experiment, pick.candidates(experiment, progress), selection, progress, by_hand, calibrate
    )


def draft_from_runs(
    experiment: Experiment,
    runs: Sequence[Run],
    selection: Selection,
    progress: Progress,
    by_hand: str | None = None,
    calibrate: bool = True,
) -> BlendDraft:
    """Choose and weight members among these runs. `by_hand` names a choice that a user made."""
    pool = Pool(experiment.data, runs)
    choice = choice_from_pool(pool, [run.tree for run in runs], selection)
    position = {run.run_id: number for number, run in enumerate(runs)}

    def oof(member: Member) -> Predictions:
        return pool.predictions(position[str(member.run_id)])

    context = Context(experiment.data, None, oof)
    evaluation = evaluate(calibrated(choice, context) if calibrate else choice, context, progress)
    method = selection.settled(pool, range(len(experiment.data.folds))).method
    return _described(experiment, evaluation, method, by_hand, selection.method == "auto")


def _read_tree(tree: Tree) -> Node:
    settings = read_yaml(Path(tree)) if isinstance(tree, str | Path) else dict(tree)
    if isinstance(settings, dict) and "tree" in settings:  # a saved blend.yaml
        settings = settings["tree"]
    return TreeFile.parse({"tree": settings}, "The blend tree").tree


def draft_from_tree(
    experiment: Experiment,
    tree: Node,
    selection: Selection,
    progress: Progress,
    by_hand: str | None = None,
    calibrate: bool = True,
) -> BlendDraft:
    """Pin a tree's members to their versions and folds, fill in missing weights and score it.

    The root's temperature, as in a saved blend, is dropped: it may have seen every fold.
    """

    def pin(node: Node, head: str) -> Node:
        if not isinstance(node, Member):
            return node
        if node.head not in (head, LABEL):
            raise SensembleError(
                f"In this place of the tree, '{node.run}' must predict the {head}."
            )
        experiment.data.for_head(head)
        name = node.run if node.version is None else f"{node.run}@{node.version}"
        if node.run_id and not experiment.named(name) and experiment.named(node.run_id):
            name = node.run_id  # it was renamed after this tree was saved
        pinned = require_usable(experiment.find(name, Output(node.view, head))).tree
        if lacking := set(node.folds) - set(pinned.folds):
            raise SensembleError(f"'{name}' has no fold {listing(sorted(lacking))}.")
        written = {"weight": node.weight, "temperature": node.temperature}
        return pinned.model_copy(update=written | {"folds": node.folds or pinned.folds})

    context = stored_context(experiment, "oof")
    choice = choice_of_open_weights(tree.at_temperature(1.0).transformed(pin), context, selection)
    evaluation = evaluate(calibrated(choice, context) if calibrate else choice, context, progress)
    return _described(experiment, evaluation, selection.method, by_hand)


def _described(
    experiment: Experiment,
    evaluation: Evaluation,
    method: str,
    by_hand: str | None,
    automatic: bool = False,
) -> BlendDraft:
    runs = [experiment.member(member) for member, _ in evaluation.tree.shares()]
    unverified = member_names(run for run in runs if not run.verified)
    caveats = [
        by_hand,
        any(run.trials for run in runs) and "a search that adapted to these folds",
        any(run.stopped_on_validation for run in runs) and "stopping on the validation fold",
        unverified and f"folds that nothing confirms ({listing(unverified)})",
    ]
    has_refits = any(run.cv_run_id for run in runs)
    remarks = {
        "uncorrected": tuple(filter(None, caveats)),
        "may_be_pessimistic": has_refits and folds_train_on_very_few(experiment.data),
    }
    cost = _cost_of(experiment, evaluation.tree)
    blend = Blend(
        method=method,
        automatic=automatic,
        scores=evaluation.scores.model_copy(update=remarks),
        tree=evaluation.tree,
        latency_ms=cost.ms if math.isfinite(cost.ms) else None,
        megabytes=cost.mb if math.isfinite(cost.mb) else None,
        cannot_predict_new_data=member_names(run for run in runs if not run.has_models),
        without_test_predictions=member_names(run for run in runs if run.test_source is None),
    )
    return BlendDraft(blend, evaluation)


def _cost_of(experiment: Experiment, tree: Node) -> Cost:
    """Add up the cost of the folds in use. A run counts once for all its heads and views."""
    runs, folds = {}, defaultdict[object, set[int]](set)
    for member, _ in tree.shares():
        runs[member.run_id] = experiment.member(member)
        folds[member.run_id].update(member.folds)
    return Cost.total(
        run.cost if run.cv_run_id else run.cost.times(len(folds[key]) / len(run.fold_scores))
        for key, run in runs.items()
    )
