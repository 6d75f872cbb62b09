"""`params.yaml`. Settings that belong to one part of the library are defined beside that part."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from ml.audio.settings import Augmentation
from ml.corpora.demo.settings import DemoSettings
from ml.corpora.settings import CorpusSource, DataSettings
from ml.parallel.settings import SHARD_SECONDS, RaySettings
from ml.refinement.settings import RefinementSettings
from ml.segmenting.settings import SegmentSettings
from ml.serving.settings import PromotionSettings
from ml.settings import Section
from ml.speech_llm.settings import AdapterShape, LlamaShape, LlmMemory, LoraShape, Wording
from ml.training.settings import TrainingSettings
from ml.zipformer.heads import CTC_ONLY, Heads
from ml.zipformer.shape import ZipformerShape

FORMAT_VERSION = 1
SPEECH_LLMS = {"aligned": "aligned_adapter", "lora": "lora_model", "compressed": "compressed_model"}
SYSTEMS = {"anchor": "anchor_model", "zipformer": "best_zipformer", **SPEECH_LLMS}
"""Each system of the report, and its asset."""


class Pretrained(Section):
    name: str = Field(min_length=1)  # a folder, or a name on huggingface.co
    revision: str | None = None

    def folder(self, root: Path) -> Path | None:
        """The folder that `name` is, if it is one. A relative one counts from the workspace."""
        folder = root / Path(self.name).expanduser()
        return folder if folder.is_dir() else None


class ScratchZipformer(Section):
    kind: Literal["scratch"]
    shape: ZipformerShape
    heads: Heads = CTC_ONLY
    vocabulary_size: PositiveInt
    training: TrainingSettings


class IcefallZipformer(Pretrained):
    kind: Literal["icefall"]
    average: PositiveInt = 1  # over this many of its last checkpoints
    ctc: bool = False  # adds a CTC head beside the transducer
    training: TrainingSettings


class TunedWhisper(Pretrained):
    kind: Literal["tuned_whisper"]
    training: TrainingSettings


class PretrainedRecogniser(Pretrained):
    """A Whisper, a transformers CTC model, an icefall checkpoint or a model of another run, as it is."""

    kind: Literal["pretrained"]


class Transcripts(Section):
    """What some other system heard."""

    kind: Literal["transcripts"]
    file: CorpusSource


Baseline = Annotated[PretrainedRecogniser | Transcripts, Field(discriminator="kind")]


class PretrainedLlm(Pretrained):
    kind: Literal["pretrained"]
    memory: LlmMemory = LlmMemory()


class TinyLlama(Section):
    kind: Literal["tiny_llama"]
    text: str  # a file with a sentence on each line
    shape: LlamaShape
    training: TrainingSettings


Llm = Annotated[PretrainedLlm | TinyLlama, Field(discriminator="kind")]


class SpeechLlmSettings(Section):
    instruction: str
    chat_template: bool = True
    adapter: AdapterShape
    hints: bool = False
    warm_start: TrainingSettings | None
    alignment_weight: NonNegativeFloat
    stage1: TrainingSettings
    lora: LoraShape
    stage2: TrainingSettings
    draft_bonus: NonNegativeFloat = 0

    @property
    def wording(self) -> Wording:
        return Wording(self.instruction, self.chat_template)


Mode = Literal["scratch", "fine_tuning", "inference"]


class CompressionSettings(Section):
    """Where a key is left out, the paper's way applies."""

    strategy: Literal["tokens", "merge", "cosine", "convolution"] = "cosine"
    mode: Mode = "fine_tuning"
    # The candidates: θ as it is given, and the θ that keeps each share of dev's frames.
    thetas: list[Annotated[float, Field(ge=-1, le=1)]] = Field(default_factory=list)
    frame_shares: list[Annotated[float, Field(gt=0, lt=1)]]
    draft: bool = False
    hours: PositiveFloat  # of training clips for each candidate's projector
    training: TrainingSettings

    @model_validator(mode="after")
    def _a_convolution_is_trained(self) -> "CompressionSettings":
        if self.strategy == "convolution" and self.mode != "scratch":
            raise ValueError("the convolution is trained with the adapter: set mode to scratch")
        return self


class Settings(Section):
    format_version: Literal[1]
    seed: NonNegativeInt = Field(lt=2**32)
    language: str = Field(pattern=r"^[a-z]{2,3}$")
    needs_gpu: bool = False
    cache_filterbanks: bool = True
    checkpoint_seconds: NonNegativeFloat = 300  # the most training that a crash loses
    workers: PositiveInt | None = None  # by default every GPU, or every core
    shard_seconds: PositiveFloat = SHARD_SECONDS
    ray: RaySettings = RaySettings()
    fsdp: bool = False
    tracking_uri: str | None = None
    demo: DemoSettings | None = None
    data: DataSettings
    segments: SegmentSettings = SegmentSettings()
    aligner: TrainingSettings | None = None  # by default, that of `zipformer`
    augmentation: Augmentation = Augmentation()
    zipformer: ScratchZipformer | IcefallZipformer = Field(discriminator="kind")
    anchor: ScratchZipformer | TunedWhisper | PretrainedRecogniser | Transcripts = Field(discriminator="kind")
    refinement: RefinementSettings
    last_pass: TrainingSettings | None = None  # of the best round's Zipformer, over the precise clips
    llm: Llm | None  # without one, the Zipformer is the final model
    speech_llm: SpeechLlmSettings
    compression: CompressionSettings
    study_backbones: dict[str, Llm] = Field(default_factory=dict)  # by default, `llm`
    baselines: dict[str, Baseline]
    promotion: PromotionSettings = PromotionSettings()

    @model_validator(mode="after")
    def _parts_agree(self) -> "Settings":
        if taken := self.baselines.keys() & {*SYSTEMS, "key", "reference"}:
            raise ValueError(f"a baseline cannot be named {min(taken)}: the report uses that name")
        if (
            isinstance(self.anchor, ScratchZipformer | TunedWhisper)
            and self.data.weak
            and not self.data.precise
        ):
            raise ValueError("the anchor trains on precise clips, and data.precise names none")
        if self.last_pass and not self.data.precise:
            raise ValueError("last_pass trains on precise clips, and data.precise names none")
        llms = [self.llm, *self.study_backbones.values()]
        if self.fsdp and any(isinstance(llm, PretrainedLlm) and llm.memory.four_bit for llm in llms):
            raise ValueError("fsdp cannot shard an LLM in four bits: turn off one of them")
        return self

    def states(self, key: str) -> bool:
        """Whether the file has a dotted key, which is otherwise at its default."""
        section = self.model_dump(exclude_unset=True)
        *parents, last = key.split(".")
        for parent in parents:
            section = section[parent]
        return last in section

    def values_of(self, keys: tuple[str, ...]) -> dict[str, Any]:
        """The settings under some dotted keys."""
        values = {}
        for key in keys:
            value = self.model_dump(mode="json")
            for part in key.split("."):
                value = value[part]
            values[key] = value
        return values
