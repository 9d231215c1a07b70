"""Users' tags and notes are ordinary MLflow tags, so MLflow's UI shows and edits them too."""

import re
import secrets
from collections.abc import Mapping
from typing import TYPE_CHECKING

from sensemble.core.errors import SensembleError
from sensemble.core.secrets import starred_setting
from sensemble.platform.storage import lengths
from sensemble.platform.storage.tags import PACKAGES, VERSION, Tag, is_valid_key

if TYPE_CHECKING:
    from sensemble.platform.tracking.experiment import Experiment

_OURS = re.compile(rf"(sensemble|mlflow)\..*|{re.escape(VERSION)}(trainer|{'|'.join(PACKAGES)})")
_MEMBER_LIST = re.compile(r" {4}\d\.\d{3}  ")
"""A blend's description starts as a list of its members, which is not a note."""


def user_tags(tags: Mapping[str, str]) -> dict[str, str]:
    """Leave out the tags that Sensemble and MLflow keep for themselves."""
    return {key: value for key, value in sorted(tags.items()) if not _OURS.fullmatch(key)}


def note_of(tags: Mapping[str, str]) -> str | None:
    """Return the note among a run's tags, if it has one."""
    text = tags.get(Tag.NOTE)
    return text if text and not _MEMBER_LIST.match(text) else None


def as_tags(tags: Mapping[str, object] | None, note: str | None = None) -> dict[str, str | None]:
    """Check a user's tags and note, and give them as MLflow tags. None stands for a removal."""
    checked: dict[str, str | None] = {}
    for key, value in (tags or {}).items():
        require_key("tag", key)
        if _OURS.fullmatch(key):
            raise SensembleError(f"The tag '{key}' is kept by Sensemble or MLflow. Choose another.")
        checked[key] = None if value in (None, "") else starred_setting(key, value)
    if note is not None:
        checked[Tag.NOTE] = note.strip() or None
    if max(map(len, filter(None, checked.values())), default=0) > lengths.TAG:
        raise SensembleError(
            f"A note or a tag may have {lengths.TAG:,} characters. Store a longer text as a file, "
            "with `log_artifact`."
        )
    return checked


def require_key(what: str, key: object) -> None:
    """Refuse a name that MLflow does not accept for a tag or a metric."""
    if not (isinstance(key, str) and is_valid_key(key)):
        raise SensembleError(
            f"{key!r} cannot name a {what}. Use up to {lengths.KEY} letters, digits, spaces and "
            "_ - . /"
        )


def annotate(experiment: "Experiment", run_id: str, changes: Mapping[str, str | None]) -> None:
    """Set and remove a run's tags, as `as_tags` gave them."""
    present = experiment.entry(run_id).tags
    for key, value in changes.items():
        if value is None and key in present:
            experiment.client.delete_tag(run_id, key)
    kept = {key: value for key, value in changes.items() if value is not None}
    experiment.log(run_id, tags=kept | {Tag.EDITED: secrets.token_hex(4)})
