"""A tiny Llama that learns from text alone, to stand where a pretrained LLM would."""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from tokenizers import Tokenizer, decoders, models
from torch import Tensor
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

from ml.models.device import best_device
from ml.models.padding import Padded
from ml.speech_llm.backbone import Backbone
from ml.speech_llm.hints import PAUSE
from ml.speech_llm.prompt import Prompt
from ml.speech_llm.settings import LlamaShape
from ml.text.thai_nlp import split_words
from ml.training.loop import Trainer
from ml.training.settings import TrainingSettings

_BEGIN, _END, _UNKNOWN = "<s>", "</s>", "<unk>"
_SECONDS_PER_TOKEN = 0.3  # as if spoken, since batches are measured in seconds
_MAX_STUTTER, _MAX_PAUSE = 3, 10
_SCRAMBLED_SHARE = 0.5
_CURRICULUM_SHARE = 0.7


def train_tiny_llama(
    sentences: Sequence[str],
    shape: LlamaShape,
    instruction: str,
    settings: TrainingSettings,
    trainer: Trainer,
    out: Path,
) -> None:
    """Teaches what a large LLM already knows: the language, and how to restate a halting copy of a text."""
    tokeniser = _word_tokeniser([*sentences, instruction, PAUSE], shape.max_words)
    torch.manual_seed(trainer.seed)
    config = LlamaConfig(
        vocab_size=len(tokeniser),
        hidden_size=shape.width,
        intermediate_size=2 * shape.width,
        num_hidden_layers=shape.layers,
        num_attention_heads=shape.heads,
        initializer_range=0.03,
        tie_word_embeddings=True,
        bos_token_id=tokeniser.bos_token_id,
        eos_token_id=tokeniser.eos_token_id,
    )
    llm = LlamaForCausalLM(config).to(best_device())
    backbone = Backbone(llm, tokeniser, Prompt.of(tokeniser, instruction))
    spelt = [backbone.spell(sentence) for sentence in sentences]
    words = np.unique(np.concatenate(spelt))
    (pause,), rng = backbone.spell(PAUSE), np.random.default_rng(trainer.seed)
    lesson = SimpleNamespace(seen=0)

    def loss_of(indices: np.ndarray) -> Tensor:
        # Sentences of random words teach it to trust what it reads over what it expects.
        lines = [
            rng.choice(words, len(spelt[index])) if rng.random() < _SCRAMBLED_SHARE else spelt[index]
            for index in indices
        ]
        lesson.seen += len(indices) * trainer.team.size
        difficulty = min(1.0, lesson.seen / (_CURRICULUM_SHARE * settings.epochs * len(sentences)))
        read = Padded.of([backbone.embed(_halting(line, pause, difficulty**2, rng)) for line in lines])
        return backbone.loss(read, [backbone.tokeniser.decode(line) for line in lines])

    seconds = np.array([len(tokens) for tokens in spelt]) * _SECONDS_PER_TOKEN
    trainer = trainer.carrying((lesson, "seen"), (rng.bit_generator, "state"))
    trainer.train("tiny_llama", llm, loss_of, seconds, settings)
    llm.save_pretrained(out)
    tokeniser.save_pretrained(out)


def _halting(
    line: Sequence[int] | np.ndarray, pause: int, difficulty: float, rng: np.random.Generator
) -> list[int]:
    """Each token a few times over, with pauses around them."""
    tokens = np.full(2 * len(line) + 1, pause)
    tokens[1::2] = line
    counts = rng.uniform(0, 1 + rng.random() * difficulty * _MAX_PAUSE, len(tokens)).astype(int)
    counts[1::2] = rng.uniform(1, 2 + difficulty * (_MAX_STUTTER - 1), len(line))
    counts[2:-1:2] += tokens[1:-2:2] == tokens[3::2]  # or a repeated word would read as a stutter
    return list(tokens.repeat(counts))


def _word_tokeniser(sentences: Sequence[str], max_words: int) -> PreTrainedTokenizerFast:
    """The commonest words are tokens, and bytes spell the rest."""
    counts = Counter(word for sentence in sentences for run in sentence.split() for word in split_words(run))
    words = [(word, math.log(count / counts.total())) for word, count in counts.most_common(max_words)]
    spares = [_UNKNOWN, *(f"<0x{byte:02X}>" for byte in range(256))]
    vocabulary = [*((spare, -100.0) for spare in spares), *words]
    tokeniser = Tokenizer(models.Unigram(vocabulary, unk_id=0, byte_fallback=True))
    tokeniser.decoder = decoders.Sequence([decoders.ByteFallback(), decoders.Fuse()])
    return PreTrainedTokenizerFast(tokenizer_object=tokeniser, bos_token=_BEGIN, eos_token=_END)
