"""An experiment tracker and model registry for cross-validated ensembles on sensor sequences."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from sensemble.core.errors import SensembleError
from sensemble.core.progress import Progress, SensembleWarning

if TYPE_CHECKING:
    from sensemble.analysis.ablation_effects import Effects
    from sensemble.analysis.comparison import Comparison
    from sensemble.analysis.confusion import Confusion
    from sensemble.analysis.members import MemberReport
    from sensemble.analysis.mistakes import Mistakes
    from sensemble.analysis.scaling import Scaling
    from sensemble.analysis.scouting import Scouting
    from sensemble.analysis.suspect_labels import SuspectLabels
    from sensemble.data.dataset import Dataset
    from sensemble.data.folds.fold import Fold
    from sensemble.data.quality.screening import FlaggedPredictions
    from sensemble.ensemble.blend import Blend, Scores
    from sensemble.estimator.classifier import AutoClassifier
    from sensemble.platform.maintenance.copying import Pulled
    from sensemble.platform.maintenance.doctor import Finding
    from sensemble.platform.maintenance.gc import GcPlan
    from sensemble.platform.maintenance.removal import Removal
    from sensemble.platform.tracking.logger import RunLogger
    from sensemble.platform.tracking.promotions import Promotion
    from sensemble.platform.tracking.records import Run, SavedBlend
    from sensemble.scoring.outputs import Output
    from sensemble.scoring.predictions import Predictions
    from sensemble.search.results import StudyResult, Trial
    from sensemble.serving.predictor import Predictor
    from sensemble.workflows.analyze import Analysis
    from sensemble.workflows.background import Background, BackgroundTask
    from sensemble.workflows.blend_preview import BlendPreview
    from sensemble.workflows.export import Exported
    from sensemble.workflows.leaderboard import Leaderboard
    from sensemble.workflows.lineage import Lineage
    from sensemble.workflows.predicted import Predicted
    from sensemble.workflows.quotas import DecodingReport, Quota
    from sensemble.workspace import Workspace

__all__ = [
    "Analysis",
    "AutoClassifier",
    "Background",
    "BackgroundTask",
    "Blend",
    "BlendPreview",
    "Comparison",
    "Confusion",
    "Dataset",
    "DecodingReport",
    "Effects",
    "Exported",
    "Finding",
    "FlaggedPredictions",
    "Fold",
    "GcPlan",
    "Leaderboard",
    "Lineage",
    "MemberReport",
    "Mistakes",
    "Output",
    "Predicted",
    "Predictions",
    "Predictor",
    "Progress",
    "Promotion",
    "Pulled",
    "Quota",
    "Removal",
    "Run",
    "RunLogger",
    "SavedBlend",
    "Scaling",
    "Scores",
    "Scouting",
    "SensembleError",
    "SensembleWarning",
    "StudyResult",
    "SuspectLabels",
    "Trial",
    "Workspace",
]

_MODULES = {
    "Workspace": "workspace",
    "Dataset": "data.dataset",
    "Fold": "data.folds.fold",
    "Run": "platform.tracking.records",
    "SavedBlend": "platform.tracking.records",
    "RunLogger": "platform.tracking.logger",
    "Leaderboard": "workflows.leaderboard",
    "Lineage": "workflows.lineage",
    "Promotion": "platform.tracking.promotions",
    "Removal": "platform.maintenance.removal",
    "Blend": "ensemble.blend",
    "Scores": "ensemble.blend",
    "Predictions": "scoring.predictions",
    "FlaggedPredictions": "data.quality.screening",
    "Output": "scoring.outputs",
    "Predicted": "workflows.predicted",
    "Quota": "workflows.quotas",
    "DecodingReport": "workflows.quotas",
    "Exported": "workflows.export",
    "Predictor": "serving.predictor",
    "AutoClassifier": "estimator.classifier",
    "StudyResult": "search.results",
    "Trial": "search.results",
    "Background": "workflows.background",
    "BackgroundTask": "workflows.background",
    "Analysis": "workflows.analyze",
    "BlendPreview": "workflows.blend_preview",
    "Comparison": "analysis.comparison",
    "Scaling": "analysis.scaling",
    "MemberReport": "analysis.members",
    "Mistakes": "analysis.mistakes",
    "SuspectLabels": "analysis.suspect_labels",
    "Confusion": "analysis.confusion",
    "Scouting": "analysis.scouting",
    "Effects": "analysis.ablation_effects",
    "Finding": "platform.maintenance.doctor",
    "GcPlan": "platform.maintenance.gc",
    "Pulled": "platform.maintenance.copying",
}
"""The module of each class that is imported on first use, in the order of docs/api.md."""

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
    if name in _MODULES:
        return getattr(import_module(f"sensemble.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    """List the public names for tab completion, including those not imported yet."""
    return sorted({*__all__, *(name for name in globals() if name.startswith("__"))})
