"""The pace of each kind of work in the `paper` profile, for ml/planning/paper.py."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch

from benchmarks.gpu.stand_ins import TOKENS_PER_SECOND, StandIns
from benchmarks.speed.llm_training import Recipe, training_rate
from benchmarks.speed.measuring import TURNS, in_turns, spread
from ml.audio.speech import Examples, Speech
from ml.models.device import batch_seconds
from ml.models.transcriber import hear_each, transcribe
from ml.speech_llm.search import write_greedily
from ml.speech_llm.settings import LoraShape
from ml.training.loop import Trainer
from ml.training.settings import TrainingSettings
from ml.zipformer.encoded import Encoded
from ml.zipformer.heads import Heads

HEADER = "| Work | Hours of audio in a GPU-hour |\n| --- | --- |"

_ZIPFORMER_TRAINING, _LLM_TRAINING = TrainingSettings(1, 0.0045, 500), TrainingSettings(1, 1e-4, 160)
_QUIET = Trainer(0, lambda *point: None)


def pace(stand_ins: StandIns) -> Iterator[str]:
    def even(seconds: float) -> Examples:
        """Of nearly one length, as a large pool's batches are."""
        examples = stand_ins.examples(10 * seconds)
        order = np.argsort(abs(examples.speech.seconds - examples.speech.seconds.mean()))
        return examples.take(order[: max(2, len(order) // 11)])

    def row(work: str, examples: Examples, run: Callable[[Examples], object]) -> str:
        run(examples)
        (rates,) = in_turns(examples.speech.seconds.sum(), partial(run, examples))
        return f"| {work} | {spread(rates)} |"

    def hearing(model: object) -> Callable[[Examples], object]:
        return lambda examples: transcribe(model, examples.speech)

    yield row("zipformer", even(8 * batch_seconds()), hearing(stand_ins.transducer))
    train = stand_ins.zipformer(Heads(ctc=False, transducer=True)).train
    yield row("train zipformer", even(3000), partial(train, settings=_ZIPFORMER_TRAINING, trainer=_QUIET))
    del train
    for size in ("medium", "large"):
        yield row(f"whisper {size}", even(batch_seconds()), hearing(stand_ins.whisper(size)))

    model = stand_ins.speech_llm("8B")

    @torch.no_grad()
    def write(batch: Speech) -> list:
        """Random weights never stop, so the limits are as long as a batch's longest text may be."""
        speech = model.embed(Encoded.of(model.zipformer, batch)).rows()
        limits = (batch.seconds * TOKENS_PER_SECOND * np.linspace(0.5, 1.5, len(speech))).astype(int)
        return write_greedily(model.backbone, speech, [[]] * len(speech), limits.tolist(), speculate=False)

    yield row("speech llm", even(batch_seconds()), lambda examples: list(hear_each(write, examples.speech)))
    model.backbone.llm.activation_checkpointing_enable({"use_reentrant": False})
    recipe, examples = Recipe(model, LoraShape(64, 16), _LLM_TRAINING), even(480)
    for stage in (1, 2):
        epochs = (partial(recipe.our_epoch, recipe.model(), stage) for _ in range(1 + TURNS))
        _, *rates = map(partial(training_rate, examples=examples), epochs)
        yield f"| stage {stage} | {spread(rates)} |"
