"""Provenance tags record the code and packages that a run was made with."""

import logging
import platform
import subprocess
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version

_PACKAGES = ("sensemble", "torch", "timm", "numpy", "scikit-learn", "mlflow", "optuna")
_log = logging.getLogger(__name__)


def provenance_tags() -> dict[str, str]:
    """Return tags for the versions of Python and key packages, and for the git commit."""
    tags = {"version.python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(PackageNotFoundError):
            tags[f"version.{package}"] = version(package)
    # MLflow's own helper leaves a git process behind for each run.
    try:
        commit = subprocess.check_output(["git", "rev-parse", "HEAD"], stderr=subprocess.DEVNULL)
        tags["mlflow.source.git.commit"] = commit.decode().strip()
    except (OSError, subprocess.CalledProcessError) as error:
        _log.debug("No git commit goes on record: %s", error)
    return tags
