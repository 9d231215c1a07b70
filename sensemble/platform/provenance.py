"""The code and packages that a run was made with."""

import platform
import subprocess
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version

_PACKAGES = ("sensemble", "torch", "timm", "numpy", "scikit-learn", "mlflow", "optuna")


def provenance_tags() -> dict[str, str]:
    tags = {"version.python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(PackageNotFoundError):
            tags[f"version.{package}"] = version(package)
    # MLflow's own helper leaves a git process behind for each run.
    with suppress(OSError, subprocess.CalledProcessError):
        commit = subprocess.check_output(["git", "rev-parse", "HEAD"], stderr=subprocess.DEVNULL)
        tags["mlflow.source.git.commit"] = commit.decode().strip()
    return tags
