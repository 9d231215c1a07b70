"""Promoting makes a blend the champion, and rolling back returns to the champion before it."""

from sensemble.core.errors import SensembleError
from sensemble.core.progress import Progress
from sensemble.platform.storage.tags import Tag
from sensemble.platform.tracking import promotions
from sensemble.platform.tracking.blend_logger import save_blend
from sensemble.platform.tracking.experiment import Experiment
from sensemble.platform.tracking.records import Run, SavedBlend
from sensemble.workflows.blend import draft_blend
from sensemble.workflows.picking import Pick, require_usable

_LONGEST_REASON = 1000
_ALONE = "-alone"


def promote(
    experiment: Experiment, name: str, reason: str | None, progress: Progress
) -> SavedBlend:
    """Make a blend the champion. A run is first saved as a blend of one."""
    _require_short(reason)
    record = experiment.find(name)
    if isinstance(record, Run):
        return _promote_alone(experiment, record, reason, progress)
    experiment.registry.set_champion(record.registered_name, record.version, reason=reason)
    return record


def roll_back(experiment: Experiment, reason: str | None, to: str | None) -> SavedBlend:
    """Return to the latest earlier champion that still exists, which must be `to` if given."""
    _require_short(reason)
    with experiment.store.locks.holding(f"rollback {experiment.id}"):
        champion, expected = experiment.champion(), None if to is None else experiment.get(to)
        if champion and expected and expected.run_id == champion.run_id:
            return champion  # it was asked for twice
        blend = earlier_champion(experiment)
        if expected and expected.run_id != blend.run_id:
            raise SensembleError(
                f"Nothing was rolled back, since that would now return to '{blend.name}'."
            )
        experiment.registry.set_champion(blend.registered_name, blend.version, "rollback", reason)
        return blend


def earlier_champion(experiment: Experiment) -> SavedBlend:
    """Find the blend that a rollback would return to."""
    blends = {blend.run_id: blend for blend in experiment.blends()}
    champion = experiment.champion()
    present = champion and champion.run_id
    for run_id in reversed(promotions.succession(experiment.registry.history())):
        if run_id != present and run_id in blends:
            return blends[run_id]
    stays = f"'{champion.name}' stays the champion" if champion else "it has no champion"
    raise SensembleError(
        f"'{experiment.data.name}' has no earlier champion to return to, so {stays}. Choose one "
        "with `sensemble promote NAME`."
    )


def is_champion(experiment: Experiment, run_id: str) -> bool:
    """Return whether this is the champion, or the run that was promoted to make it."""
    champion = experiment.champion()
    return champion is not None and run_id in (champion.run_id, champion.tags.get(Tag.PROMOTED_RUN))


def _promote_alone(
    experiment: Experiment, run: Run, reason: str | None, progress: Progress
) -> SavedBlend:
    if require_usable(run).status != "complete":
        raise SensembleError(
            f"'{run.name}' is {run.status}, so its score lacks some folds. Complete it first. To "
            "promote it as it is, save a blend that names it as the only member."
        )
    for blend in experiment.blends():
        if blend.tags.get(Tag.PROMOTED_RUN) == run.run_id:
            return promote(experiment, blend.run_id, reason, progress)
    name = run.name.partition("@")[0][:110] + _ALONE
    experiment.check_name(name, SavedBlend)
    draft = draft_blend(experiment, None, None, Pick(members=[run.run_id]), progress)
    return save_blend(experiment, draft, name, True, {Tag.PROMOTED_RUN: run.run_id}, reason)


def _require_short(reason: str | None) -> None:
    if reason is not None and len(reason) > _LONGEST_REASON:
        raise SensembleError(
            f"A reason may have {_LONGEST_REASON:,} characters. Put the rest in the blend's note."
        )
