"""The registered model, as MLflow loads it: a copy of this file is stored with each version."""

import base64
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel, PythonModelContext

from ml.audio.decode import read_audio
from ml.audio.speech import Waveforms
from ml.models.kinds import load_model
from ml.models.transcriber import transcribe


class Recogniser(PythonModel):
    def load_context(self, context: PythonModelContext) -> None:
        self.model = load_model(Path(context.artifacts["model"]), precision=context.model_config["precision"])

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        """A column `audio` of whole files' bytes → a column `text`."""
        clips = []
        with tempfile.TemporaryDirectory() as folder:
            for row, audio in enumerate(model_input["audio"]):
                path = Path(folder, f"row {row}")
                path.write_bytes(base64.b64decode(audio) if isinstance(audio, str) else audio)
                clips.append(read_audio(path))
        return pd.DataFrame({"text": transcribe(self.model, Waveforms(clips))})


set_model(Recogniser())
