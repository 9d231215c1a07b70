"""An exported blend as MLflow loads it."""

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
    def __init__(self, model: Predictor) -> None:
        self._model = model

    def get_raw_model(self) -> Predictor:
        return self._model

    def predict(self, clips: Any, params: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """`id`, `label` and a column for each class, as `sensemble predict --proba` writes."""
        if as_paths(clips) is not None:  # or a request could read the server's files
            raise MlflowException.invalid_parameter_value("Send the clips themselves, and no path.")
        params = params or {}
        try:
            units = parse_units([params.get("units", "")])
            answer = self._model.predict(clips, units, params.get("insist", False))
        except SensembleError as error:  # MLflow's server passes on only its own errors' text
            raise MlflowException.invalid_parameter_value(str(error)) from error
        parts = [
            pd.DataFrame({"id": answer.ids, "label": answer.labels}),
            pd.DataFrame(answer.probabilities, columns=list(answer.classes)),
            pd.DataFrame(answer.flag_column),
        ]
        return pd.concat(parts, axis=1)


def signature() -> ModelSignature:
    """MLflow passes on only the params that a model declares."""
    params = [ParamSpec("units", "string", ""), ParamSpec("insist", "boolean", False)]
    return ModelSignature(params=ParamSchema(params))


def _load_pyfunc(folder: str) -> Served:
    return Served(Predictor.load(Path(folder)))
