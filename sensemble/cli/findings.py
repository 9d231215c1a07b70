"""This module prints the results of analyses."""

from typing import TYPE_CHECKING

from sensemble.cli.console import direction, print_table, say
from sensemble.core.errors import counted, listing

if TYPE_CHECKING:
    from sensemble.analysis.comparison import Comparison
    from sensemble.analysis.members import MemberReport
    from sensemble.analysis.mistakes import Mistakes
    from sensemble.analysis.scaling import Scaling, Spread
    from sensemble.analysis.scouting import Scouting
    from sensemble.analysis.suspect_labels import SuspectLabels
    from sensemble.data.dataset import Dataset
    from sensemble.workflows.quotas import DecodingReport


def comparison(result: "Comparison") -> None:
    """Print two scores, their difference and the verdict."""
    metric = result.metric + direction(result.higher_is_better)
    print_table(["", metric], zip(result.names, map(_number, result.scores), strict=True))
    people = "" if result.subjects is None else f" of {counted(result.subjects, 'subject')}"
    gain = _gain(result.difference.gain, result.difference.interval)
    if result.too_few and not result.difference.is_noise:  # one subject's interval is by row
        gain = f"{result.difference.gain:+.4f}"
    say(f"Gain of '{result.names[0]}' on {result.rows:,} rows{people}: {gain}")
    say(result.verdict, "bold")
    for note in result.notes:
        say(note, "yellow")


def suspect_labels(report: "SuspectLabels", most: int) -> None:
    """Print the clips whose labels are most likely to be wrong."""
    say(
        f"Out of fold, {listing(report.models, most=3)} would give {report.disputed:,} of "
        f"{counted(len(report), 'clip')} another label. The most suspect come first.",
        "bold",
    )
    columns = report.columns
    print_table(
        [name.replace("_", " ") for name in columns],
        (
            [_number(cell, ".3f") if isinstance(cell, float) else cell for cell in row]
            for row in zip(*(values[:most].tolist() for values in columns.values()), strict=True)
        ),
    )


def scaling(data: "Dataset", curve: "Scaling") -> None:
    """Print a scaling curve as a table."""
    runs = counted(len(curve.members), "run")
    say(f"{data.title}: {curve.subsets} random subsets a size, of {runs}", "bold")
    if curve.rows < (rows := len(data.scored_rows)):
        say(f"Some runs lack folds, so every figure is on {curve.rows:,} of the {rows:,} rows.")
    metric = curve.metric + direction(data.metric.higher_is_better)
    print_table(
        ["size", metric, "5% to 95%", "greedy", "agreement", "5% to 95%"],
        (
            [point.size, *_spread(point.score), _number(point.greedy), *_spread(point.agreement)]
            for point in curve.points
        ),
    )
    say(f"Greedy picks score best with {counted(curve.best_size, 'member')}.")
    say(f"The fewest within noise of that: {listing(curve.smallest, most=10)}")
    _oracle(curve.oracle)


def members(data: "Dataset", report: "MemberReport") -> None:
    """Print each member's contribution, and how often each pair disagrees."""
    metric = report.metric + direction(data.metric.higher_is_better)
    say(f"OOF {metric} {report.score:.4f}, on {report.rows:,} rows", "bold")
    numbered, is_uneven = list(enumerate(report.members, start=1)), report.shared_rows < report.rows
    print_table(
        ["", "member", "weight", "folds", "alone", "contribution"],
        (
            [
                number,
                member.name,
                f"{member.weight:.3f}",
                f"{member.folds}/{len(data.folds)}" if is_uneven else "",
                _number(member.alone),
                _number(member.contribution, "+.4f"),
            ]
            for number, member in numbered
        ),
    )
    if is_uneven:
        say(
            f"'alone' is on a member's own folds. 'contribution' is on all {report.rows:,} rows, "
            "and counts a row that no other member predicts as a guess."
        )
    if report.oracle is None:
        say("The members have no fold in common, so there is no disagreement or oracle to show.")
        return
    if is_uneven:
        say(f"The figures below are on the {report.shared_rows:,} rows that every member predicts.")
    say("\nDisagreement: the share of rows on which two members pick different classes", "bold")
    print_table(
        ["", *(str(number) for number, _ in numbered)],
        (
            [number, *(f"{share:.2f}" for share in member.disagreement)]
            for number, member in numbered
        ),
    )
    _oracle(report.oracle)


def mistakes(data: "Dataset", report: "Mistakes", most: int) -> None:
    """Print the worst classes, class groups, subjects and pairs, up to `most` of each."""
    from sensemble.data.folds.nouns import group_noun

    say(f"Accuracy {report.accuracy:.4f}, on {report.rows:,} rows. The worst come first.", "bold")
    tables = {
        "class": report.classes,
        "class group": report.class_groups,
        group_noun(data.group_column): report.subjects,
    }
    for title, parts in tables.items():
        if parts:
            say()
            print_table(
                [title, "rows", "accuracy", "silhouette"],
                (
                    [part.name, part.rows, _number(part.accuracy), _number(part.silhouette, ".2f")]
                    for part in parts[:most]
                ),
            )
    if report.pairs:
        say()
        print_table(
            ["A", "B", "A as B", "B as A", "rate", "template distance", "silhouette"],
            (
                [
                    *pair.classes,
                    *pair.confusions,
                    f"{pair.rate:.3f}",
                    _number(pair.template_distance, ".3f"),
                    _number(pair.silhouette, ".2f"),
                ]
                for pair in report.pairs
            ),
        )


def scouting(report: "Scouting") -> None:
    """Print how well fold 0 predicts the full ranking."""
    with_cv, with_others = (
        _number(value, ".2f") or "undefined"
        for value in (report.rank_correlation, report.rank_correlation_with_other_folds)
    )
    say(f"Fold 0 as a scout, over {report.runs} complete runs", "bold")
    say(f"  Rank correlation with CV: {with_cv}; with the other folds alone: {with_others}")
    say(f"  The best run, {report.best}, came number {report.best_rank_on_fold_0} on fold 0.")
    say(f"  Taking the winner of fold 0, {report.best_on_fold_0}, costs {report.regret:.4f} of CV.")


def decoding(report: "DecodingReport") -> None:
    """Print the scores with and without a quota."""
    say(f"{report.metric} of the model alone: {report.score:.4f}", "bold")
    say(f"With the quota: {report.decoded:.4f}, a gain of {_gain(report.gain, report.interval)}")
    if report.over_orders is not None:
        say("Over random orders of arrival: {:.4f} to {:.4f}".format(*report.over_orders))
    say(
        f"Of {counted(report.buckets, 'bucket')}, {report.overflowing} overflow, and in "
        f"{report.against_the_labels} the true labels exceed the quota."
    )


def _oracle(share: float) -> None:
    say(f"Oracle: on {share:.4f} of the rows, at least one member is right.")


def _gain(gain: float, interval: tuple[float, float]) -> str:
    return f"{gain:+.4f} (95% interval {interval[0]:+.4f} to {interval[1]:+.4f})"


def _spread(spread: "Spread") -> tuple[str, str]:
    return f"{spread.mean:.4f}", f"{spread.low:.4f} to {spread.high:.4f}"


def _number(value: float | None, form: str = ".4f") -> str:
    return "" if value is None else format(value, form)
