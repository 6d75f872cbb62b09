"""Counts the arithmetic of each of the `paper` profile's models, for ml/planning/paper.py.

    python -m benchmarks.paper_work

PyTorch's counter follows one mean clip through each architecture: the Zipformer with random weights, and the
others on the meta device. Nothing is downloaded. The status is 1 if a stored count is off by more than 1%.
"""

import sys
from collections.abc import Callable

import numpy as np
import torch
from peft import LoraConfig, inject_adapter_in_model
from torch.utils.flop_counter import FlopCounterMode
from transformers import LlamaForCausalLM, WhisperForConditionalGeneration

from benchmarks.gpu.stand_ins import LARGE, LLAMAS, WHISPERS, llama_config, whisper_config
from ml.audio.fbank import FRAMES_PER_SECOND, MEL_BINS
from ml.models.padding import Padded
from ml.planning import paper
from ml.speech_llm.adapter import Adapter
from ml.speech_llm.settings import AdapterShape
from ml.zipformer.heads import Heads
from ml.zipformer.losses import training_loss
from ml.zipformer.model import FRAME_SECONDS, Zipformer

FRAMES, PROMPT_TOKENS = round(paper.CLIP_SECONDS / FRAME_SECONDS), 6


def gigaflops(work: Callable[[], object]) -> float:
    with FlopCounterMode(display=False) as counter:
        work()
    return counter.get_total_flops() / 1e9


def zipformer() -> dict[str, float]:
    model = Zipformer(LARGE, 2000, Heads(transducer=True, ctc=False))
    clip = Padded.of([torch.randn(round(paper.CLIP_SECONDS * FRAMES_PER_SECOND), MEL_BINS)])
    label = np.random.default_rng(0).integers(3, 2000, paper.LLM_TOKENS).tolist()
    return {
        "zipformer": gigaflops(lambda: model.encode(clip)),
        "train zipformer": gigaflops(lambda: training_loss(model, model.encode(clip), [label], 0).backward()),
    }


def whisper(size: str) -> float:
    with torch.device("meta"):
        model = WhisperForConditionalGeneration(whisper_config(*WHISPERS[size])).eval()
        tokens, mask = torch.zeros(1, paper.WHISPER_TOKENS, dtype=torch.long), _mask(paper.WHISPER_TOKENS)
        return gigaflops(
            lambda: model(torch.zeros(1, 80, 3000), decoder_input_ids=tokens, decoder_attention_mask=mask)
        )


def llama() -> dict[str, float]:
    """Activation checkpointing runs the LLM's layers forwards a second time."""
    config = llama_config(*LLAMAS["8B"])
    length = FRAMES + PROMPT_TOKENS + paper.LLM_TOKENS
    with torch.device("meta"):
        llm, adapter = LlamaForCausalLM(config).requires_grad_(False), Adapter(768, AdapterShape(heads=8))
        frames = Padded(torch.zeros(1, FRAMES, 768), torch.tensor([FRAMES]))

        def layers() -> torch.Tensor:
            inputs = torch.zeros(1, length, 4096, requires_grad=True)
            return llm.model(inputs_embeds=inputs, attention_mask=_mask(length), use_cache=False)[0]

        def forwards() -> torch.Tensor:
            return adapter(frames).sum() + llm.lm_head(layers()[:, -paper.LLM_TOKENS :]).sum()

        def step() -> float:
            return gigaflops(lambda: forwards().backward()) + gigaflops(layers)

        found = {"speech llm": gigaflops(forwards), "stage 1": step()}
        inject_adapter_in_model(LoraConfig(r=64, target_modules="all-linear"), llm)
        return found | {"stage 2": step()}


def _mask(length: int) -> torch.Tensor:
    return torch.zeros(1, 1, length, length)


if __name__ == "__main__":
    counts = zipformer() | {f"whisper {size}": whisper(size) for size in WHISPERS} | llama()
    for work, count in counts.items():
        print(f"{work:16} {count:8.1f} GFLOP for a clip")
    sys.exit(int(any(abs(paper.GIGAFLOPS[work] / count - 1) > 0.01 for work, count in counts.items())))
