"""Fine-tunes a Whisper into an anchor, as Monsoon was made."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from transformers import WhisperFeatureExtractor, WhisperForConditionalGeneration

from ml.audio.augment import mask_spans
from ml.audio.speech import Examples
from ml.models.device import autocast, best_device, number_type
from ml.models.folder import write_description
from ml.models.hub import INSTALLED_CODE_ONLY
from ml.training.loop import Trainer
from ml.training.settings import TrainingSettings
from ml.whisper.recogniser import WhisperText
from ml.whisper.window import POSITIONS_PER_SECOND, encode, log_mels, windows

_IGNORED = -100


def tune_whisper(
    folder: Path,
    language: str,
    longest_seconds: float,
    out: Path,
    examples: Examples,
    settings: TrainingSettings,
    trainer: Trainer,
    fits: bool = False,
) -> None:
    """Its window is cut to `longest_seconds`. With `fits`, it learns to hear each clip in one of its own."""
    text = WhisperText.load(folder, language)
    attention = "eager" if best_device().type == "cpu" else "sdpa"  # a CPU's fused one is slow backwards
    model: Any = WhisperForConditionalGeneration.from_pretrained(
        folder, dtype=torch.float32, attn_implementation=attention, **INSTALLED_CODE_ONLY
    )
    model.config.apply_spec_augment = False  # its masks would come from a generator that nothing seeds
    longest = _keep_positions(model, longest_seconds)
    extractor = WhisperFeatureExtractor(model.config.num_mel_bins, chunk_length=longest)
    model.to(best_device())
    examples = examples.take(np.flatnonzero(examples.speech.seconds <= longest))
    seconds = windows(examples.speech.seconds, longest, fits)  # a clip costs its whole window

    def loss_of(indices: np.ndarray) -> Tensor:
        batch = examples.take(indices)
        mels = log_mels(extractor, batch.speech, int(seconds[indices].max()))
        if settings.augment:
            mels = torch.stack([mask_spans(clip.T, settings.augment).T for clip in mels])
        labels = pad_sequence([_label(text, line) for line in batch.texts], True, _IGNORED)
        with autocast(number_type("auto")):
            heard = encode(model, mels)
            loss: Tensor = model(encoder_outputs=heard, labels=labels.to(model.device), use_cache=False).loss
        return loss

    def tokens_of(indices: np.ndarray) -> int:
        return sum(len(_label(text, examples.texts[index])) for index in indices)

    trainer.train("whisper", model, loss_of, seconds, settings, names_of=examples.names, tokens_of=tokens_of)
    write_description(out, "whisper", language=language, fits_window=fits)
    for part in (model, text.tokeniser, extractor):
        part.save_pretrained(out)


def _keep_positions(model: Any, seconds: float) -> int:
    encoder = model.get_encoder()
    positions = min(math.ceil(seconds) * POSITIONS_PER_SECOND, encoder.max_source_positions)
    encoder.embed_positions = nn.Embedding.from_pretrained(encoder.embed_positions.weight[:positions].clone())
    model.config.max_source_positions = encoder.max_source_positions = positions
    return int(positions // POSITIONS_PER_SECOND)


def _label(text: WhisperText, line: str) -> Tensor:
    """All that follows the first token, which the model puts in itself."""
    tokens = text.tokeniser.encode(f" {line}", add_special_tokens=False, split_special_tokens=True)
    return torch.tensor([*text.prompt[1:], *[*tokens, text.tokeniser.eos_token_id][: text.room]])
