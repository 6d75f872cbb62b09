"""Models of the real shapes with random weights, and noise for them to hear."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from tokenizers import Tokenizer, models
from transformers import (
    AutoModelForCausalLM,
    LlamaConfig,
    PreTrainedTokenizerFast,
    WhisperConfig,
    WhisperFeatureExtractor,
    WhisperForConditionalGeneration,
)

from ml.audio.fbank import FRAMES_PER_SECOND, MEL_BINS, RATE_HZ
from ml.audio.speech import Examples, Featured, Waveforms
from ml.models.device import best_device, number_type
from ml.speech_llm.adapter import Adapter, Projector
from ml.speech_llm.backbone import Backbone
from ml.speech_llm.prompt import Prompt
from ml.speech_llm.recogniser import SpeechLlm
from ml.speech_llm.settings import AdapterShape
from ml.text.pieces import train_pieces
from ml.whisper.engines import TorchEngine
from ml.whisper.recogniser import WhisperRecogniser, WhisperText
from ml.zipformer.ctc import BLANK
from ml.zipformer.heads import Heads
from ml.zipformer.model import FRAME_SECONDS, Zipformer
from ml.zipformer.recogniser import ZipformerRecogniser
from ml.zipformer.shape import ZipformerShape

LARGE = ZipformerShape(
    downsampling=(1, 2, 4, 8, 4, 2),
    layers=(2, 2, 4, 5, 4, 2),
    width=(192, 256, 512, 768, 512, 256),
    feedforward=(512, 768, 1536, 2048, 1536, 768),
    heads=(4, 4, 4, 8, 4, 4),
    kernel=(31, 31, 15, 15, 15, 31),
)
TINY = ZipformerShape((1, 2), (1, 1), (32, 48), (64, 64), (2, 2), (7, 7))
# Width and layers, and for a Llama the width of its feed-forward layers.
WHISPERS = {"medium": (1024, 24), "large": (1280, 32)}
LLAMAS = {"3B": (3072, 28, 8192), "8B": (4096, 32, 14_336)}

CLIP_SECONDS = 2, 7.14  # the mean is that of the paper's pool
TOKENS_PER_SECOND = 6.5  # of the Zipformer and of the LLM
WHISPER_STEPS = 100  # a batch goes on until its longest text ends
PROMPT_TOKENS = 35, 5  # before and after the speech, in Llama 3's chat template
_LETTERS = [
    chr(code) for code in range(0x4E00, 0x4E00 + 1990)
]  # each is one token, as in a vocabulary of 2,000


def whisper_config(width: int, layers: int) -> WhisperConfig:
    sizes = {"layers": layers, "attention_heads": width // 64, "ffn_dim": 4 * width}
    both = {f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sizes.items()}
    return WhisperConfig(d_model=width, **both)


def llama_config(width: int, layers: int, hidden: int, vocabulary_size: int = 128_256) -> LlamaConfig:
    heads = width // 128
    return LlamaConfig(
        vocab_size=vocabulary_size,
        hidden_size=width,
        intermediate_size=hidden,
        num_hidden_layers=layers,
        num_attention_heads=heads,
        num_key_value_heads=min(heads, 8),
    )


@dataclass(frozen=True)
class StandIns:
    # For a rehearsal on a CPU.
    tiny: bool

    def examples(self, total_seconds: float) -> Examples:
        rng = np.random.default_rng(0)
        seconds = rng.uniform(*CLIP_SECONDS, 2 if self.tiny else int(total_seconds / np.mean(CLIP_SECONDS)))
        noise = rng.normal(0, 0.1, RATE_HZ * 8).astype(np.float32)
        speech = Featured(
            Waveforms([noise[: int(RATE_HZ * one)] for one in seconds]),
            [torch.randn(int(FRAMES_PER_SECOND * one), MEL_BINS) for one in seconds],
        )
        letters = np.array(_LETTERS)
        return Examples(
            speech, ["".join(rng.choice(letters, int(TOKENS_PER_SECOND * one))) for one in seconds]
        )

    def zipformer(self, heads: Heads) -> ZipformerRecogniser:
        pieces = train_pieces(_LETTERS, 2000)
        with best_device():
            model = Zipformer(TINY if self.tiny else LARGE, len(pieces), heads)
        return ZipformerRecogniser(model.eval(), pieces)

    @cached_property
    def transducer(self) -> ZipformerRecogniser:
        """The blank's bias is bisected until it writes as often as a trained one."""
        zipformer = self.zipformer(Heads(ctc=False, transducer=True))
        with torch.no_grad():
            frames, joiner = zipformer.encode(self.examples(100).speech), zipformer.model.joiner
            heard = joiner.encoder_proj(frames.values[frames.mask()])
            joiner.encoder_proj.weight /= heard.std()
            for step in 8 * 0.5 ** np.arange(12):
                written = (zipformer.align(frames).pieces != BLANK).sum() / len(heard)
                too_many = written > TOKENS_PER_SECOND * FRAME_SECONDS
                joiner.output_linear.bias[BLANK] += step if too_many else -step
        return zipformer

    def whisper(self, size: str) -> WhisperRecogniser:
        """Random weights never write the end of a text."""
        config = whisper_config(*((64, 1) if self.tiny else WHISPERS[size]))
        with best_device():
            model = WhisperForConditionalGeneration(config)
        engine = TorchEngine(model.to(number_type("auto")).eval(), model.config.eos_token_id)
        mute = SimpleNamespace(decode=lambda tokens: "")
        text = WhisperText(mute, [model.config.decoder_start_token_id], 3 if self.tiny else WHISPER_STEPS)
        return WhisperRecogniser(engine, WhisperFeatureExtractor(), text)

    def speech_llm(self, size: str) -> SpeechLlm:
        config = llama_config(128, 1, 64, 3000) if self.tiny else llama_config(*LLAMAS[size])
        vocabulary = [(token, -1.0) for token in ("<unk>", "</s>", *_LETTERS)]
        tokeniser = PreTrainedTokenizerFast(tokenizer_object=Tokenizer(models.Unigram(vocabulary, unk_id=0)))
        prompt = Prompt(*(list(range(2, 2 + count)) for count in PROMPT_TOKENS), stops=[1])
        heard = self.transducer.model.shape.output_width
        with best_device():
            llm = AutoModelForCausalLM.from_config(config, dtype=number_type("auto"))
            adapter = Adapter(heard, AdapterShape(heads=8)).eval()
            projector = Projector(heard, llm.get_input_embeddings().weight)
        backbone = Backbone(llm.eval().requires_grad_(False), tokeniser, prompt)
        return SpeechLlm(self.transducer, adapter, projector, backbone, Path())
