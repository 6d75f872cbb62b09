"""The large Zipformer against its authors' code: sherpa-onnx to relabel, and their package to train."""

import json
import statistics
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from benchmarks.speed.inputs import Inputs, clips_of, run_measured
from benchmarks.speed.measuring import TURNS, Row, flops_of, matrix_speed, seconds_of
from benchmarks.speed.steps import BATCH_CLIPS, ctc_model, random_labels, train_on
from ml.audio.recorded import RecordedSpeech
from ml.audio.speech import Featured
from ml.models.device import number_type
from ml.models.kinds import load_model
from ml.models.transcriber import transcribe
from ml.zipformer.icefall import load_icefall

_RATE = "audio_seconds_per_second"


def relabelling(inputs: Inputs) -> Iterator[Row]:
    speech, model = RecordedSpeech.of(clips_of(inputs.thai_wavs)), load_model(inputs.large)
    transcribe(model, speech.take(np.arange(BATCH_CLIPS)))
    ours, theirs = [], []
    for _ in range(TURNS):
        ours.append(speech.seconds.sum() / seconds_of(partial(transcribe, model, speech)))
        theirs.append(json.loads(inputs.peer("time-relabel", inputs.large, *inputs.thai_wavs)[0])[_RATE])
    ceiling = matrix_speed(torch.int8) / _flops_of_a_second(inputs)
    capabilities = torch.cpu.get_capabilities()
    target = 2 if any(capabilities.get(name) for name in ("avx512_vnni", "avx_vnni", "avx512_bf16")) else 1.5
    yield Row("Relabelling, `large` Zipformer", "sherpa-onnx, int8", target, ours, theirs, ceiling)


def zipformer_training(inputs: Inputs) -> Iterator[Row]:
    """Each side has a process of its own, whose peak memory is measured."""
    arguments, ours, theirs = (inputs.large, *inputs.thai_wavs), [], []
    for _ in range(TURNS):
        ours.append(run_measured([sys.executable, "-m", __name__, *arguments]))
        theirs.append(inputs.peer("time-train", *arguments))
    rates = ([json.loads(output)[_RATE] for output, _ in side] for side in (ours, theirs))
    memory = (statistics.median(peak for _, peak in side) for side in (ours, theirs))
    ceiling = matrix_speed(number_type("auto")) / (3 * _flops_of_a_second(inputs))  # forwards, and twice back
    remark = "{:.1f} GB, the peer {:.1f} GB".format(*memory)
    yield Row("Training, `large` Zipformer", "The authors' package", 2, *rates, ceiling, remark)


def _flops_of_a_second(inputs: Inputs) -> float:
    clip, plain = RecordedSpeech.of(clips_of(inputs.thai_wavs[:1])), load_model(inputs.large, "th", "float32")
    return flops_of(partial(plain.encode, clip)) / clip.seconds[0]


def _print_our_training_rate(folder: Path, wavs: list[Path]) -> None:
    zipformer = load_icefall(folder)
    zipformer = replace(zipformer, model=ctc_model(zipformer.model.shape, len(zipformer.pieces)))
    examples = random_labels(zipformer, Featured.of(RecordedSpeech.of(clips_of(wavs))))
    order = np.argsort(examples.speech.seconds)
    batches = [order[start : start + BATCH_CLIPS] for start in range(0, len(order), BATCH_CLIPS)]
    train_on(zipformer, examples, batches[-2:])
    seconds = seconds_of(partial(train_on, zipformer, examples, batches))
    print(json.dumps({_RATE: examples.speech.seconds.sum() / seconds}))


if __name__ == "__main__":
    _print_our_training_rate(Path(sys.argv[1]), list(map(Path, sys.argv[2:])))
