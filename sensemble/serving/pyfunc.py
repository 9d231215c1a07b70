"""An exported blend as MLflow loads it."""

from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException

from sensemble.core.errors import SensembleError
from sensemble.readers import as_paths
from sensemble.serving.model import Model


class Served:
    def __init__(self, model: Model) -> None:
        self._model = model

    def get_raw_model(self) -> Model:
        return self._model

    def predict(self, clips: Any, params: object = None) -> pd.DataFrame:
        """`id`, `label` and a column for each class, as `sensemble predict --proba` writes."""
        if as_paths(clips) is not None:  # or a request could read the server's files
            raise MlflowException.invalid_parameter_value("Send the clips themselves, and no path.")
        try:
            found = self._model.predict(clips)
        except SensembleError as error:  # MLflow's server passes on only its own errors' text
            raise MlflowException.invalid_parameter_value(str(error)) from error
        probabilities = pd.DataFrame(found.probabilities, columns=list(found.classes))
        return pd.concat(
            [pd.DataFrame({"id": found.ids, "label": found.labels}), probabilities], axis=1
        )


def _load_pyfunc(folder: str) -> Served:
    return Served(Model.load(Path(folder)))
