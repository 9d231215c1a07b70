"""Turns labels, as they were typed, into the classes of a dataset."""

from collections.abc import Sequence

from ..core import limits
from ..core.errors import SensembleError, listing, option
from ..core.ordering import natural_order
from .columns import holds_fractions
from .source import Source
from .spelling import commonest_spellings, lookalikes

_FEW_CLASSES, _MOST_FRACTIONS = 10, 20


def class_labels(source: Source, exact: bool) -> tuple[Sequence[str], list[str]]:
    """Return each clip's class, and notes about spellings that were merged or look alike.

    With `exact`, every distinct label is a class.
    """
    if source.labels is None and source.annotations:
        first = next(iter(source.annotations))
        raise SensembleError(
            f"{source.origin} has no label for each clip. These columns mark its frames: "
            f"{listing(source.annotations)}. If one holds the labels, add {option('label', first)} "
            f"or the like, and cut the recordings into clips with {option('window')}."
        )
    if source.labels is None:
        raise SensembleError(
            f"{source.origin} has no labels. Name their column or array with {option('label')}, "
            f"their place in the files' paths with {option('pattern')}, or their file with "
            f"{option('spans')}."
            + " If they are in y.npy, give the folder."
            * source.origin.endswith(".npy")
        )
    labels, notes = source.require_filled("label", source.labels), []
    if not exact:
        _require_classes(source, labels)
        if usual := commonest_spellings(labels):
            labels = [usual.get(label, label) for label in labels]
            merged = listing(f"'{rare}' as '{common}'" for rare, common in usual.items())
            notes.append(
                f"Read the labels {merged}. To keep them apart, use {option('exact_labels', True)}."
            )
        if alike := lookalikes(natural_order(labels)):
            pairs = listing(" / ".join(names) for names in alike)
            notes.append(f"Classes that are spelled alike, and are kept apart: {pairs}.")
    if len(set(labels)) < 2:
        raise SensembleError(
            f"Every clip of {source.origin} is '{labels[0]}'; two classes are needed."
        )
    if source.files and len(set(labels)) == len(labels) and not (exact or source.is_cut):
        raise SensembleError(
            f"{source.origin} has a single clip of each class, so none could be held out. If "
            f"those are long recordings, cut them into clips with {option('window')}."
        )
    limits.CLASSES.check(len(set(labels)), source.origin)
    return labels, notes


def _require_classes(source: Source, labels: Sequence[str]) -> None:
    distinct = list(dict.fromkeys(labels))
    are_rare = len(distinct) > max(_FEW_CLASSES, 0.8 * len(labels))
    if (are_rare or len(distinct) > _MOST_FRACTIONS) and holds_fractions(distinct):
        cause = "a regression target, and Sensemble only classifies. Bin them into classes, or name"
    elif are_rare:
        cause = "ids or measurements, not classes. Name"
    else:
        return
    column = f" in '{source.keys.label}'" if source.keys.label else ""
    raise SensembleError(
        f"{source.origin} has {len(distinct):,} distinct labels{column} for {len(labels):,} clips, "
        f"such as {', '.join(distinct[:3])}. They look like {cause} the column of classes with "
        f"{option('label')}. If each is a class, say so with {option('exact_labels', True)}."
    )
