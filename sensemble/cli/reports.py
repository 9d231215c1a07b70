"""This module prints runs, studies and blends."""

import shlex
import textwrap
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from sensemble.cli.console import direction, print_table, say, stderr
from sensemble.core.errors import counted, duration, listing
from sensemble.core.notebook import cell_text
from sensemble.core.settings import to_yaml
from sensemble.scoring.outputs import ALL_SENSORS, Output

if TYPE_CHECKING:
    from sensemble.analysis.comparison import Comparison
    from sensemble.data.dataset import Dataset
    from sensemble.ensemble.blend import Blend, Scores
    from sensemble.platform.tracking.records import Run, SavedBlend
    from sensemble.search.results import StudyResult
    from sensemble.workflows.export import Exported
    from sensemble.workflows.predicted import Predicted

_TAG_WIDTH = 40


def runs(
    data: "Dataset",
    ranked: Sequence["Run"],
    best: "Run | None" = None,
    against_best: Mapping[str, "Comparison"] = {},
    replaced: Collection["Run"] = (),
) -> None:
    """Print a leaderboard, with a key to the marks beside its scores."""
    output = ranked[0].output
    scored = data.for_head(output.head)
    metric = scored.metric.name + direction(scored.metric.higher_is_better)
    say(f"{output.qualify(data.title)}: {metric} on {data.population}", "bold")
    too_few = {id: found.too_few for id, found in against_best.items() if found.too_few}
    outcomes = {id: found.outcome for id, found in against_best.items() if id not in too_few}
    name = "the best"
    if best and best.run_id != ranked[0].run_id:
        name = f"the best complete run, {best.name}"
    if best and "noise" in outcomes.values():
        outcomes[best.run_id] = "noise"
    marks = {
        "≈": (f"cannot be told from {name}", lambda run: outcomes.get(run.run_id) == "noise"),
        "~": (
            f"too few {listing(set(too_few.values()))} to tell it from {name}",
            lambda run: run.run_id in too_few,
        ),
        ">": (
            f"on the rows that both predicted, better than {name}",
            lambda run: outcomes.get(run.run_id) == "better",
        ),
        "*": (
            "stopped on the validation fold, which flatters the score",
            lambda run: run.stopped_on_validation,
        ),
        "†": (
            "refitted on all the rows; the score is that of its CV run",
            lambda run: run.cv_run_id is not None,
        ),
        "↓": ("replaced by a refit or a later version, so not blended", replaced.__contains__),
        "∅": ("its weights were freed by gc", lambda run: run.has_recipe and not run.has_models),
        "?": (
            "unverified: no fold column confirms that it was made on these folds",
            lambda run: not run.verified,
        ),
    }
    print_table(
        ["run", "cv", "", "spread", "folds", "status", "model", "time", "tags"],
        (
            [
                run.name,
                f"{run.cv:.4f}",
                "".join(mark for mark, (_, applies) in marks.items() if applies(run)),
                f"± {run.cv_std:.4f}" if len(run.fold_scores) > 1 else "",
                f"{len(run.fold_scores)}/{len(data.folds)}",
                run.status,
                "" if run.family == run.registered_name else run.family,
                duration(run.seconds),
                textwrap.shorten(
                    " ".join(map("=".join, run.user_tags.items())), _TAG_WIDTH, placeholder=" …"
                ),
            ]
            for run in ranked
        ),
    )
    say(
        f"Always guessing: {scored.baseline:.4f}",
        "dim",
    )
    for mark, (meaning, applies) in marks.items():
        if any(map(applies, ranked)):
            say(f"{mark} {meaning}", "dim")
    if len(ranked) > 1 and any(run.status != "complete" for run in ranked):
        say("A run that lacks folds is ranked on the folds that it has.", "dim")


def unranked(records: Sequence["Run"]) -> None:
    """Name the runs that have no score yet, by status."""
    for status in ("running", "interrupted", "failed"):
        if names := [run.name for run in records if run.status == status]:
            say(f"Without a score, and {status}: {listing(names)}", "dim")


def other_leaderboards(outputs: Sequence[Output]) -> None:
    """Point to the leaderboards of other views and heads."""
    for output in outputs:
        say(f"There are also runs for --view {output.view} --head {output.head}", "dim")


def blends(saved: Sequence["SavedBlend"], champion: "SavedBlend | None") -> None:
    """Print a table of saved blends."""
    rows = []
    for record in saved:
        blend = record.blend
        mark = "champion" if champion and record.run_id == champion.run_id else ""
        scores = (
            f"{blend.scores.estimate:.4f}",
            blend.scores.interval_text,
            blend.scores.baseline_text,
        )
        view = "" if blend.view == ALL_SENSORS else blend.view
        rows.append([record.name, view, *scores, len(blend.members), blend.method, mark])
    header = ["blend", "view", "estimate", "95% interval", "guessing", "members", "method", ""]
    print_table(header, rows)
    for record in saved:
        if uncorrected := record.blend.scores.uncorrected:
            say(f"'{record.name}' is not corrected for: {'; '.join(uncorrected)}.", "dim")


def blend(data: "Dataset", record: "SavedBlend") -> None:
    """Print a blend's members and scores."""
    from sensemble.ensemble.blend import PESSIMISTIC

    blend = record.blend
    scores = blend.scores
    method = f"auto, which took {blend.method}" if blend.automatic else blend.method
    name = Output(blend.view).qualify(f"'{record.name}'")
    say(f"Blend {name}, version {record.version}, on {data.title}: {method}", "bold")
    if blend.is_flat:
        weights = ([name, f"{share:.3f}"] for name, share in blend.members.items())
        print_table(["member", "weight"], weights)
    else:
        say(to_yaml(_outline(blend.settings()["tree"])))
    metric = scores.metric + direction(data.metric.higher_is_better)
    say(f"Estimated {metric} on {scores.population}: {scores.estimate:.4f}", "bold")
    _beside_estimate(scores)
    if scores.may_be_pessimistic:
        say(f"  {PESSIMISTIC}")
    say(f"  On the rows that chose it (OOF): {scores.oof:.4f}")
    if scores.calibration_error is not None:
        at = "" if blend.temperature == 1 else f", at temperature {blend.temperature:g}"
        say(f"  Calibration error: {scores.calibration_error:.4f}{at}")
    if blend.latency_ms and blend.megabytes:
        say(f"  All its models: {blend.latency_ms:,.1f} ms a clip, {blend.megabytes:,.2f} MB")
    if scores.rows < len(data.scored_rows):
        say(f"  Its members predict only {scores.rows:,} of the {len(data.scored_rows):,} rows.")
    if scores.uncorrected:
        say(f"  Not corrected for: {'; '.join(scores.uncorrected)}.")


def limits_of(blend: "Blend", has_test: bool) -> None:
    """Warn of what a blend cannot predict, on stderr so that it shows even with --json."""
    limits = {"Without models, so they cannot predict new data": blend.cannot_predict_new_data}
    if has_test or blend.cannot_predict_new_data:
        limits["Without test predictions"] = blend.without_test_predictions
    for limit, names in limits.items():
        if names:
            stderr.print(f"{limit}: {', '.join(names)}", style="yellow", soft_wrap=True)


def study(result: "StudyResult") -> None:
    """Print a study's trials and its best run."""
    from sensemble.search.results import value_text

    states = [trial.state for trial in result.trials]
    say(f"Study '{result.name}'", "bold")
    keys = result.keys
    print_table(
        ["trial", "state", "folds", "mean", *(key.partition(".")[2] or key for key in keys)],
        (
            [
                trial.number,
                trial.status,
                len(trial.folds),
                cell_text(trial.score),
                *(value_text(trial.params.get(key, "")) for key in keys),
            ]
            for trial in result.trials
        ),
    )
    say(
        f"{states.count('COMPLETE')} complete, {states.count('PRUNED')} pruned, "
        f"{states.count('FAIL')} failed. Pruning saved {counted(result.fits_saved, 'fit')}."
    )
    if result.best and (scores := result.scores):
        say(f"Best: {result.best.name}, CV {result.best.cv:.4f}", "bold")
        say(f"  Corrected for that pick: {scores.estimate:.4f}")
        _beside_estimate(scores)
        say("  Not corrected for: a search that adapted to these folds.")
    pruned = [trial.run for trial in result.trials if trial.run and trial.run.status == "pruned"]
    if pruned and pruned[0].has_recipe:
        say(f"To complete a pruned trial: sensemble train {pruned[0].name}", "dim")


def predicted(result: "Predicted", path: object) -> None:
    """Say where predictions were written, and their score if the clips have labels."""
    say(f"Wrote {counted(len(result.predictions), 'prediction')} to {path}")
    if result.score is not None:
        labels = "simulated labels" if result.simulated else "labels"
        rows, scored = len(result.predictions), result.scored_rows
        part = f", on the {scored:,} of {rows:,} rows that have one" if scored < rows else ""
        say(f"{result.metric} against the input's {labels}{part}: {result.score:.4f}", "bold")
        say(f"  Always guessing: {result.baseline:.4f}")
        if result.trained_on:
            say(
                f"  This is no test: {result.trained_on:,} of the clips are training clips.",
                "yellow",
            )
    if result.decoded_score is not None:
        say(f"With the quota, as written: {result.decoded_score:.4f}")


def exported(result: "Exported") -> None:
    """Say where a blend was exported, and how to load it."""
    folder, lacking = result.folder, listing(result.needs_callables, most=20)
    say(f"Wrote {folder} ({result.megabytes:,.1f} MB)", "bold")
    if folder.name.isidentifier():
        say(f"  In Python, beside it:  from {folder.name} import load; load().predict_clip(clip)")
    serve = shlex.join(["mlflow", "models", "serve", "-m", str(folder), "--env-manager", "local"])
    say(f"  Over HTTP:             {serve}")
    if lacking:
        say(f"These members have no models, so `load` needs callables: {lacking}", "yellow")


def _beside_estimate(scores: "Scores") -> None:
    say(f"  95% interval: {scores.interval_text}")
    say(f"  Always guessing: {scores.baseline_text}")


def _outline(node: Any) -> Any:
    """Strip the run ids and folds from a tree, and round its weights, for printing."""
    if isinstance(node, dict):
        return {
            key: _outline(value) for key, value in node.items() if key not in ("run_id", "folds")
        }
    if isinstance(node, list):
        return [_outline(value) for value in node]
    return round(node, 3) if isinstance(node, float) else node
