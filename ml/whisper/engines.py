"""Two ways to decode a Whisper greedily. Both take the prompt from us, whatever the checkpoint forces."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import torch
from huggingface_hub import cached_assets_path
from torch import Tensor

from ml.files import digest


class Engine(Protocol):
    def decode(self, mels: Tensor, prompt: list[int], limit: int) -> list[list[int]]:
        """Log-mels (batch, bins, time) → up to `limit` tokens for each clip, between prompt and end."""


@dataclass(frozen=True)
class TorchEngine:
    model: Any
    end: int

    def decode(self, mels: Tensor, prompt: list[int], limit: int) -> list[list[int]]:
        model, config = self.model, self.model.generation_config
        heard = model.get_encoder()(mels.to(model.device, model.dtype))
        tokens, cache = torch.tensor([prompt] * len(mels), device=model.device), None
        ended = torch.zeros(len(mels), dtype=torch.bool, device=model.device)
        steps: list[Tensor] = []
        while len(steps) < limit and not ended.all():
            step = model(encoder_outputs=heard, decoder_input_ids=tokens, cache=cache, use_cache=True)
            logits, cache = step.logits[:, -1], step.cache
            logits[:, self.end + 1 :] = -torch.inf  # languages, tasks and times
            logits[:, config.suppress_tokens or []] = -torch.inf
            if not steps:
                logits[:, config.begin_suppress_tokens or []] = -torch.inf
            tokens = logits.argmax(-1).masked_fill(ended, self.end)[:, None]
            ended = tokens[:, 0] == self.end
            steps.append(tokens)
        return [[token for token in row if token != self.end] for row in torch.cat(steps, dim=1).tolist()]


class Int8Engine:
    """CTranslate2, the engine of faster-whisper, on the CPU."""

    def __init__(self, folder: Path, marks: range) -> None:
        import ctranslate2

        self.suppressed = [-1, *marks]  # -1 stands for the checkpoint's own list
        self.model = ctranslate2.models.Whisper(
            str(_converted(folder)), compute_type="int8", intra_threads=torch.get_num_threads()
        )

    def decode(self, mels: Tensor, prompt: list[int], limit: int) -> list[list[int]]:
        import ctranslate2

        results = self.model.generate(
            ctranslate2.StorageView.from_array(mels.contiguous().numpy()),
            [prompt] * len(mels),
            beam_size=1,
            max_length=2 * limit,  # it writes at most half of this
            suppress_tokens=self.suppressed,
        )
        return [result.sequences_ids[0] for result in results]


def _converted(folder: Path) -> Path:
    """The checkpoint in CTranslate2's format, which is kept in huggingface_hub's cache of assets."""
    import ctranslate2
    from ctranslate2.converters import TransformersConverter

    cache = cached_assets_path("ethai-asr", "ctranslate2", ctranslate2.__version__)
    converted = cache / digest([folder])
    if not converted.exists():
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            partial = Path(
                TransformersConverter(str(folder)).convert(f"{scratch}/model", quantization="int8")
            )
            if not converted.exists():  # another process may have been quicker
                partial.rename(converted)
    return converted
