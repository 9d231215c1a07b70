"""Says what the groups of a dataset are called, so that no report takes recordings for people."""

from ..windows import RECORDING
from .subjects import group_kind

SUBJECT = "subject"


def group_noun(column: str | None) -> str:
    """Name one of a column's groups. A column with an unusual name counts as people."""
    if column is None:
        return "group"  # of overlapping clips, or a block of time
    kind = "recording" if column == RECORDING else group_kind(column)
    return SUBJECT if kind is None or kind == "person" else kind
