"""Two ways to decode a Whisper greedily. Both take the prompt from us, whatever the checkpoint forces."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from ml.files import digest
from ml.models.converted import converted
from ml.whisper.window import encode

_ENCODED_AT_ONCE_FRAMES = 3000  # the attention of more would not fit a CPU's cache


class Engine(Protocol):
    def decode(self, mels: Tensor, prompt: list[int], limit: int) -> list[list[int]]:
        """Log-mels (batch, bins, time) → up to `limit` tokens for each clip, between prompt and end."""


@dataclass(frozen=True)
class TorchEngine:
    model: Any
    end: int

    def decode(self, mels: Tensor, prompt: list[int], limit: int) -> list[list[int]]:
        model, config = self.model, self.model.generation_config
        heard = encode(model, mels)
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

    def __init__(self, folder: Path, marks: range, batch_per_core: bool) -> None:
        """Short windows are too little work to share among cores, so each core takes batches of its own."""
        import ctranslate2

        self.batch_per_core, cores = batch_per_core, torch.get_num_threads()
        self.suppressed = [-1, *marks]  # -1 stands for the checkpoint's own list

        def write(out: Path) -> None:
            ctranslate2.converters.TransformersConverter(str(folder)).convert(
                str(out), None, "int8", force=True
            )

        batches, threads = (cores, 1) if batch_per_core else (1, cores)
        load = partial(
            ctranslate2.models.Whisper, compute_type="int8", inter_threads=batches, intra_threads=threads
        )
        self.model = converted("ctranslate2", ctranslate2.__version__, digest([folder]), write, load)
        torch.set_num_threads(cores)  # loading sets OpenMP's, which PyTorch shares

    def decode(self, mels: Tensor, prompt: list[int], limit: int) -> list[list[int]]:
        import ctranslate2

        view = ctranslate2.StorageView.from_array
        parts = mels.cpu().contiguous().split(_ENCODED_AT_ONCE_FRAMES // mels.shape[2])
        heard = np.concatenate([np.array(self.model.encode(view(part.numpy()))) for part in parts])
        results = self.model.generate(
            view(heard),
            [prompt] * len(mels),
            beam_size=1,
            max_length=2 * limit,  # it writes at most half of this
            suppress_tokens=self.suppressed,
        )
        return [result.sequences_ids[0] for result in results]
