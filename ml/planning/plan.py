"""Gathers every check, so that one call names all that is missing."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import torch
from huggingface_hub.constants import HF_HUB_CACHE

from ml.audio.recorded import RecordedSpeech
from ml.audio.speech import Examples
from ml.corpora.corpus import describe_rejects, read_corpus
from ml.corpora.members import members
from ml.errors import UserError
from ml.models.device import require_gpu
from ml.parallel.cluster import Cluster
from ml.planning.corpora import CorpusSurvey, survey_corpus
from ml.planning.estimates import bookkeeping_hours, stage_hours, workspace_bytes
from ml.planning.models import ModelSurvey, known_of, pretrained_models, survey_model
from ml.planning.paper import assumed_pace
from ml.stages.pool import filterbank_cache
from ml.stages.settings import Settings
from ml.stages.workspace import Workspace
from ml.text.normalise import training_text

GIGABYTE = 1e9
_COMPARED_GPUS = (1, 8, 64)


@dataclass
class Plan:
    corpora: list[CorpusSurvey] = field(default_factory=list)
    models: list[ModelSurvey] = field(default_factory=list)
    # What is needed and what there is, in bytes.
    room: dict[str, tuple[int, int]] = field(default_factory=dict)
    # Of one device, by stage.
    hours: dict[str, float] = field(default_factory=dict)
    bookkeeping_hours: float = 0.0
    # Each number of GPUs to give the time for. 0 is this machine's CPU.
    gpus: tuple[int, ...] = (0,)
    # Otherwise the hours come from a trial.
    is_assumed: bool = False
    problems: list[str] = field(default_factory=list)

    @contextmanager
    def checking(self, what: str) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            self.problems.append(f"{what}: {' '.join(str(error).split())}")

    def need(self, what: str, needed: int, available: int, cure: str) -> None:
        self.room[what] = needed, available
        if needed > available:
            self.problems.append(
                f"{what}: {needed / GIGABYTE:.1f} GB are needed, "
                f"and {available / GIGABYTE:.1f} GB are free. {cure}"
            )


def make_plan(workspace: Workspace, settings: Settings, trial: bool) -> Plan:
    """The trial downloads the models, so it waits until all else is in order."""
    plan = Plan()
    for member in members(settings.data):
        with plan.checking(f"corpus {member.name}"):
            plan.corpora.append(
                survey_corpus(
                    member, workspace.root, workspace.corpora_cache, settings.data.max_rejected_share
                )
            )
    for role, model in pretrained_models(settings).items():
        plan.models.append(known_of(role, model))
        with plan.checking(role):
            plan.models[-1] = survey_model(role, model, workspace.root)
    if settings.needs_gpu:
        with plan.checking("device"):
            require_gpu()
    gpus = torch.cuda.device_count()
    if settings.ray.address:
        with plan.checking("cluster"), closing(Cluster(settings.ray.address, workspace.root)) as cluster:
            gpus = cluster.gpus()
    if gpus or settings.needs_gpu:
        plan.gpus = tuple(sorted({*_COMPARED_GPUS, min(gpus, settings.workers or gpus) or 1}))
    downloads = sum({model.name: model.download_bytes for model in plan.models}.values())
    plan.need("disk for downloads", downloads, _free(Path(HF_HUB_CACHE)), "Set HF_HOME to a larger disk.")

    zipformer_bytes = 0
    if trial and not plan.problems:
        with plan.checking("trial"):
            zipformer_bytes = _try(plan, workspace, settings)
    if (
        not plan.hours
        and len(plan.corpora) == len(members(settings.data))
        and (pace := assumed_pace(settings))
    ):
        plan.hours, plan.is_assumed = stage_hours(settings, plan.corpora, pace), True
    plan.bookkeeping_hours = bookkeeping_hours(settings, plan.corpora)
    stored = sum(file.stat().st_size for file in filterbank_cache(workspace).glob("*.arrow"))
    needed = max(0, workspace_bytes(settings, plan.corpora, zipformer_bytes) - stored)
    plan.need("disk for the workspace", needed, _free(workspace.root), "Set cache_filterbanks to false.")
    return plan


def _try(plan: Plan, workspace: Workspace, settings: Settings) -> int:
    from ml.planning.trial import Trial, peak_memory  # imports transformers

    as_stated = settings.data.dev.model_copy(update={"segment": False})
    dev = read_corpus(as_stated, workspace.root, workspace.corpora_cache, settings.data, "dev")
    if not len(dev.clips):
        raise UserError(f"dev has no usable clip: {describe_rejects(dev.rejects)}.")
    clips = Examples(RecordedSpeech.of(dev.clips), list(map(training_text, dev.clips["text"].to_pylist())))
    workspace.scratch.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=workspace.scratch) as scratch:
        trial = Trial(settings, workspace.root, clips, Path(scratch))
        try:
            trial.run()
        except torch.OutOfMemoryError:
            done = f" after {list(trial.pace)[-1]}" if trial.pace else ""
            raise UserError(
                f"The GPU ran out of memory{done}. Lower batch_seconds, or see llm.memory."
            ) from None
    plan.hours = stage_hours(settings, plan.corpora, trial.pace)
    plan.room["device memory"] = peak_memory()
    return trial.zipformer_bytes


def _free(path: Path) -> int:
    return shutil.disk_usage(next(folder for folder in (path, *path.parents) if folder.exists())).free
