"""Loads a model of any kind from its folder. Each kind is imported on demand: transformers is slow to."""

from pathlib import Path

from ml.errors import UserError
from ml.files import read_json
from ml.models.device import Precision
from ml.models.folder import DESCRIPTION, read_description
from ml.models.transcriber import Transcriber


def load_model(folder: Path, language: str = "th", precision: Precision = "auto") -> Transcriber:
    """`language` is for a Whisper that does not name its own."""
    description = _describe(folder)
    match description["kind"]:
        case "zipformer":
            from ml.zipformer.recogniser import ZipformerRecogniser

            return ZipformerRecogniser.load(folder)
        case "speech_llm":
            from ml.speech_llm.recogniser import SpeechLlm

            return SpeechLlm.load(folder, precision)
        case "whisper":
            from ml.whisper.recogniser import WhisperRecogniser

            return WhisperRecogniser.load(folder, description.get("language", language), precision)
    raise UserError(
        f"{folder} holds no model that can transcribe. Name a Whisper, or a Zipformer or speech LLM of a run."
    )


def _describe(folder: Path) -> dict[str, str]:
    if (folder / DESCRIPTION).exists():
        return read_description(folder)
    config = folder / "config.json"
    return {"kind": read_json(config).get("model_type", "") if config.exists() else ""}
