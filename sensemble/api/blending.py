"""From the registry to a saved blend."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from sensemble.api.picking import Pick, require_usable
from sensemble.core.errors import SensembleError, listing
from sensemble.core.outputs import LABEL, Output
from sensemble.core.predictions import Predictions, same_names
from sensemble.core.progress import Progress
from sensemble.core.settings import read_yaml, to_yaml
from sensemble.ensemble.blend import Blend
from sensemble.ensemble.costs import Cost
from sensemble.ensemble.evaluation import Evaluation, among, evaluate, within
from sensemble.ensemble.pool import Pool
from sensemble.ensemble.selection import Selection
from sensemble.ensemble.tree import Context, Member, Node, TreeFile
from sensemble.platform import plots
from sensemble.platform.experiment import Experiment
from sensemble.platform.provenance import provenance_tags
from sensemble.platform.records import Run, SavedBlend, Split
from sensemble.platform.registered import spec_of, write_model
from sensemble.platform.store import weights_lock
from sensemble.platform.tags import BLEND_FILE, CROSS_FITTED, Kind

Tree = str | Path | Mapping[str, Any]

_MOST_TUNED = 10


@dataclass(frozen=True)
class Draft:
    """A scored blend that is not saved yet."""

    blend: Blend
    evaluation: Evaluation


def draft(
    experiment: Experiment, method: str | None, tree: Tree | None, pick: Pick, progress: Progress
) -> Draft:
    if tree is not None:
        if pick != Pick():
            raise SensembleError("A tree names its own members, so it takes no other limits.")
        root, selection = _read_tree(tree), Selection(method or "cv")
        return from_tree(experiment, root, selection, progress, "a tree written by hand")
    if method == "optuna" and not pick.limits_the_count:
        pick = replace(pick, top=_MOST_TUNED)  # a hundred trials cannot tune more weights
    selection = pick.selection(method or ("cv" if pick.limits_the_count else "auto"))
    by_hand = None if pick.members is None else "members picked by hand"
    return from_runs(
        experiment, pick.candidates(experiment, progress), selection, progress, by_hand
    )


def from_runs(
    experiment: Experiment,
    runs: Sequence[Run],
    selection: Selection,
    progress: Progress,
    by_hand: str | None = None,
) -> Draft:
    pool = Pool(experiment.data, runs)
    choice = among(pool, [run.tree for run in runs], selection)
    position = {run.run_id: number for number, run in enumerate(runs)}

    def oof(member: Member) -> Predictions:
        return pool.predictions(position[str(member.run_id)])

    evaluation = evaluate(choice, Context(experiment.data, None, oof), progress)
    method = selection.settled(pool, range(len(experiment.data.folds))).method
    return _described(experiment, evaluation, method, by_hand, selection.method == "auto")


def _read_tree(tree: Tree) -> Node:
    settings = read_yaml(Path(tree)) if isinstance(tree, str | Path) else dict(tree)
    if isinstance(settings, dict) and "tree" in settings:  # a saved blend.yaml
        settings = settings["tree"]
    return TreeFile.parse({"tree": settings}, "The blend tree").tree


def from_tree(
    experiment: Experiment,
    tree: Node,
    selection: Selection,
    progress: Progress,
    by_hand: str | None = None,
) -> Draft:
    def pin(node: Node, head: str) -> Node:
        if not isinstance(node, Member):
            return node
        if node.head not in (head, LABEL):
            raise SensembleError(
                f"In this place of the tree, '{node.run}' must predict the {head}."
            )
        experiment.data.for_head(head)
        name = node.run if node.version is None else f"{node.run}@{node.version}"
        pinned = require_usable(experiment.find(name, Output(node.view, head))).tree
        if lacking := set(node.folds) - set(pinned.folds):
            raise SensembleError(f"'{name}' has no fold {listing(sorted(lacking))}.")
        return pinned.model_copy(
            update={"weight": node.weight, "folds": node.folds or pinned.folds}
        )

    context = stored(experiment, "oof")
    evaluation = evaluate(within(tree.transformed(pin), context, selection), context, progress)
    return _described(experiment, evaluation, selection.method, by_hand)


def stored(experiment: Experiment, split: Split) -> Context:
    """Runs a tree on its members' stored predictions."""

    @cache
    def load(member: Member) -> Predictions:
        return data.with_shared_ids(experiment.member(member).predictions(split, member.folds))

    data = experiment.data
    clips = data.clips if split == "oof" else data.test
    return Context(data, clips, load)


def save(
    experiment: Experiment,
    draft: Draft,
    name: str,
    champion: bool = False,
    tags: Mapping[str, str] | None = None,
) -> SavedBlend:
    """Register the blend. A dataset's first blend is its champion until another is made so."""
    with experiment.store.locks.holding(weights_lock(experiment.id)):
        run_id = _store(experiment, draft, name, tags or {})
    blends = {saved.run_id: saved for saved in experiment.blends()}
    if champion or experiment.champion() is None:
        experiment.registry.crown(name, blends[run_id].version)
    return blends[run_id]


def _store(experiment: Experiment, draft: Draft, name: str, tags: Mapping[str, str]) -> str:
    runs = [
        experiment.run(str(its.run_id)).for_output(its.output)
        for its, _ in draft.blend.tree.shares()
    ]
    without_models = {"cannot_predict_new_data": _names(run for run in runs if not run.has_models)}
    blend, scores = draft.blend.model_copy(update=without_models), draft.blend.scores
    test = None if blend.without_test_predictions else _test_predictions(experiment, blend.tree)
    members = "\n".join(f"    {share:.3f}  {member}" for member, share in blend.members.items())
    run_id = experiment.create_run(
        name, Kind.BLEND, {**provenance_tags(), "mlflow.note.content": members, **tags}
    )
    with experiment.artifacts(run_id) as folder:
        (folder / BLEND_FILE).write_text(to_yaml(blend.settings()), encoding="utf-8")
        write_model(folder, spec_of(experiment, blend.tree))
        draft.evaluation.oof.save(folder / "oof")
        draft.evaluation.cross_fitted.save(folder / CROSS_FITTED)
        plots.write_mistakes(folder / "plots", experiment.data, draft.evaluation.cross_fitted)
        plots.write_bars(folder / "plots" / "members.svg", "Each member's weight", blend.members)
        if test is not None:
            test.save(folder / "test")
    metrics = {"oof": scores.oof, "estimate": scores.estimate}
    metrics |= dict(zip(("estimate_low", "estimate_high"), scores.interval or (), strict=False))
    experiment.log(
        run_id, metrics=metrics, params={"method": blend.method, "members": len(blend.members)}
    )
    experiment.client.set_terminated(run_id)
    experiment.registry.register(experiment.entry(run_id), description=members)
    return run_id


def _described(
    experiment: Experiment,
    evaluation: Evaluation,
    method: str,
    by_hand: str | None,
    automatic: bool = False,
) -> Draft:
    runs = [experiment.member(member) for member, _ in evaluation.tree.shares()]
    unverified = _names(run for run in runs if not run.verified)
    caveats = [
        by_hand,
        any(run.trials for run in runs) and "a search that adapted to these folds",
        any(run.stopped_on_validation for run in runs) and "stopping on the validation fold",
        unverified and f"folds that nothing confirms ({listing(unverified)})",
    ]
    cost = _cost_of(experiment, evaluation.tree)
    blend = Blend(
        method=method,
        automatic=automatic,
        scores=evaluation.scores.model_copy(update={"uncorrected": tuple(filter(None, caveats))}),
        tree=evaluation.tree,
        latency_ms=cost.ms if math.isfinite(cost.ms) else None,
        megabytes=cost.mb if math.isfinite(cost.mb) else None,
        cannot_predict_new_data=_names(run for run in runs if not run.has_models),
        without_test_predictions=_names(run for run in runs if run.test_source is None),
    )
    return Draft(blend, evaluation)


def _cost_of(experiment: Experiment, tree: Node) -> Cost:
    """A run counts once, however many of its heads and views serve, and only by the folds used."""
    runs, folds = {}, defaultdict[object, set[int]](set)
    for member, _ in tree.shares():
        runs[member.run_id] = experiment.member(member)
        folds[member.run_id].update(member.folds)
    return Cost.total(
        run.cost if run.cv_twin else run.cost.times(len(folds[key]) / len(run.fold_scores))
        for key, run in runs.items()
    )


def _names(runs: Iterable[Run]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(run.output.qualify(run.name) for run in runs))


def _test_predictions(experiment: Experiment, tree: Node) -> Predictions:
    """Without test samples in the dataset, nothing has yet checked that members' ids agree."""
    context = stored(experiment, "test")
    ids = {member: member.evaluate(context).ids for member, _ in tree.shares()}
    first = next(iter(ids.values()))
    if not all(same_names(member_ids, first) for member_ids in ids.values()):
        everyones = set().union(*(member_ids.tolist() for member_ids in ids.values()))
        for member, member_ids in ids.items():
            if lacking := everyones.difference(member_ids.tolist()):
                raise SensembleError(
                    "The members' test predictions are for different ids: "
                    f"'{member.output.qualify(member.run)}' lacks {listing(sorted(lacking))}. "
                    "Import it again with the same test rows."
                )
    return tree.evaluate(context)
