"""The causal LM that reads speech embeddings and writes their transcript."""

import inspect
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from jinja2 import TemplateError
from torch import Tensor
from torch.nn import functional
from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    AutoConfig,
    AutoModelForCausalLM,
    AutoTokenizer,
    BitsAndBytesConfig,
    DynamicCache,
    GenerationConfig,
)

from ml.errors import UserError
from ml.files import read_json
from ml.models.device import Precision, autocast, best_device, number_type
from ml.models.hub import INSTALLED_CODE_ONLY, fetch, pinned
from ml.models.padding import Padded
from ml.speech_llm.packing import OPENING, Rows, pack
from ml.speech_llm.prompt import Prompt
from ml.speech_llm.quick_passes import quick_passes
from ml.speech_llm.settings import LlmMemory, Wording

MEMORY = "memory.json"


@dataclass
class Backbone:
    llm: Any
    tokeniser: Any
    prompt: Prompt
    cached_opening: DynamicCache | None = None

    @classmethod
    def load(cls, folder: Path, prompt: Prompt | Wording, precision: Precision = "auto") -> "Backbone":
        memory = LlmMemory(**read_json(folder / MEMORY)) if (folder / MEMORY).exists() else LlmMemory()
        weights, dtype = fetch(*pinned(folder)), number_type(precision)
        quantisation = {"quantization_config": _four_bits(dtype)} if memory.four_bit else {}
        llm: Any = AutoModelForCausalLM.from_pretrained(
            weights, dtype=dtype, device_map=best_device(), **quantisation, **INSTALLED_CODE_ONLY
        )
        _require_plain_attention(llm.config, type(llm))
        for module in llm.modules():  # once bitsandbytes repacks a layer for the CPU, gradients stop at it
            if hasattr(module, "support_avx512bf16_for_cpu"):
                module.support_avx512bf16_for_cpu = False
        if memory.gradient_checkpointing:
            llm.activation_checkpointing_enable({"use_reentrant": False})
        tokeniser = AutoTokenizer.from_pretrained(weights)
        if isinstance(prompt, Wording):
            stops = llm.generation_config.eos_token_id
            prompt = Prompt.of(
                tokeniser, prompt.instruction, stops if isinstance(stops, list) else [], prompt.chat_template
            )
        llm.generation_config = GenerationConfig()  # a chat model's own may sample or penalise repeats
        return cls(llm.requires_grad_(False), tokeniser, prompt)

    def spell(self, text: str) -> list[int]:
        """A label's tokens. Text that looks like a special token stays text."""
        tokens: list[int] = self.tokeniser.encode(text, add_special_tokens=False, split_special_tokens=True)
        return tokens

    def embed(self, tokens: Sequence[int]) -> Tensor:
        """(tokens, width)"""
        return self.llm.get_input_embeddings()(torch.tensor(tokens, dtype=torch.long, device=self.llm.device))

    def text(self, tokens: Sequence[int]) -> str:
        return str(self.tokeniser.decode(tokens, skip_special_tokens=True))

    def question(self, speech: Tensor, answer: Sequence[int] = ()) -> Tensor:
        """One clip's (frames, width) → all that follows the prompt's opening, with the start of an answer."""
        return torch.cat([speech.to(self.llm.dtype), self.embed([*self.prompt.after, *answer])])

    @torch.no_grad()
    def opening(self) -> DynamicCache:
        """The keys and values of the prompt's opening, computed once between trainings."""
        if self.cached_opening is None:
            cache = DynamicCache()
            self.llm.base_model(
                inputs_embeds=self.embed(self.prompt.before)[None], cache=cache, use_cache=True
            )
            self.cached_opening = cache
        return self.cached_opening

    @contextmanager
    def training(self) -> Iterator[None]:
        """Makes `loss` and its gradient quick."""
        usual = self.llm.config._attn_implementation
        if self.llm.device.type == "cpu":  # where fused attention is slow to run backwards
            self.llm.set_attn_implementation("eager")
        try:
            with quick_passes(self.llm):
                yield
        finally:
            self.llm.set_attn_implementation(usual)

    def loss(self, speech: Padded, texts: Sequence[str]) -> Tensor:
        """The mean cross-entropy of the transcripts' tokens. Logits are computed for those alone."""
        self.cached_opening, clips, opening = None, speech.rows(), len(self.prompt.before)
        answers = [
            [*self.spell(text), self.prompt.stops[0]][: self.room_after(clip)]
            for text, clip in zip(texts, clips, strict=True)
        ]
        inputs = [self.question(clip, answer[:-1]) for clip, answer in zip(clips, answers, strict=True)]
        rows = Rows(self.llm, pack(list(map(len, inputs)), opening, speech.values.shape[2]), opening)
        with autocast(self.llm.dtype):
            states = rows.feed({OPENING: self.embed(self.prompt.before), **dict(enumerate(inputs))})
            answering = [states[clip][-len(answer) :] for clip, answer in enumerate(answers)]
            logits = self.llm.get_output_embeddings()(torch.cat(answering))
        targets = torch.tensor([token for answer in answers for token in answer], device=logits.device)
        return functional.cross_entropy(logits.float(), targets)

    def room_after(self, speech: Tensor) -> int:
        """How many tokens can follow a clip. GPT-2, for one, has only 1,024 positions."""
        positions: int = getattr(self.llm.config, "max_position_embeddings", sys.maxsize)
        room = positions - len(self.prompt.before) - len(speech) - len(self.prompt.after)
        if room < 1:
            raise UserError("A clip has more frames than the LLM has positions. Lower data.max_clip_seconds.")
        return room


def check_llm(folder: Path, memory: LlmMemory) -> None:
    """Finds at the start of a run what would otherwise stop it after days of refinement."""
    try:
        config = AutoConfig.from_pretrained(folder)
        prompt = Prompt.of(AutoTokenizer.from_pretrained(folder), "Transcribe.")
    except (OSError, ValueError, TemplateError) as error:
        raise UserError(
            f"{folder} is no LLM that transformers can load: {str(error).splitlines()[0]}"
        ) from None
    if type(config) not in MODEL_FOR_CAUSAL_LM_MAPPING or None in prompt.stops:
        raise UserError(f"{folder} is not a causal language model with an end token. Check llm.name.")
    _require_plain_attention(config, MODEL_FOR_CAUSAL_LM_MAPPING[type(config)])
    if memory.four_bit:
        _four_bits(torch.float32)


def _require_plain_attention(config: Any, architecture: Any) -> None:
    """A recurrent layer or ALiBi would let the clips that share a row hear one another."""
    text = config.get_text_config()
    layers = {kind for key in ("layer_types", "layers_block_type") for kind in getattr(text, key, None) or ()}
    if (
        layers - {"full_attention", "sliding_attention"}
        or getattr(config, "alibi", False)
        or "position_ids" not in inspect.signature(architecture.forward).parameters
    ):
        raise UserError(
            f"The LLM is a {config.model_type}, which has recurrent layers or ALiBi. "
            "Name a plain Transformer, such as a Llama, Qwen, Gemma or GPT-2, as llm.name."
        )


def _four_bits(dtype: torch.dtype) -> BitsAndBytesConfig:
    if not find_spec("bitsandbytes"):
        raise UserError(
            "llm.memory.four_bit needs bitsandbytes. Run `pip install '.[four-bit]'` in the checkout."
        )
    return BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=dtype)
