"""The anchor's transcripts, from audio files to text, against faster-whisper in int8."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from ctranslate2.converters import TransformersConverter
from faster_whisper import BatchedInferencePipeline, WhisperModel, decode_audio

from benchmarks.speed.inputs import Inputs, clips_of
from benchmarks.speed.measuring import TURNS, Row, flops_of, in_turns, matrix_speed, seconds_of
from ml.audio.decode import SAMPLE_RATE
from ml.audio.recorded import RecordedSpeech
from ml.audio.speech import Examples, Speech, Waveforms
from ml.corpora.read import open_corpus
from ml.corpora.settings import CorpusSource
from ml.evaluation.cer import score
from ml.models.hub import fetch
from ml.models.kinds import load_model
from ml.models.transcriber import transcribe
from ml.training.loop import Trainer
from ml.training.settings import TrainingSettings
from ml.whisper.tuning import tune_whisper

TUNING = TrainingSettings(epochs=4, learning_rate=1e-4, batch_seconds=120)
SHORTENING = TrainingSettings(epochs=3, learning_rate=5e-5, batch_seconds=28)
PEER = "faster-whisper"
_PEER_BATCH_SIZES = (1, 8)


def tuned_anchor(inputs: Inputs) -> Iterator[Row]:
    """Both start from whisper-tiny, tuned on 30 s windows. Ours then learns short ones from its own text."""
    whole, shortened = checkpoints(inputs)
    (files, references), test = inputs.an4_rows("test"), inputs.an4_examples("test").speech
    ours, peer = partial(_our_texts, load_model(shortened)), _Peer(inputs, whole, "en", files[:8])
    cers = [score(references, texts).cer for texts in (ours(test), peer.texts(files))]
    rates = in_turns(test.seconds.sum(), partial(ours, test), partial(peer.texts, files))
    remark = "CER {:.1%}, the peer's {:.1%}".format(*cers)
    yield Row("Tuned whisper-tiny, AN4 test", PEER, 8, *rates, _ceiling(shortened, "en", test), remark)


def untuned_anchor(inputs: Inputs) -> Iterator[Row]:
    """It is slow, so each turn hears its own third of the clips."""
    folder, corpus = fetch("openai/whisper-small"), open_corpus(CorpusSource(path=str(inputs.thai)), Path())
    table = corpus.table()
    files = list(map(Path, table["recording"].to_pylist()))
    speech, model = RecordedSpeech.of(clips_of(files)), load_model(folder, "th")
    peer = _Peer(inputs, folder, "th", files[:4])
    _our_texts(model, speech.take(np.arange(1)))
    rates, texts = ([], []), ([], [])
    for rows in np.array_split(np.arange(len(files)), TURNS):
        sides = (
            partial(_our_texts, model, speech.take(rows)),
            partial(peer.texts, [files[row] for row in rows]),
        )
        for side, rate, heard in zip(sides, rates, texts, strict=True):
            rate.append(speech.seconds[rows].sum() / seconds_of(lambda: heard.extend(side())))  # noqa: B023
    remark = "CER {:.1%}, the peer's {:.1%}".format(
        *(score(table["text"].to_pylist(), one).cer for one in texts)
    )
    yield Row(
        "Untuned whisper-small, Thai",
        PEER,
        1,
        *rates,
        _ceiling(folder, "th", speech.take(np.arange(2))),
        remark,
    )


def checkpoints(inputs: Inputs) -> tuple[Path, Path]:
    trainer = Trainer(0, lambda *point: None)

    def tune(out: Path) -> None:
        tune_whisper(
            fetch("openai/whisper-tiny"), "en", None, out, inputs.an4_examples("precise"), TUNING, trainer
        )

    def shorten(out: Path) -> None:
        speech = inputs.an4_examples("train").speech
        sample = speech.take(np.arange(0, len(speech.seconds), 2))
        taught = Examples(sample, transcribe(load_model(whole), sample))
        tune_whisper(whole, "en", speech.seconds.max(), out, taught, SHORTENING, trainer)

    whole = inputs.made("whisper-tuned", tune)
    return whole, inputs.made("whisper-shortened", shorten)


def _our_texts(model: object, speech: Speech) -> list[str]:
    return transcribe(model, Waveforms(speech.samples()))


def _ceiling(folder: Path, language: str, speech: Speech) -> float:
    flops = flops_of(partial(_our_texts, load_model(folder, language, "float32"), speech))
    return matrix_speed(torch.int8) * speech.seconds.sum() / flops


class _Peer:
    """Greedy and batched, at the batch size that is quicker on a few clips."""

    def __init__(self, inputs: Inputs, folder: Path, language: str, trial: list[Path]) -> None:
        converter = TransformersConverter(str(folder), copy_files=["tokenizer.json"])
        converted = inputs.made(
            f"peer-{folder.name}", lambda out: converter.convert(str(out), None, "int8", True)
        )
        model = WhisperModel(str(converted), "cpu", compute_type="int8", cpu_threads=torch.get_num_threads())
        self.pipeline, self.language, self.batch_size = BatchedInferencePipeline(model), language, 1
        self.texts(trial[:1])
        self.batch_size = min(
            _PEER_BATCH_SIZES, key=lambda size: seconds_of(partial(self.texts, trial, size))
        )

    def texts(self, files: list[Path], batch_size: int | None = None) -> list[str]:
        """It batches the parts of one recording, so the clips are joined, and their bounds given."""
        clips = [decode_audio(str(file)) for file in files]
        bounds = np.cumsum([0, *map(len, clips)]) / SAMPLE_RATE
        segments, _ = self.pipeline.transcribe(
            np.concatenate(clips),
            self.language,
            beam_size=1,
            temperature=0,
            without_timestamps=True,
            clip_timestamps=[{"start": start, "end": end} for start, end in pairwise(bounds)],
            batch_size=batch_size or self.batch_size,
        )
        texts = [""] * len(clips)
        for segment in segments:
            texts[np.searchsorted(bounds, segment.start + 0.01) - 1] += segment.text
        return texts
