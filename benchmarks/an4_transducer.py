"""Trains a small transducer on AN4, then scores it and its ONNX export in sherpa-onnx.

    python benchmarks/an4_transducer.py train AN4 MODEL
    python benchmarks/an4_transducer.py score AN4 MODEL [--split test]

AN4 is a folder with NeMo manifests: train.jsonl, dev.jsonl and test.jsonl. `score` fails if the greedy CER
is over 15%, or if the float32 export gives the same text on under 98% of the clips.
"""

import argparse
import dataclasses
import json
import sys
import tempfile
import time
from pathlib import Path

import sherpa_onnx

from ml.audio.decode import read_audio
from ml.audio.speech import Examples, Featured, Waveforms
from ml.evaluation.cer import score
from ml.models.transcriber import transcribe
from ml.training.loop import Trainer
from ml.training.settings import TrainingSettings
from ml.zipformer.export import export_onnx
from ml.zipformer.heads import Heads
from ml.zipformer.recogniser import ZipformerRecogniser
from ml.zipformer.shape import ZipformerShape

MAX_CER, MIN_AGREEMENT = 0.15, 0.98
SHAPE = ZipformerShape(
    downsampling=(1, 2, 4),
    layers=(1, 1, 1),
    width=(64, 96, 96),
    feedforward=(128, 192, 192),
    heads=(2, 4, 4),
    kernel=(15, 15, 15),
    query_head_width=16,
    position_width=24,
    front_end_channels=(4, 16, 16),
    centre_features=True,
)
HEADS = Heads(ctc=True, transducer=True, decoder_width=64, joiner_width=96, ctc_weight=1.0)
TRAININGS = (
    TrainingSettings(epochs=45, learning_rate=0.05, batch_seconds=20),
    TrainingSettings(epochs=14, learning_rate=0.025, batch_seconds=20),
)
VOCABULARY_SIZE, SEED, BEAM = 256, 0, 4


def read_split(an4: Path, split: str) -> Examples:
    rows = [json.loads(line) for line in (an4 / f"{split}.jsonl").read_text(encoding="utf-8").splitlines()]
    clips = Waveforms([read_audio(an4 / row["audio_filepath"]) for row in rows])
    return Examples(Featured.of(clips), [row["text"] for row in rows])


def train(an4: Path, folder: Path) -> None:
    examples, dev = read_split(an4, "train"), read_split(an4, "dev")
    zipformer = ZipformerRecogniser.untrained(SHAPE, examples.texts, VOCABULARY_SIZE, SEED, HEADS)
    losses = []

    def log(name: str, loss: float, step: int) -> None:
        if not name.endswith("/loss"):
            return
        losses.append(loss)
        if len(losses) % 10 == 0:
            zipformer.model.eval()
            cer = score(dev.texts, transcribe(zipformer, dev.speech)).cer
            zipformer.model.train()
            print(f"step {step}: loss {loss:.3f}, dev CER {cer:.1%}", flush=True)

    started = time.process_time()
    for number, settings in enumerate(TRAININGS):
        zipformer.train(examples, settings, Trainer(SEED + number, log))
    zipformer.save(folder)
    parameters = sum(weight.numel() for weight in zipformer.model.parameters())
    print(f"{parameters:,} parameters, trained in {(time.process_time() - started) / 60:.1f} CPU minutes")


def sherpa_transcripts(export: Path, suffix: str, examples: Examples) -> list[str]:
    recogniser = sherpa_onnx.OfflineRecognizer.from_transducer(
        encoder=str(export / f"encoder{suffix}"),
        decoder=str(export / f"decoder{suffix}"),
        joiner=str(export / f"joiner{suffix}"),
        tokens=str(export / "tokens.txt"),
    )
    texts = []
    for samples in examples.speech.samples():
        stream = recogniser.create_stream()
        stream.accept_waveform(16_000, samples)
        recogniser.decode_stream(stream)
        texts.append(" ".join(stream.result.text.split()))
    return texts


def passes(an4: Path, folder: Path, split: str) -> bool:
    zipformer, examples = ZipformerRecogniser.load(folder), read_split(an4, split)
    greedy = transcribe(zipformer, examples.speech)

    def report(name: str, texts: list[str]) -> tuple[float, float]:
        scored, same = score(examples.texts, texts), sum(map(str.__eq__, texts, greedy))
        interval = "{:.1%} to {:.1%}".format(*scored.ci95)
        print(f"{split}, {name}: CER {scored.cer:.1%} ({interval}), greedy's text on {same} of {len(texts)}")
        return scored.cer, same / len(texts)

    cer, _ = report("greedy", greedy)
    zipformer.beam = BEAM
    report(f"beam {BEAM}", transcribe(zipformer, examples.speech))
    with tempfile.TemporaryDirectory() as temporary:
        export = Path(temporary)
        export_onnx(zipformer, export)
        _, agreement = report("sherpa-onnx float32", sherpa_transcripts(export, ".onnx", examples))
        report("sherpa-onnx int8", sherpa_transcripts(export, ".int8.onnx", examples))
    zipformer.model.heads = dataclasses.replace(zipformer.model.heads, transducer=False)
    report("the CTC head", transcribe(zipformer, examples.speech))
    return cer <= MAX_CER and agreement >= MIN_AGREEMENT


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=["train", "score"])
    parser.add_argument("an4", type=Path)
    parser.add_argument("model", type=Path)
    parser.add_argument("--split", choices=["dev", "test"], default="dev")
    arguments = parser.parse_args()
    if arguments.action == "score":
        sys.exit(not passes(arguments.an4, arguments.model, arguments.split))
    if arguments.model.exists():
        sys.exit(f"{arguments.model} exists. Name another folder.")
    train(arguments.an4, arguments.model)


if __name__ == "__main__":
    main()
