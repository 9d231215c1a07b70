"""Adapts an exported blend to MLflow's `pyfunc` interface."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.types import ParamSchema, ParamSpec

from ..core.errors import SensembleError
from ..data.readers import as_paths
from ..data.units import parse_units
from .predictor import Predictor


class Served:
    """The object that `mlflow.pyfunc.load_model` wraps, and that MLflow's model server calls."""

    def __init__(self, model: Predictor) -> None:
        self._model = model

    def get_raw_model(self) -> Predictor:
        """Return the `Predictor` behind this model."""
        return self._model

    def predict(self, clips: Any, params: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """Return `id`, `label` and a column for each class, like `sensemble predict --proba`."""
        if as_paths(clips) is not None:  # or a request could read the server's files
            raise MlflowException.invalid_parameter_value("Send the clips themselves, and no path.")
        params = params or {}
        try:
            units = parse_units([params.get("units", "")])
            predictions = self._model.predict(clips, units, params.get("insist", False))
        except SensembleError as error:  # MLflow's server passes on only its own errors' text
            raise MlflowException.invalid_parameter_value(str(error)) from error
        parts = [
            pd.DataFrame({"id": predictions.ids, "label": predictions.labels}),
            pd.DataFrame(predictions.probabilities, columns=list(predictions.classes)),
            pd.DataFrame(predictions.flag_column),
        ]
        return pd.concat(parts, axis=1)


def signature() -> ModelSignature:
    """Declare `units` and `insist`, since MLflow passes on only the params that are declared."""
    params = [ParamSpec("units", "string", ""), ParamSpec("insist", "boolean", False)]
    return ModelSignature(params=ParamSchema(params))


def _load_pyfunc(folder: str) -> Served:
    return Served(Predictor.load(Path(folder)))
