"""How analyses read in the terminal."""

from typing import TYPE_CHECKING

from sensemble.cli.console import print_table, say
from sensemble.core.errors import counted, listing

if TYPE_CHECKING:
    from sensemble.analysis.comparison import Comparison
    from sensemble.analysis.members import MemberReport
    from sensemble.analysis.mistakes import Mistakes
    from sensemble.analysis.scaling import Scaling, Spread
    from sensemble.analysis.scouting import Scouting
    from sensemble.data.dataset import Dataset
    from sensemble.workflows.quotas import DecodingReport


def comparison(found: "Comparison") -> None:
    print_table(["", found.metric], zip(found.names, map(_number, found.scores), strict=True))
    people = "" if found.subjects is None else f" of {counted(found.subjects, 'subject')}"
    gain = _gain(found.difference.gain, found.difference.interval)
    say(f"Gain of '{found.names[0]}' on {found.rows:,} rows{people}: {gain}")
    say(found.verdict, "bold")


def scaling(data: "Dataset", curve: "Scaling") -> None:
    runs = counted(len(curve.members), "run")
    say(f"{data.title}: {curve.subsets} random subsets a size, of {runs}", "bold")
    print_table(
        ["size", curve.metric, "5% to 95%", "greedy", "agreement", "5% to 95%"],
        (
            [point.size, *_spread(point.score), _number(point.greedy), *_spread(point.agreement)]
            for point in curve.points
        ),
    )
    say(f"The fewest within noise of them all: {listing(curve.smallest, most=10)}")
    _oracle(curve.oracle)


def members(found: "MemberReport") -> None:
    say(f"OOF {found.metric} {found.score:.4f}, on {found.rows:,} rows", "bold")
    numbered = list(enumerate(found.members, start=1))
    print_table(
        ["", "member", "weight", "alone", "contribution"],
        (
            [
                at,
                its.name,
                f"{its.weight:.3f}",
                _number(its.alone),
                _number(its.contribution, "+.4f"),
            ]
            for at, its in numbered
        ),
    )
    say("\nDisagreement: the share of rows on which two members pick different classes", "bold")
    print_table(
        ["", *(str(at) for at, _ in numbered)],
        ([at, *(f"{share:.2f}" for share in its.disagreement)] for at, its in numbered),
    )
    _oracle(found.oracle)


def mistakes(found: "Mistakes", most: int) -> None:
    say(f"Accuracy {found.accuracy:.4f}, on {found.rows:,} rows. The worst come first.", "bold")
    tables = {"class": found.classes, "class group": found.class_groups, "subject": found.subjects}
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
    if found.pairs:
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
                for pair in found.pairs
            ),
        )


def scouting(found: "Scouting") -> None:
    with_cv, with_others = (
        _number(value, ".2f") or "undefined"
        for value in (found.rank_correlation, found.rank_correlation_with_other_folds)
    )
    say(f"Fold 0 as a scout, over {found.runs} complete runs", "bold")
    say(f"  Rank correlation with CV: {with_cv}; with the other folds alone: {with_others}")
    say(f"  The best run, {found.best}, came number {found.best_rank_on_fold_0} on fold 0.")
    say(f"  Taking the winner of fold 0, {found.best_on_fold_0}, costs {found.regret:.4f} of CV.")


def decoding(found: "DecodingReport") -> None:
    say(f"{found.metric} of the model alone: {found.score:.4f}", "bold")
    say(f"With the quota: {found.decoded:.4f}, a gain of {_gain(found.gain, found.interval)}")
    if found.over_orders is not None:
        say("Over random orders of arrival: {:.4f} to {:.4f}".format(*found.over_orders))
    say(
        f"Of {counted(found.buckets, 'bucket')}, {found.overflowing} overflow, and in "
        f"{found.against_the_labels} the true labels exceed the quota."
    )


def _oracle(share: float) -> None:
    say(f"Oracle: on {share:.4f} of the rows, at least one member is right.")


def _gain(gain: float, interval: tuple[float, float]) -> str:
    return f"{gain:+.4f} (95% interval {interval[0]:+.4f} to {interval[1]:+.4f})"


def _spread(spread: "Spread") -> tuple[str, str]:
    return f"{spread.mean:.4f}", f"{spread.low:.4f} to {spread.high:.4f}"


def _number(value: float | None, form: str = ".4f") -> str:
    return "" if value is None else format(value, form)
