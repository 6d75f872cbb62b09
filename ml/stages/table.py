"""Every stage of the pipeline, described once. The Dagster assets and `dvc.yaml` both come from here."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from ml.stages.names import (
    DEV,
    PRECISE,
    TRAIN_CLIPS,
    TRAIN_LABELS,
    TRAIN_WEIGHTS,
    decisions_of_round,
    labels_of_round,
    systems,
)
from ml.stages.settings import (
    Pretrained,
    PretrainedRecogniser,
    ScratchZipformer,
    Settings,
    TinyLlama,
    Transcripts,
    TunedWhisper,
)
from ml.stages.stage import Stage

_LISTENING = (
    "stages/pool.py",
    "stages/keyed.py",
    "stages/examples.py",
    "corpora/paths.py",
    "corpora/rows.py",
    "stages/streams.py",
    "stages/passes.py",
    "stages/locating.py",
    "audio",
    "text",
    "models",
    "training",
    "zipformer",
)
_READING = ("stages/keyed.py", "stages/sources.py", "corpora", "audio", "text")
_SEGMENTING = (
    "segmenting",
    "corpora",
    "stages/aligner.py",
    "stages/sources.py",
    *(f"serving/{name}.py" for name in ("hearing", "transcript", "utterances")),
)
_GUARDS = ("stages/checks.py", "refinement/guards.py", "refinement/settings.py", "evaluation")
_ZIPFORMER = (*_LISTENING, *_GUARDS, "stages/starting.py", "stages/last_pass.py")
_ANCHOR = (*_LISTENING, "stages/starting.py", "evaluation", "whisper")
_SPEECH_LLM = (*_LISTENING, "speech_llm", "compression/frames.py", "compression/strategies.py", "evaluation")
_SWEEP = (*_SPEECH_LLM, "stages/speech_llm.py", "stages/modes.py", "compression", "reports/plots.py")
_TRAIN_ON_THE_POOL = (
    "train_on_given_labels",
    "train_on_refined_labels",
    "train_stage1",
    "train_stage2",
    "sweep",
)
_JUDGING = ("strategy", "threshold", "lazy_anchor", "relabel_precise", "read_numbers", "guards")


def stage_table(settings: Settings) -> dict[str, Stage]:
    """The stages by name, each after those that it reads."""
    with_llm = (_speech_llm, _compression) if settings.llm else ()
    groups = (_corpora, _anchor, _refinement, _evidence, *with_llm, _evaluation)
    return {stage.name: _as_trained(stage, settings) for group in groups for stage in group(settings)}


def _as_trained(stage: Stage, settings: Settings) -> Stage:
    """With what every training on speech reads: the augmentation and, of the whole pool, the weights."""
    name = stage.function.partition(":")[2]
    on_precise = {
        "make_aligner": isinstance(settings.zipformer, ScratchZipformer),
        "make_anchor": isinstance(settings.anchor, ScratchZipformer | TunedWhisper),
        "choose_round": settings.last_pass is not None,
    }
    if not on_precise.get(name) and name not in _TRAIN_ON_THE_POOL:
        return stage
    return replace(
        stage,
        inputs=(*stage.inputs, *([TRAIN_WEIGHTS] if name in _TRAIN_ON_THE_POOL else [])),
        settings=(*stage.settings, "augmentation"),
        sources=(*stage.sources, *filter(None, [settings.augmentation.noise_folder])),
    )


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
    generated = ("demo_corpus",) if settings.demo else ()
    if is_cut := settings.data.has_long_recordings:
        yield from _long_recordings(settings, generated)
    yield Stage(
        "raw_corpora",
        "corpora",
        "Every corpus as tables of clips and of labels.",
        "corpora:read_corpora",
        inputs=(*generated, *(["segments"] if is_cut else [])),
        settings=("data",),
        code=(*_READING, "stages/streams.py"),
    )


def _long_recordings(settings: Settings, generated: tuple[str, ...]) -> Iterator[Stage]:
    yield Stage(
        "recordings",
        "corpora",
        "The long recordings with their cues or transcripts, and the clips that are checked already.",
        "recordings:list_recordings",
        inputs=generated,
        settings=("data",),
        code=_READING,
    )
    yield Stage(
        "aligner",
        "corpora",
        "A Zipformer that knows no weak label, and says where in a recording a text is spoken.",
        "aligner:make_aligner",
        inputs=tuple(f"recordings/{name}" for name in ("clips.parquet", "labels.parquet", "needs.json")),
        settings=("seed", "zipformer", "aligner"),
        code=_ZIPFORMER,
        sources=_sources([settings.zipformer]),
    )
    limits = ("min_clip_seconds", "max_clip_seconds", "max_chars_per_second")
    yield Stage(
        "segments",
        "corpora",
        "The long recordings as clips, with each one's offset, drift and fit to its text.",
        "segments:cut_recordings",
        inputs=("recordings", "aligner"),
        settings=("language", "segments", *(f"data.{key}" for key in limits)),
        code=(*_ZIPFORMER, *_SEGMENTING),
        published=("segments.json",),
        checks={
            "texts_fit_their_audio": "No text is a translation, or another recording's.",
            "none_is_held_out": "No training recording has a part in dev or test.",
        },
    )


def _anchor(settings: Settings) -> Iterator[Stage]:
    reads = {PretrainedRecogniser: (), Transcripts: ("raw_corpora/clips.parquet",)}
    teaches_itself = getattr(settings.anchor, "self_taught_hours", 0)
    yield Stage(
        "anchor_model",
        "anchor",
        "The second opinion on every clip.",
        "anchor:make_anchor",
        inputs=reads.get(
            type(settings.anchor), (PRECISE, TRAIN_CLIPS, TRAIN_LABELS) if teaches_itself else (PRECISE,)
        ),
        settings=("seed", "language", "anchor"),
        code=_ANCHOR,
        sources=_sources([settings.anchor]),
        trains=type(settings.anchor) not in reads,
    )
    yield Stage(
        "anchor_transcripts",
        "anchor",
        "The anchor's text for each clip that is refined. If it is lazy, for those that have no label.",
        "anchor:transcribe_pool",
        inputs=("anchor_model", TRAIN_CLIPS, TRAIN_LABELS, DEV),
        settings=("refinement.strategy", "refinement.lazy_anchor", "refinement.relabel_precise"),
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
        trains=True,
    )
    corrections = settings.refinement.corrections
    yield Stage(
        "review",
        "refinement",
        "A reviewer's corrections and equivalent spellings, if there are any.",
        "review:read_review",
        inputs=(TRAIN_CLIPS,),
        settings=("refinement.corrections", "refinement.spellings"),
        code=("stages/keyed.py", "corpora", "audio", "text"),
        sources=tuple(
            filter(None, [corrections.path if corrections else None, settings.refinement.spellings])
        ),
    )
    for number in _rounds(settings)[1:]:
        yield from _round(number, settings)
    yield Stage(
        "best_zipformer",
        "refinement",
        "The round that the speech LLM builds on, with its labels.",
        "zipformer:choose_round",
        inputs=(
            *_zipformers(settings),
            *map(labels_of_round, _rounds(settings)),
            "review/corrections.parquet",
            *([TRAIN_CLIPS, DEV] if settings.last_pass else []),
        ),
        settings=(
            "refinement.encoder",
            "refinement.rounds",
            "last_pass",
            *(["seed"] if settings.last_pass else []),
        ),
        code=_ZIPFORMER,
        trains=bool(settings.last_pass),
    )


def _round(number: int, settings: Settings) -> Iterator[Stage]:
    teacher, labels = f"zipformer_iter{number - 1}", f"refined_labels_iter{number}"
    yield Stage(
        labels,
        "refinement",
        f"Each clip's label, kept, repaired or dropped with the help of {teacher}, and why.",
        "relabel:refine_labels",
        inputs=(
            teacher,
            "anchor_transcripts",
            *(["anchor_model"] if settings.refinement.lazy_anchor else []),
            "review",
            TRAIN_CLIPS,
            *map(labels_of_round, range(number)),
            *([decisions_of_round(number - 1)] if number > 1 else []),
        ),
        settings=("language", *(f"refinement.{key}" for key in _JUDGING)),
        code=(*_LISTENING, "stages/checks.py", "stages/judging.py", "refinement", "evaluation", "whisper"),
        arguments={"iteration": number},
        checks={"keeps_enough": "The round keeps enough of the weak hours to train on."},
    )
    yield Stage(
        f"zipformer_iter{number}",
        "refinement",
        f"{teacher}, trained on with {labels}.",
        "zipformer:train_on_refined_labels",
        inputs=(teacher, labels_of_round(number), f"{labels}/ended.json", TRAIN_CLIPS, DEV),
        settings=("seed", "refinement.training", "refinement.splice", "refinement.guards"),
        code=_ZIPFORMER,
        arguments={"iteration": number},
        checks={"no_worse_on_dev": "Dev CER is not significantly worse than before the round."},
        trains=True,
    )


def _evidence(settings: Settings) -> Iterator[Stage]:
    decisions = [decisions_of_round(number) for number in _rounds(settings)[1:]]
    yield Stage(
        "refinement_report",
        "refinement",
        "What each round did to each corpus and slice.",
        "evidence:report_refinement",
        inputs=("raw_corpora", *decisions, *_zipformers(settings), "best_zipformer"),
        settings=("refinement.strategy", "refinement.threshold"),
        code=(*_LISTENING, "stages/checks.py", "refinement", "evaluation", "reports"),
        published=("refinement.html", "refinement.json"),
        checks={"slices_are_kept": "No slice, such as Latin script or digits, keeps far less than the pool."},
    )
    yield Stage(
        "listening_page",
        "refinement",
        "A sample of clips to listen to. It holds your audio, so neither DVC nor MLflow takes it.",
        "listening:write_listening_page",
        inputs=(TRAIN_CLIPS, *decisions),
        settings=("seed",),
        code=("stages/streams.py", "stages/keyed.py", "audio", "text", "reports"),
        published=("listen.html",),
        versioned=False,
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
    stage1 = ("instruction", "chat_template", "adapter", "hints", "warm_start", "alignment_weight", "stage1")
    yield Stage(
        "aligned_adapter",
        "speech_llm",
        "Stage 1: the adapter and projector, trained for the frozen LLM.",
        "speech_llm:train_stage1",
        inputs=("best_zipformer", "base_llm", TRAIN_CLIPS, DEV),
        settings=("seed", *(f"speech_llm.{key}" for key in stage1)),
        code=_SPEECH_LLM,
        trains=True,
    )
    yield Stage(
        "lora_model",
        "speech_llm",
        "Stage 2: aligned_adapter, trained on with LoRA in the LLM.",
        "speech_llm:train_stage2",
        inputs=("aligned_adapter", "best_zipformer/labels.parquet", TRAIN_CLIPS, DEV),
        settings=(
            "seed",
            *(f"speech_llm.{key}" for key in ("alignment_weight", "lora", "stage2", "draft_bonus")),
        ),
        code=_SPEECH_LLM,
        trains=True,
    )


def _compression(settings: Settings) -> Iterator[Stage]:
    anew = settings.compression.mode == "scratch"
    yield Stage(
        "theta_sweep_report",
        "compression",
        "Frames kept, CER, speed-up and memory on dev at each θ, and the choice.",
        "compression:sweep",
        inputs=("lora_model", "best_zipformer/labels.parquet", TRAIN_CLIPS, DEV),
        settings=("seed", "compression", *(["speech_llm"] if anew else [])),
        code=_SWEEP,
        trains=settings.compression.mode != "inference",
    )
    yield Stage(
        "compressed_model",
        "compression",
        "The model that was trained for the chosen θ.",
        "compression:compress",
        inputs=("theta_sweep_report/chosen",),
        settings=(),
        code=_SWEEP,
    )
    yield Stage(
        "compression_study_report",
        "compression",
        "Every mode of compression, on every backbone and test set. Only its own job makes it.",
        "study:study_compression",
        inputs=("best_zipformer", "raw_corpora", *(["demo_corpus"] if settings.demo else [])),
        settings=("seed", "llm", "study_backbones", "speech_llm", "compression"),
        code=(*_SWEEP, "reports"),
        published=("compression_study.html", "compression_study.json"),
        versioned=False,
        trains=True,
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
    models = (*_zipformers(settings), *systems(settings).values(), "baseline_models")
    reports = ("refinement_report", *(["theta_sweep_report"] if settings.llm else []))
    yield Stage(
        "evaluation_report",
        "evaluation",
        "Every round, system and baseline, scored on dev and each test set.",
        "evaluation:evaluate",
        inputs=("raw_corpora", *labels, *models, *reports),
        settings=("baselines", "compression.draft"),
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
