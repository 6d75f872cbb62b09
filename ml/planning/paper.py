"""The pace of the `paper` profile's models on a GPU, for a plan without a trial. See docs/cost.md."""

from ml.planning.models import pretrained_models
from ml.stages.creation import PROFILES
from ml.stages.params import read_settings
from ml.stages.settings import Settings
from ml.zipformer.model import FRAME_SECONDS

# Assumed, of a mean clip.
CLIP_SECONDS, LLM_TOKENS, WHISPER_TOKENS = 4.57, 30, 60

# For such a clip, as benchmarks/paper_work.py counts them.
GIGAFLOPS = {
    "zipformer": 15.5,
    "train zipformer": 76.3,
    "whisper medium": 1347,
    "whisper large": 2699,
    "speech llm": 2144,
    "stage 1": 6412,
    "stage 2": 6613,
}

# Assumed, of an A100. None was measured.
_ZIPFORMER_GIGAFLOPS_PER_SECOND, _TRANSFORMER_GIGAFLOPS_PER_SECOND = 10_000, 125_000
_TRANSDUCER_STEP_SECONDS, _DECODER_STEP_SECONDS = 0.0005, 0.025
# What a card of 40 GB takes at once, and the longest text of that over the mean one.
_BATCH_SECONDS, _LONGEST_TEXT = 360.0, 1.5


def assumed_pace(settings: Settings) -> dict[str, float]:
    """Seconds of one GPU for a second of audio, as a trial would give them. Nothing for other models."""
    ours, papers = (
        {role: model.name for role, model in pretrained_models(one).items()}
        for one in (settings, read_settings(PROFILES / "paper.yaml"))
    )
    if ours != papers:
        return {}

    def arithmetic(work: str) -> float:
        rate = _ZIPFORMER_GIGAFLOPS_PER_SECOND if "zipformer" in work else _TRANSFORMER_GIGAFLOPS_PER_SECOND
        return GIGAFLOPS[work] / rate / CLIP_SECONDS

    encoder = arithmetic("zipformer")
    zipformer = encoder + CLIP_SECONDS / FRAME_SECONDS * _TRANSDUCER_STEP_SECONDS / _BATCH_SECONDS
    per_token = _LONGEST_TEXT * _DECODER_STEP_SECONDS / _BATCH_SECONDS  # a batch takes each step together
    large = arithmetic("whisper large") + WHISPER_TOKENS * per_token
    return {
        "anchor": arithmetic("whisper medium") + WHISPER_TOKENS * per_token,
        "zipformer": zipformer,
        "train zipformer": arithmetic("train zipformer"),
        "refine zipformer": arithmetic("train zipformer"),
        "stage 1": encoder + arithmetic("stage 1"),
        "stage 2": encoder + arithmetic("stage 2"),
        "speech llm": zipformer + arithmetic("speech llm") + LLM_TOKENS * per_token,
        **{role: large if "whisper" in role else zipformer for role in ours if role.startswith("baseline ")},
    }
