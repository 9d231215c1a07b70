"""These commands show, rename, annotate, promote and remove runs, blends and datasets."""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Abort, Argument, Option, confirm

from sensemble.cli import console
from sensemble.cli.console import print_json, print_table, say
from sensemble.cli.options import AsJson, DataName, WorkspacePath, open_workspace
from sensemble.core.errors import SensembleError, listing
from sensemble.scoring.outputs import Output

if TYPE_CHECKING:
    from sensemble.platform.maintenance.removal import Removal
    from sensemble.platform.tracking.records import Run, SavedBlend

Name = Annotated[str, Argument(help="A run, a blend, or 'champion' (the blend to ship).")]
Yes = Annotated[bool, Option("--yes", "-y", help="Remove without asking.")]
Reason = Annotated[str | None, Option(help="Why, for the history of promotions.")]


def show(
    name: Annotated[
        str, Argument(help="A run, a blend or an exported folder.", metavar="NAME|FOLDER")
    ],
    data: DataName = None,
    workspace: WorkspacePath = None,
    as_json: AsJson = False,
) -> None:
    """Trace a run, a blend or an export to its members, recipe, code, data files and score."""
    lineage = open_workspace(workspace).show(name, data)
    console.show(lineage, as_json, lambda: say(repr(lineage)))


def rename(
    old: Name,
    new: Annotated[str, Argument(help="A name that is not in use.")],
    data: DataName = None,
    workspace: WorkspacePath = None,
    as_json: AsJson = False,
) -> None:
    """Give a run or a blend another name. Blends that use it are not affected."""
    record = open_workspace(workspace).rename(old, new, data)
    _report(record, as_json, f"Renamed '{old}' to '{record.name}'.")


def tag(
    name: Name,
    assignments: Annotated[
        list[str], Argument(metavar="KEY=VALUE...", help="The tags to set. KEY= removes one.")
    ],
    data: DataName = None,
    workspace: WorkspacePath = None,
    as_json: AsJson = False,
) -> None:
    """Set or remove tags, by which the leaderboard can be searched."""
    if odd := [word for word in assignments if "=" not in word]:
        raise SensembleError(f"'{odd[0]}' is not a tag. Write KEY=VALUE, or KEY= to remove one.")
    tags = {key.strip(): value for key, _, value in (word.partition("=") for word in assignments)}
    record = open_workspace(workspace).tag(name, tags, data)
    pairs = listing(map("=".join, record.user_tags.items()), most=20)
    _report(record, as_json, f"'{record.name}' has {f'the tags {pairs}' if pairs else 'no tags'}.")


def note(
    name: Name,
    text: Annotated[str, Argument(help="The note, in quotes. An empty one removes it.")],
    data: DataName = None,
    workspace: WorkspacePath = None,
    as_json: AsJson = False,
) -> None:
    """Set the note of a run or a blend, in place of any earlier one."""
    record = open_workspace(workspace).note(name, text, data)
    _report(record, as_json, f"'{record.name}' has {'a new' if record.note else 'no'} note.")


def rm(
    names: Annotated[list[str], Argument(help="Runs and blends.", metavar="NAME...")],
    data: DataName = None,
    yes: Yes = False,
    workspace: WorkspacePath = None,
    as_json: AsJson = False,
) -> None:
    """Remove runs and blends with their files. A run that a blend needs is refused."""
    ws = open_workspace(workspace)
    _remove(partial(ws.rm, names, data), yes, as_json)


def promote(
    name: Annotated[str, Argument(help="A blend, or a run to ship on its own.")],
    data: DataName = None,
    reason: Reason = None,
    workspace: WorkspacePath = None,
    as_json: AsJson = False,
) -> None:
    """Make a blend the champion, which is the one to ship."""
    _report_champion(open_workspace(workspace).promote(name, data, reason=reason), as_json)


def rollback(
    data: DataName = None,
    reason: Reason = None,
    workspace: WorkspacePath = None,
    as_json: AsJson = False,
) -> None:
    """Return to the champion before the present one. Repeat it to go further back."""
    _report_champion(open_workspace(workspace).rollback(data, reason=reason), as_json)


def promotions(
    data: DataName = None, workspace: WorkspacePath = None, as_json: AsJson = False
) -> None:
    """List the changes of the champion, oldest first."""
    history = open_workspace(workspace).promotions(data)
    if as_json:
        print_json(list(map(asdict, history)))
    elif history:
        rows = (
            [
                change.time or "not on record",
                change.action,
                change.name,
                change.user or "",
                change.reason or "",
            ]
            for change in history
        )
        print_table(["time", "", "champion", "user", "reason"], rows)
    else:
        say("There has been no champion yet. The first blend that you save becomes one.")


def list_data(workspace: WorkspacePath = None, as_json: AsJson = False) -> None:
    """List the datasets, with their sizes, runs and champions."""
    rows = open_workspace(workspace).list_data()
    if as_json:
        print_json(rows)
    elif rows:
        cells = (
            [f"{cell:,}" if isinstance(cell, int) else cell or "" for cell in row.values()]
            for row in rows
        )
        print_table(list(rows[0]), cells)
    else:
        say("There is no data yet. Add some with `sensemble data add NAME PATH`.")


def rm_data(
    name: Annotated[str, Argument(help="The dataset.")],
    with_blends: Annotated[
        bool, Option("--with-blends", help="Remove it even though it has saved blends.")
    ] = False,
    from_store: Annotated[
        bool, Option("--from-store", help="On a shared store, remove its runs for everyone.")
    ] = False,
    yes: Yes = False,
    workspace: WorkspacePath = None,
    as_json: AsJson = False,
) -> None:
    """Remove a dataset with its runs and studies. The files that it was read from stay."""
    ws = open_workspace(workspace)
    _remove(partial(ws.rm_data, name, with_blends=with_blends, from_store=from_store), yes, as_json)


def _remove(remove: Callable[..., "Removal"], yes: bool, as_json: bool) -> None:
    """Ask first, unless `yes`. Where nobody can answer, nothing is removed."""
    if not yes:
        plan = remove(dry_run=True)
        for line in (f"This removes {plan}.", *plan.notes):
            console.stderr.print(line, soft_wrap=True)
        try:
            yes = confirm("It cannot be undone. Go on?", err=True)
        except Abort:
            console.stderr.print()
        if not yes:
            raise SensembleError("Nothing was removed. To remove without being asked, add --yes.")
        if remove(dry_run=True) != plan:
            raise SensembleError("Nothing was removed, since the runs changed meanwhile.")
    removal = remove()
    console.show(removal, as_json, lambda: say("\n".join([f"Removed {removal}.", *removal.notes])))


def _report(record: "Run | SavedBlend", as_json: bool, words: str) -> None:
    if as_json:
        identity = {"name": record.name, "version": record.version, "run_id": record.run_id}
        print_json(identity | {"tags": record.user_tags, "note": record.note})
    else:
        say(words)


def _report_champion(blend: "SavedBlend", as_json: bool) -> None:
    scores, name = blend.blend.scores, Output(blend.view).qualify(f"'{blend.registered_name}'")
    words = (
        f"The champion is {name}, version {blend.version}, with an estimated "
        f"{scores.metric} of {scores.estimate:.4f}."
    )
    console.show(blend, as_json, lambda: say(words))
