"""This module writes a blend's MLflow run, with its predictions and plots, and registers it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache

from sensemble.core.errors import SensembleError, listing
from sensemble.core.settings import to_yaml
from sensemble.ensemble.blend import Blend
from sensemble.ensemble.evaluation import Evaluation
from sensemble.ensemble.tree import Context, Member, Node
from sensemble.platform.registered import spec_of, write_model
from sensemble.platform.storage.store import weights_lock
from sensemble.platform.storage.tags import BLEND_FILE, CROSS_FITTED, Kind, Tag
from sensemble.platform.tracking import plots
from sensemble.platform.tracking.experiment import Experiment
from sensemble.platform.tracking.provenance import provenance_tags
from sensemble.platform.tracking.records import Run, SavedBlend, Split
from sensemble.scoring.predictions import Predictions, same_names


@dataclass(frozen=True)
class BlendDraft:
    """A draft is a blend that has been scored but not saved."""

    blend: Blend
    evaluation: Evaluation


def stored_context(experiment: Experiment, split: Split) -> Context:
    """Make a context that evaluates a tree on its members' stored predictions."""

    @cache
    def load(member: Member) -> Predictions:
        return data.with_shared_ids(experiment.member(member).predictions(split, member.folds))

    data = experiment.data
    clips = data.clips if split == "oof" else data.test
    return Context(data, clips, load)


def save_blend(
    experiment: Experiment,
    draft: BlendDraft,
    name: str,
    champion: bool = False,
    tags: Mapping[str, str] | None = None,
    reason: str | None = None,
) -> SavedBlend:
    """Store and register a blend. A dataset's first blend becomes its champion."""
    with experiment.store.locks.holding(weights_lock(experiment.id)):
        run_id = _store(experiment, draft, name, tags or {})
    blends = {saved.run_id: saved for saved in experiment.blends()}
    if champion or experiment.champion() is None:
        experiment.registry.set_champion(name, blends[run_id].version, reason=reason)
    return blends[run_id]


def _store(experiment: Experiment, draft: BlendDraft, name: str, tags: Mapping[str, str]) -> str:
    runs = [
        experiment.run(str(member.run_id)).for_output(member.output)
        for member, _ in draft.blend.tree.shares()
    ]
    if removed := [run.name for run in runs if Tag.REMOVED_AS in run.tags]:
        raise SensembleError(f"These have just been removed: {listing(removed)}. Blend again.")
    without_models = {
        "cannot_predict_new_data": member_names(run for run in runs if not run.has_models)
    }
    blend, scores = draft.blend.model_copy(update=without_models), draft.blend.scores
    test = None if blend.without_test_predictions else _test_predictions(experiment, blend.tree)
    members = "\n".join(f"    {share:.3f}  {member}" for member, share in blend.members.items())
    if Tag.ORIGIN not in tags:  # a copy has the provenance of its original
        tags = {**provenance_tags(experiment.folder.root), **tags}
    run_id = experiment.create_run(name, Kind.BLEND, {Tag.NOTE: members, **tags})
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
    if scores.calibration_error is not None:
        metrics["calibration_error"] = scores.calibration_error
    experiment.log(
        run_id, metrics=metrics, params={"method": blend.method, "members": len(blend.members)}
    )
    experiment.client.set_terminated(run_id)
    experiment.registry.register(experiment.entry(run_id), description=members)
    return run_id


def member_names(runs: Iterable[Run]) -> tuple[str, ...]:
    """Return the distinct names of some runs, each qualified by its view and head."""
    return tuple(dict.fromkeys(run.output.qualify(run.name) for run in runs))


def _test_predictions(experiment: Experiment, tree: Node) -> Predictions:
    """Blend the test predictions, after checking that every member has the same ids."""
    context = stored_context(experiment, "test")
    ids = {member: member.evaluate(context).ids for member, _ in tree.shares()}
    first = next(iter(ids.values()))
    if not all(same_names(member_ids, first) for member_ids in ids.values()):
        all_ids = set().union(*(member_ids.tolist() for member_ids in ids.values()))
        for member, member_ids in ids.items():
            if lacking := all_ids.difference(member_ids.tolist()):
                raise SensembleError(
                    "The members' test predictions are for different ids: "
                    f"'{member.output.qualify(member.run)}' lacks {listing(sorted(lacking))}. "
                    "Import it again with the same test rows."
                )
    return tree.evaluate(context)
