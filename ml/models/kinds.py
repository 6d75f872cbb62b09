"""Finds and loads a model of any kind. Each kind is imported on demand: transformers is slow to."""

from pathlib import Path
from typing import Any

from ml.errors import UserError
from ml.files import read_json
from ml.models import hub
from ml.models.device import Precision
from ml.models.folder import DESCRIPTION, read_description, write_description
from ml.models.transcriber import Transcriber
from ml.models.voice import VoiceGated

_CONFIG = "config.json"


def fetch_model(name: str, revision: str | None = None) -> Path:
    """The folder of a transformers model or an icefall checkpoint, downloaded if need be."""
    if Path(name).is_dir():
        return Path(name).resolve()
    commit = hub.download(name, revision, [_CONFIG])
    if (commit / _CONFIG).exists():
        return hub.fetch(name, commit.name)
    from ml.zipformer.icefall import fetch_icefall

    return fetch_icefall(name, commit.name)


def pin_model(name: str, revision: str | None, language: str, out: Path) -> None:
    """Writes a folder that loads as the pretrained model does."""
    found = fetch_model(name, revision)
    _describe(found)
    hub.pin(name, found, out)
    write_description(out, "pretrained", language=language)


def load_model(folder: Path, language: str = "th", precision: Precision = "auto") -> Transcriber:
    """`language` is for a Whisper that does not name its own."""
    description = _describe(folder)
    kind, language = description["kind"], description.get("language", language)
    if precision == "int8" and kind not in ("whisper", "pretrained"):
        raise UserError("Only Whisper runs in int8 here. For a Zipformer, see `ethai export onnx`.")
    match kind:
        case "pretrained":
            return load_model(fetch_model(*hub.pinned(folder)), language, precision)
        case "zipformer":
            from ml.zipformer.recogniser import ZipformerRecogniser

            return ZipformerRecogniser.load(folder)
        case "icefall":
            from ml.zipformer.icefall import load_icefall

            return load_icefall(folder)
        case "speech_llm":
            from ml.speech_llm.recogniser import SpeechLlm

            return SpeechLlm.load(folder, precision)
        case "whisper":
            from ml.whisper.recogniser import WhisperRecogniser

            return VoiceGated(WhisperRecogniser.load(folder, language, precision))
        case "ctc":
            from ml.models.transformers_ctc import CtcRecogniser

            return CtcRecogniser.load(folder)
    raise UserError(f"{folder} holds {kind}, and cannot transcribe new audio.")


def _describe(folder: Path) -> dict[str, Any]:
    from ml.zipformer.icefall import is_icefall_folder

    if (folder / DESCRIPTION).exists():
        return read_description(folder)
    config = read_json(folder / _CONFIG) if (folder / _CONFIG).exists() else {}
    if config.get("model_type") == "whisper":
        return {"kind": "whisper"}
    if any(name.endswith("ForCTC") for name in config.get("architectures") or ()):
        return {"kind": "ctc"}
    if is_icefall_folder(folder):
        return {"kind": "icefall"}
    raise UserError(
        f"{folder} holds no model that can transcribe. Name a Whisper, a transformers CTC model, "
        "an icefall checkpoint, or a model of a run."
    )
