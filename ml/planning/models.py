"""Whether each pretrained model can be had, how large it is, and on what terms."""

from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from huggingface_hub import is_offline_mode, model_info, snapshot_download
from huggingface_hub.utils import disable_progress_bars

from ml.corpora.licences import UNKNOWN, card_licence
from ml.models import hub
from ml.stages.settings import IcefallZipformer, Pretrained, Settings
from ml.zipformer.checkpoints import choose_checkpoints

_GIGASPEECH2 = "GigaSpeech 2 (non-commercial research and education)"
_TRAINING_DATA = {
    "yfyeung/icefall-asr-gigaspeech2-th-zipformer-2024-06-20": _GIGASPEECH2,
    "scb10x/monsoon-whisper-medium-gigaspeech2": f"Whisper's, then {_GIGASPEECH2}",
}


@dataclass(frozen=True)
class ModelSurvey:
    role: str
    name: str
    training_data: str
    licence: str = UNKNOWN
    download_bytes: int = 0


def pretrained_models(settings: Settings) -> dict[str, Pretrained]:
    """By their roles."""
    baselines = {f"baseline {name}": baseline for name, baseline in settings.baselines.items()}
    models = {"zipformer": settings.zipformer, "anchor": settings.anchor, "llm": settings.llm, **baselines}
    return {role: model for role, model in models.items() if isinstance(model, Pretrained)}


def known_of(role: str, model: Pretrained) -> ModelSurvey:
    """What can be said without reaching the model."""
    return ModelSurvey(role, model.name, _TRAINING_DATA.get(model.name, UNKNOWN))


def survey_model(role: str, model: Pretrained, root: Path) -> ModelSurvey:
    """Downloads nothing."""
    name, known = model.name, known_of(role, model)
    if folder := model.folder(root):
        return ModelSurvey(role, model.name, known.training_data, card_licence(folder) or UNKNOWN)
    if is_offline_mode():  # the trial will find out whether it is in the cache
        return known
    with hub.plain_errors(name), disable_progress_bars():
        info = model_info(name, revision=model.revision)
        weights = _weights(model, [file.rfilename for file in info.siblings or ()])
        # Anyone may list a gated model. Only asking after its files shows whether we may have them.
        files = snapshot_download(name, revision=info.sha, allow_patterns=weights, dry_run=True)
    card = info.card_data.to_dict() if info.card_data else {}
    data = _TRAINING_DATA.get(name) or _listed(card.get("datasets"))
    size = sum(file.file_size or 0 for file in files if file.will_download)
    return ModelSurvey(role, name, data, _listed(card.get("license")), size)


def _weights(model: Pretrained, files: list[str]) -> list[str]:
    for patterns in (hub.SAFE_WEIGHTS, hub.PICKLED_WEIGHTS):
        if any(fnmatch(file, pattern) for file in files for pattern in patterns):
            return patterns
    return choose_checkpoints(model.name, files, model.average if isinstance(model, IcefallZipformer) else 1)


def _listed(value: str | list[str] | None) -> str:
    return (", ".join(value) if isinstance(value, list) else value) or UNKNOWN
