"""How datasets, runs, studies and blends read in the terminal."""

from collections.abc import Sequence
from statistics import fmean
from typing import TYPE_CHECKING

from sensemble.cli.console import print_table, say
from sensemble.core.errors import counted, listing

if TYPE_CHECKING:
    from sensemble.api.predicting import Predicted
    from sensemble.core.dataset import Dataset
    from sensemble.ensemble.scaling import Scaling, Spread
    from sensemble.platform.records import Run, SavedBlend
    from sensemble.search.results import StudyResult


def dataset(data: "Dataset") -> None:
    facts = data.summary()
    shortest, longest = facts["frames"].values()
    folds = f"{facts['folds']} of {listing(facts['fold_sizes'], most=10)} clips"
    if data.folds_keep_groups_apart:
        folds += f", grouped by '{data.group_column}' ({counted(facts['groups'], 'group')})"
    elif data.groups is None:
        folds += ", not grouped: the data names no subjects"
    else:
        folds += f", which share values of '{data.group_column}'"
    lines = {
        "clips": f"{len(data):,} to train on, {facts['test_samples']:,} to test",
        "frames": shortest if shortest == longest else f"{shortest} to {longest}",
        "sensors": ", ".join(map(str, data.clips.sensors)),
        "classes": f"{len(data.classes)}: {listing(data.classes, most=8)}",
        "folds": folds,
        "scores": f"{data.metric.name}, on {data.population}",
    }
    say(data.title, "bold")
    for title, text in lines.items():
        say(f"  {title:<8} {text}")


def runs(data: "Dataset", ranked: Sequence["Run"]) -> None:
    say(f"{data.title}: {data.metric.name} on {data.population}", "bold")
    print_table(
        ["run", "cv", "spread", "folds", "status", "model", "time"],
        (
            [
                run.name,
                f"{run.cv:.4f}{'*' if run.stopped_on_validation else ''}",
                f"± {run.cv_std:.4f}" if len(run.fold_scores) > 1 else "",
                f"{len(run.fold_scores)}/{len(data.folds)}",
                run.status,
                run.family,
                _duration(run.seconds),
            ]
            for run in ranked
        ),
    )
    if any(run.stopped_on_validation for run in ranked):
        say("* stopped on the validation fold, which flatters the score", "dim")
    if len(ranked) > 1 and any(run.status != "complete" for run in ranked):
        say("A run that lacks folds is ranked on the folds that it has.", "dim")


def blends(saved: Sequence["SavedBlend"], champion: "SavedBlend | None") -> None:
    rows = []
    for record in saved:
        blend = record.blend
        mark = "champion" if champion and record.run_id == champion.run_id else ""
        estimate, interval = f"{blend.scores.estimate:.4f}", blend.scores.interval_text
        rows.append([record.name, estimate, interval, len(blend.members), blend.method, mark])
    print_table(["blend", "estimate", "95% interval", "members", "method", ""], rows)


def blend(data: "Dataset", record: "SavedBlend") -> None:
    found = record.blend
    scores = found.scores
    say(f"Blend '{record.name}', version {record.version}, on {data.title}", "bold")
    print_table(
        ["member", "weight"], ([name, f"{share:.3f}"] for name, share in found.members.items())
    )
    say(f"Estimated {scores.metric} on {scores.population}: {scores.estimate:.4f}", "bold")
    say(f"  95% interval: {scores.interval_text}")
    say(f"  On the rows that chose it (OOF): {scores.oof:.4f}")
    if scores.rows < len(data):
        say(f"  Its members predict only {scores.rows:,} of the {len(data):,} rows.")
    if scores.uncorrected:
        say(f"  Not corrected for: {'; '.join(scores.uncorrected)}.")


def study(result: "StudyResult") -> None:
    states = [trial.state for trial in result.trials]
    say(f"Study '{result.name}'", "bold")
    keys = list(result.trials[0].params)
    print_table(
        ["trial", "state", "folds", "mean", *(key.partition(".")[2] or key for key in keys)],
        (
            [
                trial.number,
                trial.state.lower(),
                len(trial.folds),
                f"{fmean(trial.folds):.4f}" if trial.folds else "",
                *(_setting(trial.params[key]) for key in keys),
            ]
            for trial in result.trials
        ),
    )
    say(
        f"{states.count('COMPLETE')} complete, {states.count('PRUNED')} pruned, "
        f"{states.count('FAIL')} failed. Pruning saved {counted(result.fits_saved, 'fit')}."
    )
    if result.best is not None:
        say(f"Best: {result.best.name}, CV {result.best.cv:.4f}")
    pruned = [trial.run for trial in result.trials if trial.run and trial.run.status == "pruned"]
    if pruned:
        say(f"To complete a pruned trial: sensemble train {pruned[0].name}", "dim")


def scaling(data: "Dataset", curve: "Scaling") -> None:
    say(
        f"{data.title}: {curve.subsets} random subsets of {counted(len(curve.members), 'run')}",
        "bold",
    )
    print_table(
        ["size", curve.metric, "5% to 95%", "agreement", "5% to 95%"],
        ([point.size, *_spread(point.score), *_spread(point.agreement)] for point in curve.points),
    )


def predicted(result: "Predicted", path: object) -> None:
    say(f"Wrote {counted(len(result.predictions), 'prediction')} to {path}")
    if result.score is not None:
        labels = "simulated labels" if result.simulated else "labels"
        say(f"{result.metric} against the input's {labels}: {result.score:.4f}", "bold")


def _spread(spread: "Spread") -> tuple[str, str]:
    return f"{spread.mean:.4f}", f"{spread.low:.4f} to {spread.high:.4f}"


def _setting(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def _duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"
