"""Cross-fitting makes a choice without a fold, and then predicts that fold with the choice."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

_Choice = TypeVar("_Choice")
_Prediction = TypeVar("_Prediction")


def cross_fit(
    folds: Sequence[int],
    choose: Callable[[Sequence[int]], _Choice],
    predict: Callable[[_Choice, int], _Prediction],
) -> Iterator[tuple[int, _Prediction]]:
    """Predict each fold with a choice that was made on the other folds.

    Args:
        folds: The indices of the folds to use.
        choose: Makes a choice, such as members and weights, from the folds that it is given.
        predict: Predicts one fold, given a choice and the fold's index.

    Yields:
        Each fold's index and prediction, one at a time so that callers need not keep them all.
    """
    for held_out in folds:
        choice = choose([fold for fold in folds if fold != held_out])
        yield held_out, predict(choice, held_out)
