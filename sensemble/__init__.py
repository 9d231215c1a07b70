"""An experiment tracker and model registry for cross-validated ensembles on sensor sequences."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from sensemble.core.errors import SensembleError
from sensemble.core.progress import SensembleWarning

if TYPE_CHECKING:
    from sensemble.workflows.quotas import Quota
    from sensemble.workspace import Workspace

__all__ = ["Quota", "SensembleError", "SensembleWarning", "Workspace"]

# Nothing leaves the machine unasked. These libraries read their settings when first imported.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_MODEL_CATALOG_URI", "")
os.environ.setdefault("MLFLOW_DISABLE_AGENT_HINT", "1")
os.environ.setdefault("MLFLOW_UV_AUTO_DETECT", "false")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
# With a tracking server, MLflow would print its address, password and all, after every fold.
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")


def __getattr__(name: str) -> Any:
    """Import on demand, so that `sensemble --help` answers at once."""
    if name in ("Quota", "Workspace"):
        return getattr(import_module("sensemble.workspace"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
