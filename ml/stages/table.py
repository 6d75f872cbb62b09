"""Every stage of the pipeline, described once. The Dagster assets and `dvc.yaml` both come from here."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ml.stages.settings import SYSTEMS, Pretrained, PretrainedRecogniser, Settings, TinyLlama, Transcripts

TRAIN_CLIPS, TRAIN_LABELS = "raw_corpora/train/clips.parquet", "raw_corpora/train/labels.parquet"
DEV = "raw_corpora/dev"

_LISTENING = (
    "stages/pool.py",
    "stages/keyed.py",
    "stages/locating.py",
    "audio",
    "text",
    "models",
    "training",
    "zipformer",
)
_ZIPFORMER = (*_LISTENING, "stages/starting.py", "evaluation")
_ANCHOR = (*_LISTENING, "stages/starting.py", "whisper", "speech_llm", "compression/cosine.py")
_SPEECH_LLM = (*_LISTENING, "speech_llm", "compression", "evaluation")


@dataclass(frozen=True)
class Stage:
    """Writes the folder `artifacts/<name>`."""

    name: str
    group: str
    description: str
    # `module:function` in `ml.stages`, imported only when the stage runs.
    function: str
    # What it reads: under `artifacts`, in `params.yaml`, and in `ml` beside its own module.
    inputs: tuple[str, ...]
    settings: tuple[str, ...]
    code: tuple[str, ...]
    arguments: dict[str, int] = field(default_factory=dict)
    # Files and folders of the user's that it reads, where they exist: a model's name may be either.
    sources: tuple[str, ...] = ()
    # Files of its output that are copied to `reports`.
    published: tuple[str, ...] = ()

    @property
    def upstream(self) -> list[str]:
        return list(dict.fromkeys(path.partition("/")[0] for path in self.inputs))

    @property
    def all_code(self) -> list[str]:
        return [f"stages/{self.function.partition(':')[0]}.py", *self.code]


def stage_table(settings: Settings) -> dict[str, Stage]:
    """The stages by name, each after those that it reads."""
    groups = (_corpora, _anchor, _refinement, _speech_llm, _compression, _evaluation)
    return {stage.name: stage for group in groups for stage in group(settings)}


def labels_of_round(number: int) -> str:
    """The labels that `zipformer_iter<number>` trains on."""
    return f"refined_labels_iter{number}/labels.parquet" if number else TRAIN_LABELS


def _corpora(settings: Settings) -> Iterator[Stage]:
    if settings.demo:
        yield Stage(
            "demo_corpus",
            "corpora",
            "Synthetic Thai speech, with damaged labels for most of it.",
            "demo:generate_demo",
            inputs=(),
            settings=("seed", "demo"),
            code=("corpora/demo",),
        )
    yield Stage(
        "raw_corpora",
        "corpora",
        "Every corpus as tables of clips and of labels.",
        "corpora:read_corpora",
        inputs=("demo_corpus",) if settings.demo else (),
        settings=("data",),
        code=("stages/keyed.py", "corpora", "audio", "text"),
    )


def _anchor(settings: Settings) -> Iterator[Stage]:
    reads = {PretrainedRecogniser: (), Transcripts: ("raw_corpora/clips.parquet",)}
    yield Stage(
        "anchor_model",
        "anchor",
        "The second opinion on every clip.",
        "anchor:make_anchor",
        inputs=reads.get(type(settings.anchor), (TRAIN_CLIPS, TRAIN_LABELS)),
        settings=("seed", "language", "anchor"),
        code=_ANCHOR,
        sources=_sources([settings.anchor]),
    )
    yield Stage(
        "anchor_transcripts",
        "anchor",
        "The anchor's text for each clip that is refined.",
        "anchor:transcribe_pool",
        inputs=("anchor_model", TRAIN_CLIPS),
        settings=("refinement.relabel_precise",),
        code=_ANCHOR,
    )


def _refinement(settings: Settings) -> Iterator[Stage]:
    yield Stage(
        "zipformer_iter0",
        "refinement",
        "A Zipformer trained on the labels as they came.",
        "zipformer:train_on_given_labels",
        inputs=(TRAIN_CLIPS, TRAIN_LABELS, DEV),
        settings=("seed", "zipformer"),
        code=_ZIPFORMER,
        sources=_sources([settings.zipformer]),
    )
    for number in _rounds(settings)[1:]:
        teacher, labels = f"zipformer_iter{number - 1}", f"refined_labels_iter{number}"
        yield Stage(
            labels,
            "refinement",
            f"The clips on which {teacher} agrees with the anchor, and their labels.",
            "relabel:refine_labels",
            inputs=(teacher, "anchor_transcripts", TRAIN_CLIPS, TRAIN_LABELS),
            settings=("refinement.threshold",),
            code=(*_LISTENING, "refinement"),
            arguments={"iteration": number},
        )
        yield Stage(
            f"zipformer_iter{number}",
            "refinement",
            f"{teacher}, trained on with {labels}.",
            "zipformer:train_on_refined_labels",
            inputs=(teacher, labels_of_round(number), TRAIN_CLIPS, DEV),
            settings=("seed", "refinement.training"),
            code=_ZIPFORMER,
            arguments={"iteration": number},
        )
    yield Stage(
        "best_zipformer",
        "refinement",
        "The round that the speech LLM builds on, with its labels.",
        "zipformer:choose_round",
        inputs=(*_zipformers(settings), *map(labels_of_round, _rounds(settings))),
        settings=("refinement.encoder", "refinement.rounds"),
        code=_ZIPFORMER,
    )


def _speech_llm(settings: Settings) -> Iterator[Stage]:
    tiny = isinstance(settings.llm, TinyLlama)
    sources = _sources([settings.llm])
    generated = sources == ("artifacts/demo_corpus/text.txt",)
    yield Stage(
        "base_llm",
        "speech_llm",
        "The LLM, before it has heard anything.",
        "speech_llm:make_base_llm",
        inputs=("demo_corpus/text.txt",) if generated else (),
        settings=("seed", "llm", "speech_llm.instruction") if tiny else ("llm",),
        code=_SPEECH_LLM,
        sources=() if generated else sources,
    )
    stage1 = ("instruction", "adapter", "warm_start", "alignment_weight", "stage1")
    yield Stage(
        "aligned_adapter",
        "speech_llm",
        "Stage 1: the adapter and projector, trained for the frozen LLM.",
        "speech_llm:train_stage1",
        inputs=("best_zipformer", "base_llm", TRAIN_CLIPS, DEV),
        settings=("seed", *(f"speech_llm.{key}" for key in stage1)),
        code=_SPEECH_LLM,
    )
    yield Stage(
        "lora_model",
        "speech_llm",
        "Stage 2: the same, trained on with LoRA in the LLM.",
        "speech_llm:train_stage2",
        inputs=("aligned_adapter", "best_zipformer/labels.parquet", TRAIN_CLIPS, DEV),
        settings=("seed", *(f"speech_llm.{key}" for key in ("alignment_weight", "lora", "stage2"))),
        code=_SPEECH_LLM,
    )


def _compression(settings: Settings) -> Iterator[Stage]:
    yield Stage(
        "theta_sweep_report",
        "compression",
        "Frames kept, CER and speed-up on dev at each θ, and the choice.",
        "compression:sweep",
        inputs=("lora_model", "best_zipformer/labels.parquet", TRAIN_CLIPS, DEV),
        settings=("seed", "compression"),
        code=(*_SPEECH_LLM, "reports/plots.py"),
    )
    yield Stage(
        "compressed_model",
        "compression",
        "The LoRA model at the chosen θ, with that θ's projector.",
        "compression:compress",
        inputs=("lora_model", "theta_sweep_report/chosen"),
        settings=(),
        code=(*_SPEECH_LLM, "reports/plots.py"),
    )


def _evaluation(settings: Settings) -> Iterator[Stage]:
    yield Stage(
        "baseline_models",
        "evaluation",
        "The systems that the run is compared with, each at one revision.",
        "anchor:gather_baselines",
        inputs=("raw_corpora/clips.parquet",),
        settings=("language", "baselines"),
        code=_ANCHOR,
        sources=_sources(settings.baselines.values()),
    )
    labels = [f"refined_labels_iter{number}" for number in _rounds(settings)[1:]]
    models = (*_zipformers(settings), *SYSTEMS.values(), "baseline_models")
    yield Stage(
        "evaluation_report",
        "evaluation",
        "Every round, system and baseline, scored on dev and each test set.",
        "evaluation:evaluate",
        inputs=("raw_corpora", *labels, *models, "theta_sweep_report"),
        settings=("baselines",),
        code=(*_SPEECH_LLM, "whisper", "reports"),
        published=("index.html", "summary.json"),
    )


def _rounds(settings: Settings) -> range:
    return range(settings.refinement.rounds + 1)


def _zipformers(settings: Settings) -> list[str]:
    return [f"zipformer_iter{number}" for number in _rounds(settings)]


def _sources(models: Iterable[object]) -> tuple[str, ...]:
    paths = []
    for model in models:
        match model:
            case Pretrained(name=path) | TinyLlama(text=path):
                paths.append(path)
            case Transcripts(file=file):
                paths.append(file.path)
    return tuple(paths)
