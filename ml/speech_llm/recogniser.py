"""The speech LLM: frozen encoder → compression → adapter → projector → LLM."""

import dataclasses
import shutil
from dataclasses import dataclass
from pathlib import Path

import torch
from peft import LoraConfig, get_peft_model_state_dict, inject_adapter_in_model, set_peft_model_state_dict
from peft.tuners.lora import LoraLayer
from safetensors.torch import load_file, save_file

from ml.audio.speech import Speech
from ml.compression.cosine import drop_similar_frames
from ml.models.device import Precision, best_device
from ml.models.folder import read_description, write_description
from ml.models.padding import Padded
from ml.speech_llm.adapter import Adapter, Projector
from ml.speech_llm.backbone import Backbone
from ml.speech_llm.prompt import Prompt
from ml.speech_llm.settings import AdapterShape, LoraShape
from ml.zipformer.recogniser import ZipformerRecogniser

PROJECTOR = "projector.safetensors"

_SPARE_TOKENS = 8


@dataclass
class SpeechLlm:
    zipformer: ZipformerRecogniser
    adapter: Adapter
    projector: Projector
    backbone: Backbone
    llm_folder: Path
    lora: LoraShape | None = None
    theta: float | None = None
    # How many clips the LLM has looped on. The Zipformer's text stands in for those.
    loops: int = 0

    @classmethod
    def untrained(
        cls,
        zipformer: ZipformerRecogniser,
        llm_folder: Path,
        shape: AdapterShape,
        prompt: Prompt | str,
        precision: Precision = "auto",
    ) -> "SpeechLlm":
        backbone = Backbone.load(llm_folder, prompt, precision)
        width = zipformer.model.requires_grad_(False).shape.output_width
        adapter = Adapter(width, shape).to(best_device()).eval()
        projector = Projector(width, backbone.llm.get_input_embeddings().weight).to(best_device())
        return cls(zipformer, adapter, projector, backbone, llm_folder)

    @classmethod
    def load(cls, folder: Path, precision: Precision = "auto") -> "SpeechLlm":
        saved = read_description(folder)
        zipformer = dataclasses.replace(ZipformerRecogniser.load(folder / "zipformer"), precision=precision)
        shape, prompt = AdapterShape(**saved["adapter"]), Prompt(**saved["prompt"])
        model = cls.untrained(zipformer, folder / "llm", shape, prompt, precision)
        model.adapter.load_state_dict(load_file(folder / "adapter.safetensors"))
        model.projector.load_state_dict(load_file(folder / PROJECTOR))
        model.theta = saved["theta"]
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
            theta=self.theta,
        )
        self.zipformer.save(folder / "zipformer")
        shutil.copytree(self.llm_folder, folder / "llm", copy_function=shutil.copyfile)
        save_file(self.adapter.state_dict(), folder / "adapter.safetensors")
        save_file(self.projector.state_dict(), folder / PROJECTOR)
        if self.lora:
            weights = get_peft_model_state_dict(self.backbone.llm, save_embedding_layers=False)
            save_file(weights, folder / "lora.safetensors")

    def add_lora(self, shape: LoraShape) -> None:
        config = LoraConfig(r=shape.rank, lora_alpha=shape.alpha, target_modules="all-linear")
        inject_adapter_in_model(config, self.backbone.llm).eval()
        for weight in self.backbone.llm.parameters():
            if weight.requires_grad:  # small updates vanish in bfloat16
                weight.data = weight.data.float()
        self.lora = shape

    def merge_lora(self) -> None:
        """Freezes LoRA and folds it into the LLM's weights, unless four bits would round it away."""
        llm = self.backbone.llm.requires_grad_(False)
        for module in llm.modules():
            if isinstance(module, LoraLayer) and not getattr(llm, "is_quantized", False):
                module.merge()

    @property
    def max_seconds(self) -> float:
        return self.zipformer.max_seconds

    def compress(self, frames: Padded) -> Padded:
        return frames if self.theta is None else drop_similar_frames(frames, self.theta)

    def embed(self, frames: Padded) -> Padded:
        """Encoder frames (batch, time, width) → LLM embeddings (batch, time, the LLM's width)."""
        return Padded(self.projector(self.adapter(frames)), frames.lengths)

    @torch.no_grad()
    def transcribe_batch(self, batch: Speech) -> list[str]:
        """The Zipformer's own reading guards against an LLM that loops, or finds words in noise."""
        frames = self.zipformer.encode(batch)
        drafts = self.zipformer.read(frames)
        limits = [2 * len(self.backbone.spell(draft)) + _SPARE_TOKENS for draft in drafts]
        written = self.backbone.write(self.embed(self.compress(frames)), limits)
        texts = []
        for draft, text in zip(drafts, written, strict=True):
            self.loops += bool(draft) and text is None
            texts.append(text if draft and text is not None else draft)
        return texts


def copy_with_compression(folder: Path, theta: float | None, projector: Path, out: Path) -> None:
    """Writes the model of `folder` at another θ and with another projector, without loading its LLM."""
    shutil.copytree(folder, out, copy_function=shutil.copyfile, dirs_exist_ok=True)
    shutil.copyfile(projector, out / PROJECTOR)
    write_description(out, **{**read_description(folder), "theta": theta})
