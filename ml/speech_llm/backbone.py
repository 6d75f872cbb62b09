"""The causal LM that reads speech embeddings and writes their transcript."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from jinja2 import TemplateError
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    AutoConfig,
    AutoModelForCausalLM,
    AutoTokenizer,
    BitsAndBytesConfig,
    GenerationConfig,
)

from ml.errors import UserError
from ml.files import read_json
from ml.models.device import Precision, autocast, best_device, number_type
from ml.models.hub import fetch, pinned
from ml.models.padding import Padded
from ml.speech_llm.prompt import Prompt
from ml.speech_llm.settings import LlmMemory

MEMORY = "memory.json"


@dataclass
class Backbone:
    llm: Any
    tokeniser: Any
    prompt: Prompt

    @classmethod
    def load(cls, folder: Path, prompt: Prompt | str, precision: Precision = "auto") -> "Backbone":
        """`prompt` is a saved one, or the instruction for a new one."""
        memory = LlmMemory(**read_json(folder / MEMORY)) if (folder / MEMORY).exists() else LlmMemory()
        weights, dtype = fetch(*pinned(folder)), number_type(precision)
        quantisation = {"quantization_config": _four_bits(dtype)} if memory.four_bit else {}
        llm: Any = AutoModelForCausalLM.from_pretrained(
            weights, dtype=dtype, device_map=best_device(), **quantisation
        )
        for module in llm.modules():  # once bitsandbytes repacks a layer for the CPU, gradients stop at it
            if hasattr(module, "support_avx512bf16_for_cpu"):
                module.support_avx512bf16_for_cpu = False
        if memory.gradient_checkpointing:
            llm.activation_checkpointing_enable({"use_reentrant": False})
        tokeniser = AutoTokenizer.from_pretrained(weights)
        if isinstance(prompt, str):
            stops = llm.generation_config.eos_token_id
            prompt = Prompt.of(tokeniser, prompt, stops if isinstance(stops, list) else [])
        llm.generation_config = GenerationConfig()  # a chat model's own may sample or penalise repeats
        return cls(llm.requires_grad_(False), tokeniser, prompt)

    def spell(self, text: str) -> list[int]:
        """A label's tokens. Text that looks like a special token stays text."""
        tokens: list[int] = self.tokeniser.encode(text, add_special_tokens=False, split_special_tokens=True)
        return tokens

    def embed(self, tokens: Sequence[int]) -> Tensor:
        """(tokens, width)"""
        return self.llm.get_input_embeddings()(torch.tensor(tokens, dtype=torch.long, device=self.llm.device))

    def prompted(self, speech: Padded) -> list[Tensor]:
        """Each clip's (tokens, width) embeddings, up to where its transcript begins."""
        before, after = self.embed(self.prompt.before), self.embed(self.prompt.after)
        return [torch.cat([before, clip.to(before.dtype), after]) for clip in speech.rows()]

    def loss(self, speech: Padded, texts: Sequence[str]) -> Tensor:
        """The mean cross-entropy of the transcripts' tokens. Logits are computed for those alone."""
        questions = self.prompted(speech)
        answers = [
            [*self.spell(text), self.prompt.stops[0]][: self._room_after(question)]
            for text, question in zip(texts, questions, strict=True)
        ]
        rows = [
            torch.cat([question, self.embed(answer[:-1])])
            for question, answer in zip(questions, answers, strict=True)
        ]
        with autocast(self.llm.dtype):  # padding follows the text, so causal attention needs no mask
            states = self.llm.base_model(inputs_embeds=Padded.of(rows).values, use_cache=False)[0]
            answering = [
                state[len(row) - len(answer) : len(row)]
                for state, row, answer in zip(states, rows, answers, strict=True)
            ]
            logits = self.llm.get_output_embeddings()(torch.cat(answering))
        targets = torch.tensor([token for answer in answers for token in answer], device=logits.device)
        return functional.cross_entropy(logits.float(), targets)

    def write(self, speech: Padded, limits: Sequence[int]) -> list[str | None]:
        """Greedy transcripts, and None for a clip whose text has not ended within its limit of tokens."""
        questions = self.prompted(speech)
        real = [torch.ones(len(row), dtype=torch.long, device=row.device) for row in questions]
        stops = self.prompt.stops
        rows = self.llm.generate(
            inputs_embeds=pad_sequence(questions, batch_first=True, padding_side="left"),
            attention_mask=pad_sequence(real, batch_first=True, padding_side="left"),
            generation_config=GenerationConfig(
                max_new_tokens=min(max(limits), *map(self._room_after, questions)),
                do_sample=False,
                eos_token_id=stops,
                pad_token_id=stops[0],
            ),
        )
        texts: list[str | None] = []
        for row, limit in zip(rows.tolist(), limits, strict=True):
            end = next((place for place, token in enumerate(row[:limit]) if token in stops), None)
            texts.append(None if end is None else self.tokeniser.decode(row[:end], skip_special_tokens=True))
        return texts

    def _room_after(self, question: Tensor) -> int:
        """How many tokens can follow. GPT-2, for one, has only 1,024 positions."""
        room: int = getattr(self.llm.config, "max_position_embeddings", sys.maxsize) - len(question)
        if room < 1:
            raise UserError("A clip has more frames than the LLM has positions. Lower data.max_clip_seconds.")
        return room


def check_llm(folder: Path, memory: LlmMemory) -> None:
    """Finds at the start of a run what would otherwise stop it after days of refinement."""
    try:
        causal = type(AutoConfig.from_pretrained(folder)) in MODEL_FOR_CAUSAL_LM_MAPPING
        prompt = Prompt.of(AutoTokenizer.from_pretrained(folder), "Transcribe.")
    except (OSError, ValueError, TemplateError) as error:
        raise UserError(
            f"{folder} is no LLM that transformers can load: {str(error).splitlines()[0]}"
        ) from None
    if not causal or None in prompt.stops:
        raise UserError(f"{folder} is not a causal language model with an end token. Check llm.name.")
    if memory.four_bit:
        _four_bits(torch.float32)


def _four_bits(dtype: torch.dtype) -> BitsAndBytesConfig:
    if not find_spec("bitsandbytes"):
        raise UserError(
            "llm.memory.four_bit needs bitsandbytes. Run `pip install '.[four-bit]'` in the checkout."
        )
    return BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=dtype)
