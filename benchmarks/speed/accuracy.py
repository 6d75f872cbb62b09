"""What the fast number types cost in accuracy, on a Zipformer trained on AN4's true labels."""

from collections.abc import Iterator

import numpy as np

from benchmarks.speed.inputs import Inputs
from ml.evaluation.cer import score
from ml.models.kinds import load_model
from ml.models.transcriber import transcribe

HEADER = (
    "| Trained in | Run in | Dev CER | Test CER | Texts that are the same alone as in batches |\n"
    + "| --- " * 5
    + "|"
)


def accuracy(inputs: Inputs) -> Iterator[str]:
    sets = [inputs.an4_examples(split) for split in ("dev", "test")]
    for trained, run in (
        ("float32", "float32"),
        ("float32", "int8"),
        ("bfloat16", "float32"),
        ("bfloat16", "int8"),
    ):
        model = load_model(inputs.an4_zipformer(trained), precision=run)
        batched, alone = ([transcribe(model, one.speech, size) for one in sets] for size in (None, 1))
        cers = (f"{score(one.texts, texts).cer:.2%}" for one, texts in zip(sets, batched, strict=True))
        same = np.concatenate(batched) == np.concatenate(alone)
        yield f"| {trained} | {run} | {' | '.join(cers)} | {same.sum()} of {len(same)} |"
