"""Finds and loads a model of any kind. Each kind is imported on demand: transformers is slow to."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from ml.errors import UserError
from ml.files import read_json
from ml.models import hub
from ml.models.device import Precision
from ml.models.folder import is_described, read_description, write_description
from ml.models.transcriber import Transcriber
from ml.models.voice import VoiceGated

_SHARED_CODE = ("audio", "models", "text/spelling.py", "text/normalise.py")
_ZIPFORMER_CODE = ("zipformer", "text/pieces.py")
_CODE_OF_KIND = {
    "zipformer": _ZIPFORMER_CODE,
    "icefall": _ZIPFORMER_CODE,
    "speech_llm": (*_ZIPFORMER_CODE, "speech_llm", "compression"),
    "whisper": ("whisper", "text/loops.py"),
    "ctc": (),
}


def fetch_model(name: str, revision: str | None = None) -> Path:
    """The folder of a transformers model or an icefall checkpoint, downloaded if need be."""
    if Path(name).is_dir():
        return Path(name).resolve()
    commit = hub.download(name, revision, [hub.CONFIG])
    if (commit / hub.CONFIG).exists():
        return hub.fetch(name, commit.name)
    from ml.zipformer.icefall import fetch_icefall

    return fetch_icefall(name, commit.name)


def pin_model(name: str, revision: str | None, language: str, root: Path, out: Path) -> None:
    """Writes a folder that loads as the pretrained model does. A wrong one is refused now, not days on."""
    found = fetch_model(name, revision)
    description = _describe(found)
    if (kind := description.get("of", description["kind"])) not in _CODE_OF_KIND:
        raise UserError(f"{name} holds {kind}, and cannot transcribe new audio.")
    if description["kind"] == "whisper":
        from ml.whisper.recogniser import WhisperText

        WhisperText.load(found, description.get("language", language))
    hub.pin(name, found, root, out)
    write_description(out, "pretrained", of=kind, language=language)


def decoding_code(folder: Path) -> tuple[str, ...]:
    """The parts of this library that shape a saved model's transcripts."""
    description = _describe(folder)
    return (*_SHARED_CODE, *_CODE_OF_KIND[description.get("of", description["kind"])])


def load_model(folder: Path, language: str = "th", precision: Precision = "auto") -> Transcriber:
    """`language` is for a Whisper that does not name its own."""
    description = _describe(folder)
    kind, language = description["kind"], description.get("language", language)
    if precision == "int8" and kind in ("speech_llm", "ctc"):
        raise UserError("Only a Zipformer and Whisper run in int8. Leave out --precision.")
    match kind:
        case "pretrained":
            return load_model(fetch_model(*hub.pinned(folder)), language, precision)
        case "zipformer":
            from ml.zipformer.recogniser import ZipformerRecogniser

            return replace(ZipformerRecogniser.load(folder), precision=precision)
        case "icefall":
            from ml.zipformer.icefall import load_icefall

            return replace(load_icefall(folder), precision=precision)
        case "speech_llm":
            from ml.speech_llm.recogniser import SpeechLlm

            return SpeechLlm.load(folder, precision)
        case "whisper":
            from ml.whisper.recogniser import WhisperRecogniser

            fits_window = description.get("fits_window", False)
            return VoiceGated(WhisperRecogniser.load(folder, language, precision, fits_window))
        case "ctc":
            from ml.models.transformers_ctc import CtcRecogniser

            return CtcRecogniser.load(folder)
    raise UserError(f"{folder} holds {kind}, and cannot transcribe new audio.")


def _describe(folder: Path) -> dict[str, Any]:
    from ml.zipformer.icefall import is_icefall_folder

    if is_described(folder):
        return read_description(folder)
    config = read_json(folder / hub.CONFIG) if (folder / hub.CONFIG).exists() else {}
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
