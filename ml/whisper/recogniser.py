"""Any Whisper checkpoint, with its language and task forced."""

import math
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from transformers import (
    AutoTokenizer,
    WhisperConfig,
    WhisperFeatureExtractor,
    WhisperForConditionalGeneration,
)
from transformers.models.whisper.tokenization_whisper import LANGUAGES

from ml.audio.pauses import split_at_pauses
from ml.audio.speech import Speech, Waveforms
from ml.cores import across_cores
from ml.errors import UserError
from ml.models.device import Precision, batch_seconds, best_device, number_type
from ml.models.hub import INSTALLED_CODE_ONLY
from ml.text.loops import without_loop
from ml.whisper.engines import Engine, Int8Engine, TorchEngine
from ml.whisper.window import log_mels, windows

_MULTILINGUAL_VOCABULARY = 51_865
_MAX_TOKENS_PER_SECOND, _SPARE_TOKENS = 25, 10  # Thai costs Whisper about a token a letter
# A clip's keys and values fill its window: 250 MB in Whisper-large. These are the windows of one batch.
_LEAST_WINDOW_SECONDS, _WINDOWS_PER_BATCH_SECOND = 480, 6


@dataclass(frozen=True)
class WhisperText:
    """A checkpoint's tokens, for one language."""

    tokeniser: Any
    prompt: list[int]
    room: int  # for tokens after the prompt

    @classmethod
    def load(cls, folder: Path, language: str) -> "WhisperText":
        config = WhisperConfig.from_pretrained(folder)
        tokeniser = AutoTokenizer.from_pretrained(folder, clean_up_tokenization_spaces=False)
        multilingual = config.vocab_size >= _MULTILINGUAL_VOCABULARY
        known = LANGUAGES.keys() if multilingual else {"en"}
        if language not in known or f"<|{language}|>" not in tokeniser.get_vocab():
            raise UserError(f"This Whisper has no language {language!r}. Give a code such as th or en.")
        task = [f"<|{language}|>", "<|transcribe|>"] if multilingual else []
        prompt: Any = tokeniser.convert_tokens_to_ids(["<|startoftranscript|>", *task, "<|notimestamps|>"])
        return cls(tokeniser, prompt, config.max_target_positions - len(prompt))


@dataclass(frozen=True)
class WhisperRecogniser:
    engine: Engine
    extractor: WhisperFeatureExtractor
    text: WhisperText
    fits_window: bool = False

    @classmethod
    def load(
        cls, folder: Path, language: str, precision: Precision = "auto", fits_window: bool = False
    ) -> "WhisperRecogniser":
        text = WhisperText.load(folder, language)
        end = text.tokeniser.eos_token_id
        engine: Engine
        if precision == "int8" or (precision == "auto" and best_device().type == "cpu"):
            engine = Int8Engine(
                folder, range(end + 1, WhisperConfig.from_pretrained(folder).vocab_size), fits_window
            )
        else:
            model: Any = WhisperForConditionalGeneration.from_pretrained(
                folder, dtype=number_type(precision), **INSTALLED_CODE_ONLY
            )
            engine = TorchEngine(model.to(best_device()), end)
        return cls(engine, WhisperFeatureExtractor.from_pretrained(folder), text, fits_window)

    @property
    def max_seconds(self) -> float:
        return float(self.extractor.chunk_length)

    def transcribe_batch(self, batch: Speech) -> list[str]:
        window_of = windows(batch.seconds, self.extractor.chunk_length, self.fits_window)
        parts, room = [], max(_LEAST_WINDOW_SECONDS, _WINDOWS_PER_BATCH_SECOND * batch_seconds())
        for window in np.unique(window_of)[::-1]:
            rows = np.flatnonzero(window_of == window)
            parts += np.array_split(rows, math.ceil(len(rows) / (room // window)))
        spread = across_cores if getattr(self.engine, "batch_per_core", False) else map
        found = spread(lambda rows: self._transcribe(batch.take(rows), int(window_of[rows[0]])), parts)
        texts = dict(zip(chain(*parts), chain(*found), strict=True))
        return [texts[row] for row in range(len(window_of))]

    def _transcribe(self, batch: Speech, window: int) -> list[str]:
        limits = (batch.seconds * _MAX_TOKENS_PER_SECOND + _SPARE_TOKENS).astype(int).clip(max=self.text.room)
        rows = self.engine.decode(
            log_mels(self.extractor, batch, window), self.text.prompt, int(limits.max())
        )
        texts = []
        for index, (tokens, limit) in enumerate(zip(rows, limits, strict=True)):
            written = self.text.tokeniser.decode(tokens[:limit])
            text = without_loop(written) if len(tokens) >= limit else written
            if len(tokens) >= limit == self.text.room and len(text) > len(written) / 2:
                text = self._in_pieces(batch.take(np.array([index])))  # no loop: it ran out of room
            texts.append(text)
        return texts

    def _in_pieces(self, clip: Speech) -> str:
        pieces = split_at_pauses(clip.samples()[0], 0.7 * clip.seconds[0])
        return " ".join(self.transcribe_batch(Waveforms(pieces)))
