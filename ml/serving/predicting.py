"""What a registered version does. It is here and not in the stored file, so that upgrades reach it."""

import base64
import binascii
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow import MlflowException

from ml.errors import UserError
from ml.models.kinds import load_model
from ml.models.transcriber import Transcriber
from ml.serving.recogniser import Recogniser

FORMAT_VERSION = 2
"""Of a version. Format 1 states none, and its stored file calls `read_audio` and `transcribe`."""


def load_stored(artifacts: Mapping[str, str], config: Mapping[str, Any]) -> Transcriber:
    if config["format_version"] > FORMAT_VERSION:
        raise UserError("This version was registered by a newer EThai-ASR. Upgrade to load it.")
    return load_model(Path(artifacts["model"]), precision=config["precision"])


def predict(model: Transcriber, rows: pd.DataFrame) -> pd.DataFrame:
    """A column `audio` of whole files' bytes → the columns `text` and `fell_back`."""
    answers = []
    for row, result in enumerate(Recogniser(model).transcribe_all(map(_as_bytes, rows["audio"]))):
        if isinstance(result, UserError):
            raise MlflowException.invalid_parameter_value(f"Row {row}: {result}")
        answers.append((result.text, result.fell_back))
    return pd.DataFrame(answers, columns=["text", "fell_back"])


def _as_bytes(audio: bytes | str) -> bytes:
    """MLflow's `inputs` form leaves base64 undecoded, as text or as bytes. No audio file looks like that."""
    given = audio.encode() if isinstance(audio, str) else bytes(memoryview(audio))
    try:
        return base64.b64decode(given.translate(None, b"\r\n"), validate=True)
    except binascii.Error:
        return given
