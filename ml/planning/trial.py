"""A few real batches of each kind of work, to learn its pace and whether it fits in memory."""

import resource
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import torch

from ml.audio.speech import Examples, Featured
from ml.models.device import batch_seconds
from ml.models.kinds import fetch_model, load_model
from ml.models.transcriber import Transcriber, transcribe
from ml.speech_llm.recogniser import SpeechLlm
from ml.speech_llm.search import write_greedily
from ml.speech_llm.tiny_llama import train_tiny_llama
from ml.speech_llm.training import align_adapter, tune_with_lora, warm_start
from ml.stages.locating import locate
from ml.stages.settings import (
    Llm,
    PretrainedLlm,
    PretrainedRecogniser,
    ScratchZipformer,
    Settings,
    TunedWhisper,
)
from ml.stages.speech_llm import pin_llm
from ml.stages.starting import starting_zipformer
from ml.training.loop import Trainer
from ml.training.settings import TrainingSettings
from ml.whisper.tuning import tune_whisper
from ml.zipformer.encoded import Encoded
from ml.zipformer.recogniser import ZipformerRecogniser

_BATCHES = 3

Training = Callable[[Examples, TrainingSettings, Trainer], None]


@dataclass
class Trial:
    settings: Settings
    root: Path
    clips: Examples
    scratch: Path
    # Seconds of work for a second of audio, by the kind of work.
    pace: dict[str, float] = field(default_factory=dict)
    zipformer_bytes: int = 0

    def run(self) -> None:
        self._try_anchor()
        for name, baseline in self.settings.baselines.items():
            if isinstance(baseline, PretrainedRecogniser):
                self._hear(f"baseline {name}", self._load(baseline))
        settings = self.settings.zipformer
        zipformer = starting_zipformer(settings, self.clips.texts, self.settings.seed, self.root)
        self.zipformer_bytes = sum(weight.nbytes for weight in zipformer.model.parameters())
        self._train("train zipformer", zipformer.train, settings.training)
        self._train("refine zipformer", zipformer.train, self.settings.refinement.training)
        self._hear("zipformer", zipformer)
        if self.settings.llm:
            self._try_speech_llm(zipformer, self.settings.llm)

    def _try_anchor(self) -> None:
        anchor, language = self.settings.anchor, self.settings.language
        if isinstance(anchor, PretrainedRecogniser):
            self._hear("anchor", self._load(anchor))
        elif isinstance(anchor, TunedWhisper):
            folder, tuned = fetch_model(*locate(anchor, self.root)), self.scratch / "anchor"
            longest = float(self.clips.speech.seconds.max())
            self._train(
                "train anchor", partial(tune_whisper, folder, language, longest, tuned), anchor.training
            )
            self._hear("anchor", load_model(tuned))
        elif isinstance(anchor, ScratchZipformer):
            zipformer = starting_zipformer(anchor, self.clips.texts, self.settings.seed, self.root)
            self._train("train anchor", zipformer.train, anchor.training)
            self._hear("anchor", zipformer)

    def _try_speech_llm(self, zipformer: ZipformerRecogniser, llm: Llm) -> None:
        settings, folder = self.settings.speech_llm, self.scratch / "llm"
        if isinstance(llm, PretrainedLlm):
            pin_llm(llm, self.root, folder)
        else:
            untrained, quiet = replace(llm.training, epochs=0), Trainer(0, lambda *point: None)
            train_tiny_llama(self.clips.texts, llm.shape, settings.instruction, untrained, quiet, folder)
        model, weight = (
            SpeechLlm.untrained(zipformer, folder, settings.adapter, settings.wording, hints=settings.hints),
            settings.alignment_weight,
        )
        if settings.warm_start:
            self._train("warm start", partial(warm_start, model), settings.warm_start)
        self._train("stage 1", partial(align_adapter, model, alignment_weight=weight), settings.stage1)
        self._train(
            "stage 2", partial(tune_with_lora, model, settings.lora, alignment_weight=weight), settings.stage2
        )

        # An untrained model stops at random, so it is made to write as many tokens as the labels have.
        sample, backbone = self._sample(batch_seconds()), model.backbone
        backbone.prompt = replace(backbone.prompt, stops=[len(backbone.tokeniser) - 1])
        limits, start = [len(backbone.spell(text)) + 1 for text in sample.texts], time.perf_counter()
        with torch.no_grad():
            speech = model.embed(Encoded.of(zipformer, sample.speech)).rows()
            write_greedily(backbone, speech, [[]] * len(speech), limits)
        self.pace["speech llm"] = (time.perf_counter() - start) / sample.speech.seconds.sum()

    def _load(self, model: PretrainedRecogniser) -> Transcriber:
        return load_model(fetch_model(*locate(model, self.root)), self.settings.language)

    def _sample(self, seconds: float) -> Examples:
        """The clips are repeated if they are too few."""
        durations = self.clips.speech.seconds
        order = np.random.default_rng(0).permutation(len(durations))
        sample = self.clips.take(np.resize(order, int(seconds / durations.mean()) + 1))
        return Examples(Featured.of(sample.speech), sample.texts)

    def _train(self, work: str, train: Training, settings: TrainingSettings) -> None:
        sample, times = self._sample(_BATCHES * settings.batch_seconds), [time.perf_counter()]

        def note_time(curve: str, value: float, step: int) -> None:
            if curve.endswith("/loss"):
                times.append(time.perf_counter())

        train(sample, replace(settings, epochs=1, accumulate=1), Trainer(0, note_time))
        steps = np.diff(times)
        warm = steps[1:] if len(steps) > 1 else steps
        self.pace[work] = float(warm.mean() * len(steps) / sample.speech.seconds.sum())

    def _hear(self, work: str, model: Transcriber) -> None:
        speech = self._sample(batch_seconds()).speech
        transcribe(model, speech.take(np.arange(1)))  # warms up
        start = time.perf_counter()
        transcribe(model, speech)
        self.pace[work] = (time.perf_counter() - start) / speech.seconds.sum()


def peak_memory() -> tuple[int, int]:
    """The most bytes that this process has used on its device, and how many the device has."""
    if torch.cuda.is_available():
        return torch.cuda.max_memory_reserved(), torch.cuda.mem_get_info()[1]
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit, psutil.virtual_memory().total
