"""The speech LLM: frozen encoder → compression → adapter → projector → LLM."""

import dataclasses
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import torch
from peft import LoraConfig, get_peft_model_state_dict, inject_adapter_in_model, set_peft_model_state_dict
from peft.tuners.lora import LoraLayer
from rapidfuzz.distance import Levenshtein
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from ml.audio.speech import Speech
from ml.compression.frames import Downsampler, pool
from ml.compression.strategies import CONVOLUTION, Compression
from ml.models.device import Precision, best_device
from ml.models.folder import read_description, write_description
from ml.models.padding import Padded
from ml.speech_llm.adapter import Adapter, Projector
from ml.speech_llm.backbone import Backbone
from ml.speech_llm.hints import piece_embeddings
from ml.speech_llm.prompt import Prompt
from ml.speech_llm.search import generate, write_greedily
from ml.speech_llm.settings import AdapterShape, LoraShape, Wording
from ml.text.normalise import scoring_text
from ml.zipformer.encoded import Encoded
from ml.zipformer.recogniser import ZipformerRecogniser

_SPARE_TOKENS = 8
_STRAYING_SHARE, _SPARE_EDITS = 0.6, 8


class Written(NamedTuple):
    text: str
    # The LLM broke down, and the Zipformer's text stands in.
    fell_back: bool = False


@dataclass
class SpeechLlm:
    zipformer: ZipformerRecogniser
    adapter: Adapter
    projector: Projector
    backbone: Backbone
    llm_folder: Path
    lora: LoraShape | None = None
    compression: Compression | None = None
    downsampler: Downsampler | None = None
    # Each piece's embedding. With them, the adapter only amends what the Zipformer hears in a frame.
    hints: Tensor | None = None
    # Whether greedy search checks the Zipformer's text many tokens at a time. It changes only the speed.
    draft: bool = True
    # Added to the logit of the draft's next token in greedy search, with speculation or without.
    draft_bonus: float = 0.0
    beam: int = 1
    # How many clips the LLM has broken down on. The Zipformer's text stands in for those.
    loops: int = 0

    @classmethod
    def untrained(
        cls,
        zipformer: ZipformerRecogniser,
        llm_folder: Path,
        shape: AdapterShape,
        prompt: Prompt | Wording,
        precision: Precision = "auto",
        compression: Compression | None = None,
        hints: bool = False,
    ) -> "SpeechLlm":
        backbone = Backbone.load(llm_folder, prompt, precision)
        width = zipformer.model.requires_grad_(False).shape.output_width
        adapter = Adapter(width, shape).to(best_device()).eval()
        projector = Projector(width, backbone.llm.get_input_embeddings().weight).to(best_device())
        convolves = compression and compression.strategy == CONVOLUTION
        downsampler = Downsampler(width).to(best_device()) if convolves else None
        model = cls(zipformer, adapter, projector, backbone, llm_folder, None, compression, downsampler)
        if hints:
            model.hints = piece_embeddings(zipformer, backbone)
            projector.hush()
        return model

    @classmethod
    def load(cls, folder: Path, precision: Precision = "auto") -> "SpeechLlm":
        saved = read_description(folder)
        zipformer = dataclasses.replace(ZipformerRecogniser.load(folder / "zipformer"), precision=precision)
        shape, prompt = AdapterShape(**saved["adapter"]), Prompt(**saved["prompt"])
        compression = saved["compression"] and Compression(**saved["compression"])
        model = cls.untrained(
            zipformer, folder / "llm", shape, prompt, precision, compression, saved["hints"]
        )
        model.draft, model.draft_bonus = saved["draft"], saved["draft_bonus"]
        for name, part in model.listener().items():
            part.load_state_dict(load_file(folder / f"{name}.safetensors"))
        if saved["lora"]:
            model.add_lora(LoraShape(**saved["lora"]))
            set_peft_model_state_dict(model.backbone.llm, load_file(folder / "lora.safetensors"))
            model.merge_lora()
        return model

    def save(self, folder: Path) -> None:
        write_description(
            folder,
            "speech_llm",
            adapter=dataclasses.asdict(self.adapter.shape),
            prompt=dataclasses.asdict(self.backbone.prompt),
            lora=self.lora and dataclasses.asdict(self.lora),
            compression=self.compression and dataclasses.asdict(self.compression),
            hints=self.hints is not None,
            draft=self.draft,
            draft_bonus=self.draft_bonus,
        )
        self.zipformer.save(folder / "zipformer")
        shutil.copytree(self.llm_folder, folder / "llm", copy_function=shutil.copyfile)
        for name, part in self.listener().items():
            save_file(part.state_dict(), folder / f"{name}.safetensors")
        if self.lora:
            weights = get_peft_model_state_dict(self.backbone.llm, save_embedding_layers=False)
            save_file(weights, folder / "lora.safetensors")

    def listener(self) -> dict[str, nn.Module]:
        """The parts between the encoder and the LLM."""
        parts = {"downsampler": self.downsampler, "adapter": self.adapter, "projector": self.projector}
        return {name: part for name, part in parts.items() if part}

    def add_lora(self, shape: LoraShape) -> None:
        config = LoraConfig(r=shape.rank, lora_alpha=shape.alpha, target_modules="all-linear")
        inject_adapter_in_model(config, self.backbone.llm).eval()
        for weight in self.backbone.llm.parameters():
            if weight.requires_grad:  # small updates vanish in bfloat16
                weight.data = weight.data.float()
        self.lora = shape

    def merge_lora(self) -> None:
        """Freezes LoRA and folds it into the LLM's weights, unless four bits would round it away."""
        llm, self.backbone.cached_opening = self.backbone.llm.requires_grad_(False), None
        for module in llm.modules():
            if isinstance(module, LoraLayer) and not getattr(llm, "is_quantized", False):
                module.merge()

    @property
    def max_seconds(self) -> float:
        return self.zipformer.max_seconds

    def embed(self, encoded: Encoded) -> Padded:
        """Encoder frames (batch, time, width) → LLM embeddings (batch, fewer, the LLM's width)."""
        slots = self.compression.slots(encoded) if self.compression else None

        def shortened(frames: Padded) -> Padded:
            return frames if slots is None else pool(frames, slots)

        frames = self.downsampler(encoded.frames) if self.downsampler else shortened(encoded.frames)
        with self.zipformer.autocast():  # the adapter is as wide as the encoder
            embeddings = self.projector(self.adapter(frames)).float()
        if self.hints is not None:
            embeddings = embeddings + shortened(encoded.beliefs()).values @ self.hints
        return Padded(embeddings, frames.lengths)

    def transcribe_batch(self, batch: Speech) -> list[str]:
        return [written.text for written in self.write_batch(batch)]

    @torch.no_grad()
    def write_batch(self, batch: Speech) -> list[Written]:
        return self.write(Encoded.of(self.zipformer, batch))

    @torch.no_grad()
    def write(self, encoded: Encoded) -> list[Written]:
        """The Zipformer's own reading guards against an LLM that loops, answers, or finds words in noise."""
        backbone, speech = self.backbone, self.embed(encoded).rows()
        limits = self.limits(encoded, speech)
        if self.beam > 1:
            found = generate(backbone, speech, limits, self.beam)
        else:
            drafts = list(map(backbone.spell, encoded.texts))
            found = write_greedily(backbone, speech, drafts, limits, self.draft, self.draft_bonus)
        written = [
            _guarded(None if tokens is None else backbone.text(tokens), heard)
            for heard, tokens in zip(encoded.texts, found, strict=True)
        ]
        self.loops += sum(one.fell_back for one in written)
        return written

    def limits(self, encoded: Encoded, speech: list[Tensor]) -> list[int]:
        """Each clip's most tokens. An LLM that writes on has broken down."""
        return [
            min(2 * len(self.backbone.spell(text)) + _SPARE_TOKENS, self.backbone.room_after(clip))
            for text, clip in zip(encoded.texts, speech, strict=True)
        ]


def _guarded(text: str | None, heard: str) -> Written:
    """A text that has little in common with the Zipformer's is a reply to the speech, or an invention."""
    if not heard:
        return Written("")
    spoken = scoring_text(heard)
    if (
        text is None
        or Levenshtein.distance(scoring_text(text), spoken) > _STRAYING_SHARE * len(spoken) + _SPARE_EDITS
    ):
        return Written(heard, fell_back=True)
    return Written(text)
