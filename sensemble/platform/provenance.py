"""The code and packages that a run was made with."""

import platform
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version

_PACKAGES = ("sensemble", "torch", "timm", "numpy", "scikit-learn", "mlflow", "optuna")


def provenance_tags() -> dict[str, str]:
    from mlflow.utils.git_utils import get_git_commit

    tags = {"version.python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(PackageNotFoundError):
            tags[f"version.{package}"] = version(package)
    if commit := get_git_commit("."):
        tags["mlflow.source.git.commit"] = commit
    return tags
