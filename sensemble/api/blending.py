"""From the registry to a saved blend."""

from collections.abc import Sequence

from sensemble.core.dataset import Dataset
from sensemble.core.errors import SensembleError
from sensemble.core.predictions import Predictions
from sensemble.core.settings import to_yaml
from sensemble.ensemble.evaluation import evaluate
from sensemble.ensemble.pool import Pool, score_table
from sensemble.ensemble.ranking import rank
from sensemble.ensemble.selection import Selection
from sensemble.ensemble.tree import Blend, Mean
from sensemble.platform.experiment import Experiment
from sensemble.platform.provenance import provenance_tags
from sensemble.platform.records import BLEND_FILE, Run, SavedBlend, Split, Tag


def best_first(data: Dataset, runs: Sequence[Run]) -> list[Run]:
    return [runs[index] for index in rank(score_table(runs, len(data.folds)), data.metric)]


def candidates(experiment: Experiment, names: Sequence[str] | None) -> list[Run]:
    """The named runs, or else all the complete ones, oldest first."""
    if names is None:
        complete = [run for run in experiment.runs() if run.status == "complete" and run.version]
        if not complete:
            raise SensembleError(
                f"'{experiment.data.name}' has no complete run. Train one with `sensemble train`, "
                "or name partial runs with --members."
            )
        return complete
    if not names:
        raise SensembleError("Name at least one member.")
    runs = {}
    for record in experiment.find_all(list(names)):
        if not isinstance(record, Run):
            raise SensembleError(f"'{record.name}' is a blend. Name the runs in it instead.")
        runs[record.run_id] = require_usable(record)
    return sorted(runs.values(), key=lambda run: run.mlflow.info.start_time)


def require_usable(run: Run) -> Run:
    if run.status == "failed":
        raise SensembleError(f"'{run.name}' failed, so it cannot be used: {run.tags[Tag.ERROR]}")
    if not run.fold_scores:
        raise SensembleError(f"'{run.name}' has not finished a fold yet.")
    return run


def build(data: Dataset, runs: Sequence[Run], selection: Selection, by_hand: bool = False) -> Blend:
    uncorrected = {
        "members picked by hand": by_hand,
        "a search that adapted to these folds": any(run.trials for run in runs),
        "stopping on the validation fold": any(run.stopped_on_validation for run in runs),
    }
    reasons = [reason for reason, applies in uncorrected.items() if applies]
    weights, scores = evaluate(Pool(data, runs), selection, reasons)
    members = [
        runs[index].as_member().model_copy(update={"weight": float(weights[index])})
        for index in (-weights).argsort(kind="stable")
        if weights[index]
    ]
    return Blend(method=selection.method, scores=scores, tree=Mean(mean=tuple(members)))


def save(experiment: Experiment, blend: Blend, name: str, champion: bool = False) -> SavedBlend:
    """Register the blend. A dataset's first blend is its champion until another is made so."""
    experiment.check_name(name, SavedBlend)
    data, scores = experiment.data, blend.scores

    def stored(split: Split) -> Predictions:
        return blend.tree.evaluate(
            lambda member: experiment.run(member.run_id).predictions(split, member.folds)
        )

    oof, test = stored("oof"), None if data.test is None else stored("test")
    members = "\n".join(f"    {share:.3f}  {member}" for member, share in blend.members.items())
    run_id = experiment.create_run(
        name, "blend", {**provenance_tags(), "mlflow.note.content": members}
    )
    with experiment.artifacts(run_id) as folder:
        (folder / BLEND_FILE).write_text(to_yaml(blend.model_dump(mode="json")), encoding="utf-8")
        oof.save(folder / "oof")
        if test is not None:
            test.save(folder / "test")
    metrics = {"oof": scores.oof, "estimate": scores.estimate}
    metrics |= dict(zip(("estimate_low", "estimate_high"), scores.interval or (), strict=False))
    params = {"method": blend.method, "members": len(blend.members)}
    experiment.log(run_id, metrics=metrics, params=params)
    experiment.client.set_terminated(run_id)
    experiment.registry.register(name, run_id, description=members)

    blends = {saved.run_id: saved for saved in experiment.blends()}
    if champion or experiment.registry.champion() not in blends:
        crown(experiment, blends[run_id])
    return blends[run_id]


def crown(experiment: Experiment, blend: Run | SavedBlend) -> None:
    if not isinstance(blend, SavedBlend) or blend.version is None:
        raise SensembleError(
            f"Only a blend can be champion. Blend '{blend.name}' alone to ship it."
        )
    experiment.registry.crown(blend.registered_name, blend.version)
