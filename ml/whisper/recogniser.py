"""Any Whisper checkpoint: transcribes, fine-tunes, saves and loads."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoTokenizer, WhisperFeatureExtractor, WhisperForConditionalGeneration

from ml.audio.augment import mask_spans
from ml.audio.fbank import RATE_HZ
from ml.audio.speech import Examples, Speech
from ml.errors import UserError
from ml.models.device import Precision, autocast, best_device, number_type
from ml.models.folder import write_description
from ml.models.hub import weights_folder
from ml.text.loops import without_loop
from ml.training.loop import Trainer
from ml.training.settings import TrainingSettings

_POSITIONS_PER_SECOND = 50
_PROMPT_TOKENS = 4
_MAX_TOKENS_PER_SECOND, _SPARE_TOKENS = 25, 10  # Thai costs Whisper about a token a letter
_IGNORED = -100


@dataclass
class WhisperRecogniser:
    model: Any
    tokeniser: Any
    extractor: WhisperFeatureExtractor
    language: str

    @classmethod
    def load(cls, folder: Path, language: str, precision: Precision = "auto") -> "WhisperRecogniser":
        folder = weights_folder(folder)
        model: Any = WhisperForConditionalGeneration.from_pretrained(folder, dtype=number_type(precision))
        known = getattr(model.generation_config, "lang_to_id", ["<|en|>"])
        if f"<|{language}|>" not in known:
            raise UserError(f"This Whisper has no language {language!r}. Give a code such as th or en.")
        tokeniser = AutoTokenizer.from_pretrained(folder, clean_up_tokenization_spaces=False)
        return cls(
            model.to(best_device()), tokeniser, WhisperFeatureExtractor.from_pretrained(folder), language
        )

    def save(self, folder: Path) -> None:
        write_description(folder, "whisper", language=self.language)
        for part in (self.model, self.tokeniser, self.extractor):
            part.save_pretrained(folder)

    @property
    def max_seconds(self) -> float:
        return float(self.extractor.chunk_length)

    def shorten_window(self, seconds: float) -> None:
        """Whisper pads every clip to 30 s. A shorter window is far cheaper, but only works once tuned."""
        window = min(math.ceil(seconds), self.extractor.chunk_length)
        positions = window * _POSITIONS_PER_SECOND
        encoder = self.model.get_encoder()
        encoder.embed_positions = nn.Embedding.from_pretrained(
            encoder.embed_positions.weight[:positions].clone()
        )
        self.model.config.max_source_positions = encoder.max_source_positions = positions
        self.extractor = WhisperFeatureExtractor(self.extractor.feature_size, chunk_length=window)

    def transcribe_batch(self, batch: Speech) -> list[str]:
        room = self.model.config.max_target_positions - _PROMPT_TOKENS
        limits = np.minimum(batch.seconds * _MAX_TOKENS_PER_SECOND + _SPARE_TOKENS, room).astype(int)
        mels = self._log_mels(batch).to(self.model.dtype)
        rows = self.model.generate(
            mels,
            attention_mask=torch.ones_like(mels[:, 0], dtype=torch.long),
            **self._task,
            max_length=int(limits.max()),  # Whisper adds its prompt's length
            num_beams=1,
            do_sample=False,
            return_timestamps=False,
            force_unique_generate_call=True,
        )
        texts = []
        for row, limit in zip(rows.tolist(), limits, strict=True):
            tokens = [token for token in row if token < self.tokeniser.eos_token_id]  # the rest are marks
            text = self.tokeniser.decode(tokens[:limit])
            texts.append(without_loop(text) if len(tokens) >= limit else text)
        return texts

    def train(self, examples: Examples, settings: TrainingSettings, trainer: Trainer) -> None:
        """Needs the model in float32."""
        self.tokeniser.set_prefix_tokens(**self._task, predict_timestamps=False)
        longest = self.model.config.max_target_positions

        def loss_of(indices: np.ndarray) -> Tensor:
            batch = examples.take(indices)
            mels = self._log_mels(batch.speech)
            if settings.augment:
                mels = torch.stack([mask_spans(clip.T.cpu()).T for clip in mels]).to(mels.device)
            spelt = self.tokeniser([f" {text}" for text in batch.texts], split_special_tokens=True).input_ids
            labels = pad_sequence([torch.tensor(ids[1 : longest + 1]) for ids in spelt], True, _IGNORED)
            with autocast(number_type("auto")):
                loss: Tensor = self.model(mels, labels=labels.to(mels.device), use_cache=False).loss
            return loss

        # Every clip costs a whole window, however short it is.
        trainer.train(
            "whisper", self.model, loss_of, np.full(len(examples.texts), self.max_seconds), settings
        )

    @property
    def _task(self) -> dict[str, str]:
        multilingual = hasattr(self.model.generation_config, "lang_to_id")
        return {"language": self.language, "task": "transcribe"} if multilingual else {}

    def _log_mels(self, batch: Speech) -> Tensor:
        """(batch, bins, the window's frames)"""
        mels: Tensor = self.extractor(
            batch.samples(), sampling_rate=RATE_HZ, return_tensors="pt"
        ).input_features
        return mels.to(self.model.device)
