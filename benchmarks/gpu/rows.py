"""Each row beside its PyTorch peer."""

import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from unittest.mock import MagicMock

import numpy as np
import torch

from benchmarks.gpu.stand_ins import StandIns
from benchmarks.speed.llm_training import Recipe, compare
from benchmarks.speed.measuring import Row, flops_of, in_turns, matrix_speed
from benchmarks.speed.steps import LEARNING_RATE, train_on
from ml.audio.fbank import RATE_HZ
from ml.audio.speech import Speech
from ml.compression.strategies import Compression
from ml.models.device import autocast, batch_seconds, best_device, number_type
from ml.models.padding import Padded
from ml.models.transcriber import transcribe
from ml.speech_llm.hints import piece_embeddings
from ml.speech_llm.settings import LoraShape
from ml.training.batching import duration_batches
from ml.training.settings import TrainingSettings
from ml.zipformer.heads import Heads
from ml.zipformer.recogniser import ZipformerRecogniser

_AUTHORS = "The authors' package"
_TRAINING_BATCH_SECONDS, _LLM_BATCH_SECONDS = 500, 120  # the `paper` profile's, and the `gpu` profile's


def relabelling(stand_ins: StandIns) -> Iterator[Row]:
    ours, speech = stand_ins.transducer, stand_ins.examples(8000).speech
    theirs, batches = _authors_twin(ours).eval(), duration_batches(speech.seconds, batch_seconds())
    from zipformer.decode.search import greedy_search

    @torch.no_grad()
    def their_texts() -> None:
        for rows in batches:
            frames, lengths = _their_frames(theirs, speech.take(rows))
            list(map(ours.pieces.decode, greedy_search(theirs, frames.float(), lengths)))

    rates = _rates(speech, partial(transcribe, ours, speech), their_texts)
    yield Row("Relabelling, `large` Zipformer", _AUTHORS, 2, *rates, _encoders_ceiling(ours, speech))


def training(stand_ins: StandIns) -> Iterator[Row]:
    ours, examples = stand_ins.zipformer(Heads(ctc=True, regularise=True)), stand_ins.examples(6000)
    theirs, speech = _authors_twin(ours).train(), examples.speech
    from zipformer.modules.optim import ScaledAdam

    optimiser = ScaledAdam(theirs.named_parameters(), lr=LEARNING_RATE, clipping_scale=2.0)
    batches = duration_batches(speech.seconds, _TRAINING_BATCH_SECONDS)

    def their_epoch() -> None:
        for batch in map(examples.take, batches):
            targets = Padded.of([torch.tensor(ours.pieces.encode(text)) for text in batch.texts])
            optimiser.zero_grad()
            with _their_precision():
                loss = theirs.forward_ctc(*_their_frames(theirs, batch.speech), *targets.to(best_device()))
            loss.backward()
            optimiser.step()

    sides = partial(train_on, ours, examples, batches), their_epoch
    rates = _rates(speech, *sides)
    remark = "{:.1f} GB, the peer {:.1f} GB".format(*map(_working_gigabytes, sides))
    yield Row("Training, `large` Zipformer", _AUTHORS, 2, *rates, _encoders_ceiling(ours, speech) / 3, remark)


@torch.no_grad()
def anchor(stand_ins: StandIns) -> Iterator[Row]:
    """Both sides take the same batches, and write as many tokens."""
    ours, speech = stand_ins.whisper("medium"), stand_ins.examples(batch_seconds() * 0.6).speech
    speech = speech.take(np.flatnonzero(speech.seconds > 4))  # which may have that many
    model, extractor = ours.engine.model, ours.extractor

    def theirs() -> None:
        mels = extractor(
            speech.samples(), sampling_rate=RATE_HZ, return_tensors="pt", device=model.device.type
        )
        model.generate(mels.input_features.to(model.device, model.dtype), max_new_tokens=ours.text.room)

    fitted = replace(ours, fits_window=True)
    *rates, peers = _rates(speech, *(partial(transcribe, one, speech) for one in (fitted, ours)), theirs)
    for windows, target, ours in zip(("fitted", "30 s"), (8, 1), rates, strict=True):
        yield Row(f"Whisper-medium, {windows} windows", "transformers", target, ours, peers)


def llm_training(stand_ins: StandIns) -> Iterator[Row]:
    model = stand_ins.speech_llm("3B")
    model.hints = piece_embeddings(model.zipformer, model.backbone)
    recipe = Recipe(model, LoraShape(64, 16), TrainingSettings(1, 1e-4, _LLM_BATCH_SECONDS))
    # Random weights are sure of nothing, so only the frames that write a piece are kept.
    yield from compare(recipe, Compression("tokens", 0), stand_ins.examples(5 * _LLM_BATCH_SECONDS))


def _authors_twin(ours: ZipformerRecogniser) -> torch.nn.Module:
    for name in ("atdataset", "kaldialign", "kaldifst", "zipformer.bin", "torch.utils.tensorboard"):
        sys.modules[name] = MagicMock()  # for its data loading and n-grams, which are not timed
    from zipformer.modules.model import AsrModel

    shape, heads = ours.model.shape, ours.model.heads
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
    with best_device():
        model = AsrModel(
            **{name: ",".join(map(str, sizes)) for name, sizes in stacks.items()},
            pos_dim=shape.position_width,
            vocab_size=len(ours.pieces),
            use_transducer=heads.transducer,
            use_ctc=heads.ctc,
        )
    missing, _ = model.load_state_dict(ours.model.state_dict(), strict=False)
    assert all(re.search(r"layers\.\d+\.bypass_scale", name) for name in missing)  # which it never uses
    for module in model.modules():
        if hasattr(module, "batch_count"):
            module.batch_count = 100_000  # past its warm-up
    return model.to(best_device())


def _their_precision() -> torch.autocast:
    """Their backward pass knows only CUDA's mixed precision."""
    return autocast(number_type("auto") if torch.cuda.is_available() else torch.float32)


def _their_frames(theirs: torch.nn.Module, batch: Speech) -> tuple[torch.Tensor, torch.Tensor]:
    with _their_precision():
        return theirs.forward_encoder(*Padded.of(batch.features()).to(best_device()))


def _rates(speech: Speech, *sides: Callable[[], object]) -> list[list[float]]:
    for side in sides:
        side()
    return in_turns(speech.seconds.sum(), *sides)


def _encoders_ceiling(zipformer: ZipformerRecogniser, speech: Speech) -> float:
    few = speech.take(np.argsort(speech.seconds)[len(speech.seconds) // 2 :][:2])
    return matrix_speed(number_type("auto")) * few.seconds.sum() / flops_of(partial(zipformer.encode, few))


def _working_gigabytes(work: Callable[[], object]) -> float:
    """Beside the weights, and the optimiser's state where that outlives the work."""
    if not torch.cuda.is_available():
        return 0.0
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    work()
    return (torch.cuda.max_memory_allocated() - before) / 1e9
