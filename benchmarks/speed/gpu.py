"""The rows that a GPU can run, beside the PyTorch peers. They need only what the models import.

    PYTHONPATH=.peers python -m benchmarks.speed.gpu [--tiny]

The weights are random and the audio is noise, so the figures are synthetic. `--tiny` rehearses it on a CPU.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import torch
from transformers import WhisperConfig, WhisperForConditionalGeneration

from benchmarks.speed.llm_training import Recipe, compare
from benchmarks.speed.measuring import Row, flops_of, in_turns, matrix_speed
from benchmarks.speed.steps import LEARNING_RATE, ctc_model, random_labels, train_on
from ml.audio.speech import Examples, Featured, Waveforms
from ml.compression.strategies import Compression
from ml.models.device import autocast, batch_seconds, best_device, number_type
from ml.models.padding import Padded
from ml.speech_llm.settings import AdapterShape, LlamaShape, LoraShape, Wording
from ml.speech_llm.tiny_llama import train_tiny_llama
from ml.text.pieces import train_pieces
from ml.training.batching import duration_batches
from ml.training.loop import Trainer
from ml.training.settings import TrainingSettings
from ml.whisper.engines import TorchEngine
from ml.whisper.window import windows
from ml.zipformer.recogniser import ZipformerRecogniser
from ml.zipformer.shape import ZipformerShape

LARGE = ZipformerShape(
    downsampling=(1, 2, 4, 8, 4, 2),
    layers=(2, 2, 4, 5, 4, 2),
    width=(192, 256, 512, 768, 512, 256),
    feedforward=(512, 768, 1536, 2048, 1536, 768),
    heads=(4, 4, 4, 8, 4, 4),
    kernel=(31, 31, 15, 15, 15, 31),
)
TINY = ZipformerShape((1, 2), (1, 1), (32, 48), (64, 64), (2, 2), (7, 7))
AUTHORS = "The authors' package, in mixed precision"
WHISPER_TOKENS = 40


def authors_model(shape: ZipformerShape, vocabulary_size: int) -> torch.nn.Module:
    for name in ("atdataset", "kaldialign", "zipformer.bin", "torch.utils.tensorboard"):
        sys.modules[name] = MagicMock()  # its data loading needs an older PyTorch
    from zipformer.modules.model import AsrModel

    stacks = {
        "downsampling_factor": shape.downsampling,
        "num_encoder_layers": shape.layers,
        "encoder_dim": shape.width,
        "encoder_unmasked_dim": [min(width, 256) for width in shape.width],
        "feedforward_dim": shape.feedforward,
        "num_heads": shape.heads,
        "cnn_module_kernel": shape.kernel,
        "query_head_dim": [shape.query_head_width],
        "value_head_dim": [shape.value_head_width],
        "pos_head_dim": [shape.position_head_width],
        "chunk_size": [-1],
        "left_context_frames": [-1],
    }
    written = {name: ",".join(map(str, sizes)) for name, sizes in stacks.items()}
    model = AsrModel(
        **written,
        pos_dim=shape.position_width,
        vocab_size=vocabulary_size,
        use_transducer=False,
        use_ctc=True,
    )
    for module in model.modules():
        if hasattr(module, "batch_count"):
            module.batch_count = 100_000  # past its warm-up
    return model.to(best_device())


def zipformer_rows(ours: ZipformerRecogniser, examples: Examples, compiled: bool) -> Iterator[Row]:
    theirs, dtype = authors_model(ours.model.shape, len(ours.pieces)), number_type("auto")
    from zipformer.modules.optim import ScaledAdam

    if best_device().type == "cpu":
        dtype = torch.float32  # their backward pass knows only CUDA's mixed precision

    optimiser = ScaledAdam(theirs.named_parameters(), lr=LEARNING_RATE, clipping_scale=2.0)
    batches = duration_batches(examples.speech.seconds, batch_seconds() / 2)

    def their_frames(rows: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        with autocast(dtype):
            return theirs.forward_encoder(*Padded.of(examples.speech.take(rows).features()).to(best_device()))

    def their_epoch() -> None:
        for rows in batches:
            targets = Padded.of(
                [torch.tensor(ours.pieces.encode(text)) for text in examples.take(rows).texts]
            )
            optimiser.zero_grad()
            with autocast(dtype):
                loss = theirs.forward_ctc(*their_frames(rows), *targets.to(best_device()))
            loss.backward()
            optimiser.step()

    def row(work: str, passes: int, *sides) -> Row:
        for side in sides:
            side()
        rates = in_turns(examples.speech.seconds.sum(), *sides)
        return Row(f"{work}{', compiled' * compiled}", AUTHORS, 2, *rates, ceiling / passes)

    first = examples.speech.take(batches[0])
    ceiling = matrix_speed(dtype) * first.seconds.sum() / flops_of(partial(ours.encode, first))
    if compiled:
        for stack in ours.model.encoder.encoders:
            stack.compile(dynamic=True)
    theirs.eval()
    with torch.no_grad():
        yield row(
            "Encoding",
            1,
            lambda: [ours.encode(examples.speech.take(rows)) for rows in batches],
            lambda: list(map(their_frames, batches)),
        )
    if not compiled:  # the regularisers throw dice in each step, which a compiled graph would not
        theirs.train()
        yield row("Training", 3, partial(train_on, ours, examples, batches), their_epoch)


@torch.no_grad()
def whisper_row(seconds: np.ndarray, width: int, layers: int) -> Row:
    """Random weights never stop, so each side writes as many tokens."""
    sizes = {"layers": layers, "attention_heads": width // 64, "ffn_dim": 4 * width}
    both = {f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sizes.items()}
    model = WhisperForConditionalGeneration(WhisperConfig(d_model=width, **both))
    model.to(best_device(), number_type("auto")).eval()
    engine, start = TorchEngine(model, model.config.eos_token_id), [model.config.decoder_start_token_id]

    def mels(rows: np.ndarray, fitted: bool) -> torch.Tensor:
        frames = 100 * windows(seconds[rows], 30, fitted).max()
        return torch.randn(len(rows), 80, frames, device=model.device, dtype=model.dtype)

    batches = duration_batches(seconds, batch_seconds())
    sides = (
        lambda: [engine.decode(mels(rows, True), start, WHISPER_TOKENS) for rows in batches],
        lambda: [model.generate(mels(rows, False), max_new_tokens=WHISPER_TOKENS) for rows in batches],
    )
    for side in sides:
        side()
    return Row("Whisper, fitted windows", "transformers, 30 s", 8, *in_turns(seconds.sum(), *sides))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--tiny", action="store_true")
    tiny, rng = parser.parse_args().tiny, np.random.default_rng(0)
    seconds = rng.uniform(2, 8, 2 if tiny else 400)
    speech = Featured.of(Waveforms([rng.normal(0, 0.1, int(16_000 * one)).astype("f4") for one in seconds]))
    words = ["".join(map(chr, rng.integers(0xE01, 0xE2F, 3))) for _ in range(500)]
    pieces = train_pieces(words, 100)
    zipformer = ZipformerRecogniser(ctc_model(TINY if tiny else LARGE, len(pieces)).eval(), pieces)
    examples = random_labels(zipformer, speech)
    print(torch.cuda.get_device_name() if torch.cuda.is_available() else "No GPU", Row.HEADER, sep="\n")
    for row in zipformer_rows(zipformer, examples, compiled=False):
        print(row, flush=True)
    print(whisper_row(seconds, *((64, 1) if tiny else (1024, 24))), flush=True)
    with tempfile.TemporaryDirectory() as folder:
        training, shape = (
            TrainingSettings(1, 1e-4, 120),
            LlamaShape(*((32, 1, 2) if tiny else (2048, 16, 32))),
        )
        trainer, wording = Trainer(0, lambda *point: None), Wording("Transcribe.")
        train_tiny_llama(
            words, shape, wording.instruction, replace(training, epochs=0), trainer, Path(folder)
        )
        recipe = Recipe(zipformer, Path(folder), AdapterShape(), wording, LoraShape(64, 16), training, True)
        for row in compare(recipe, Compression("tokens", 0.9), examples):
            print(row, flush=True)
    if not tiny:
        print(*zipformer_rows(zipformer, examples, compiled=True))


if __name__ == "__main__":
    main()
