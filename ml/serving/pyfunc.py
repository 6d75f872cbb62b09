"""The registered model, as MLflow loads it.

A copy of this file is stored with each version, so what it imports must stay.
"""

from typing import Any

import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel, PythonModelContext

from ml.serving.predicting import load_stored, predict


class RegisteredModel(PythonModel):
    def load_context(self, context: PythonModelContext) -> None:
        self.model = load_stored(context.artifacts, context.model_config)

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        return predict(self.model, model_input)


set_model(RegisteredModel())
