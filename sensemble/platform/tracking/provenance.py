"""Provenance records the command, the code and the packages that a run was made with."""

import logging
import os
import platform
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from sensemble.core.notebook import in_notebook
from sensemble.core.secrets import starred_command
from sensemble.platform.storage.tags import PACKAGES, VERSION, Tag

STORE_DIFF = "SENSEMBLE_STORE_DIFF"
_SECONDS_FOR_GIT = 20
_log = logging.getLogger(__name__)


def provenance_tags(workspace: Path) -> dict[str, str]:
    """Return tags for the command, the git commit, the changed files and the packages' versions."""
    tags = _versions() | {Tag.COMMAND: _command()}
    if commit := _git("rev-parse", "HEAD"):
        tags[Tag.COMMIT] = commit.decode().strip()
        if (changed := _changed_files(workspace)) is not None:
            tags[Tag.CHANGED_FILES] = "\n".join(changed)
    return tags


def diff(is_asked_for: bool = False) -> bytes | None:
    """Return the uncommitted changes to tracked files, if they are wanted and there are any."""
    if not is_asked_for and os.environ.get(STORE_DIFF, "").lower() not in ("1", "true", "yes"):
        return None
    return _git("diff", "HEAD", "--no-color", "--no-ext-diff", "--no-textconv") or None


def code_of(tags: Mapping[str, str]) -> dict[str, Any]:
    """Read a run's provenance back. What was not recorded is None."""
    changed = tags.get(Tag.CHANGED_FILES)
    return {
        "command": tags.get(Tag.COMMAND),
        "commit": tags.get(Tag.COMMIT),
        "changed_files": None if changed is None else changed.splitlines(),
        "versions": {name: tags[VERSION + name] for name in PACKAGES if VERSION + name in tags},
    }


@cache
def _versions() -> dict[str, str]:
    tags = {f"{VERSION}python": platform.python_version()}
    for package in PACKAGES[1:]:
        with suppress(PackageNotFoundError):
            tags[VERSION + package] = version(package)
    return tags


def _command() -> str:
    if in_notebook():
        return "a notebook"
    program, *words = sys.orig_argv or ["python"]
    if words and Path(words[0]).stem == "sensemble":
        program, *words = words
    if "-c" in words and sys.argv[:1] == ["-c"]:  # code could hold a secret in any form
        words[words.index("-c") + 1] = "..."
    return starred_command([Path(program).name, *words])


def _changed_files(workspace: Path) -> list[str] | None:
    """List the files that differ from the commit, new ones too, leaving out the workspace."""
    status = _git("status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal")
    if status is None:
        return None
    names = (entry[3:] for entry in os.fsdecode(status).split("\0") if entry)
    return [name for name in names if not workspace.as_posix().endswith(f"/{name.rstrip('/')}")]


def _git(*words: str) -> bytes | None:
    """Ask the repository of the user's script, or else that of the current folder."""
    script = Path(getattr(sys.modules["__main__"], "__file__", None) or sys.prefix).resolve()
    is_installed = script.is_relative_to(Path(sys.prefix).resolve()) or script.stem == "__main__"
    is_ours = script.stem == "sensemble"
    for folder in [None] if is_installed or is_ours else [script.parent, None]:
        try:  # MLflow's own helper leaves a git process behind for each run
            return subprocess.check_output(
                ["git", "--no-optional-locks", *words],
                cwd=folder,
                stderr=subprocess.DEVNULL,
                timeout=_SECONDS_FOR_GIT,
            )
        except (OSError, subprocess.SubprocessError) as error:
            _log.debug("Nothing from `git %s` goes on record: %s", words[0], error)
    return None
