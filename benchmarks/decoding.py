"""The registered speech LLM against `lora_model`, from audio files to text.

    python benchmarks/decoding.py WORKSPACE [speed] [accuracy] [training]

The workspace has finished `ethai run`. The clips are those of its test sets. All rows take turns at each
batch, in the same precision, so that a busy spell slows them alike.
"""

import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from ml.audio.recorded import RecordedSpeech
from ml.audio.speech import Examples, Speech
from ml.evaluation.cer import score
from ml.evaluation.paired import compare
from ml.models.transcriber import Transcriber, transcribe
from ml.speech_llm.recogniser import SpeechLlm
from ml.speech_llm.search import generate, write_greedily
from ml.speech_llm.training import align_adapter, tune_with_lora
from ml.stages.pool import Split
from ml.stages.running import Run
from ml.stages.speech_llm import refined_examples
from ml.stages.workspace import Workspace
from ml.text.distance import edit_counts
from ml.zipformer.encoded import Encoded

PLAIN = "lora_model, no draft"
REPEATS = {1: 1, 16: 3}
TRAINING_CLIPS, TRAINING_TURNS = 60, 2


@dataclass
class Generating:
    """The same model through transformers' `generate`."""

    model: SpeechLlm
    max_seconds: float

    def transcribe_batch(self, batch: Speech) -> list[str]:
        encoded, backbone = Encoded.of(self.model.zipformer, batch), self.model.backbone
        speech = self.model.embed(encoded).rows()
        found = generate(backbone, speech, self.model.limits(encoded, speech), beam=1)
        return [
            text if tokens is None else backbone.text(tokens)
            for tokens, text in zip(found, encoded.texts, strict=True)
        ]


def speed(run: Run, test: Examples) -> None:
    lora, final = (SpeechLlm.load(run.input(name)) for name in ("lora_model", "compressed_model"))
    models: dict[str, Transcriber] = {
        "lora_model, transformers' generate": Generating(lora, lora.max_seconds),
        PLAIN: replace(lora, draft=False),
        "lora_model, draft": replace(lora, draft=True),
        "compressed_model, no draft": replace(final, draft=False),
        "compressed_model, as registered": final,
    }
    table, order = pd.DataFrame(index=list(models)), np.argsort(-test.speech.seconds)
    for size, repeats in REPEATS.items():
        seconds, texts = dict.fromkeys(models, 0.0), {name: np.empty(len(order), object) for name in models}
        batches = [order[start : start + size] for start in range(0, len(order), size)]
        for model in models.values():
            transcribe(model, test.speech.take(batches[0]), size)
        for turn, rows in enumerate(batches * repeats):
            for name in np.roll(list(models), turn):
                start = time.perf_counter()
                texts[name][rows] = transcribe(models[name], test.speech.take(rows), size)
                seconds[name] += (time.perf_counter() - start) / repeats
        table[f"batch {size}"] = [
            f"{seconds[name]:.2f} s, {seconds[PLAIN] / seconds[name]:.2f}×" for name in models
        ]
    table["CER"] = [f"{score(test.texts, list(texts[name])).cer:.2%}" for name in models]
    print(f"{lora.backbone.llm.dtype}, {torch.get_num_threads()} threads, {len(order)} clips")
    print(table.to_string())


def accuracy(run: Run, test: Examples) -> None:
    for name in ("lora_model", "compressed_model"):
        exact = SpeechLlm.load(run.input(name), "float32")
        with_draft, without = (
            transcribe(replace(exact, draft=draft), test.speech) for draft in (True, False)
        )
        same = np.equal(with_draft, without).sum()
        print(f"{name} in float32, the same with and without the draft: {same} of {len(without)}")

    model = SpeechLlm.load(run.input("compressed_model"))
    drafts, texts = transcribe(model.zipformer, test.speech), transcribe(model, test.speech)
    change = edit_counts(test.texts, texts)[0] - edit_counts(test.texts, drafts)[0]
    gap = compare(test.texts, texts, drafts)
    print(
        f"Zipformer {score(test.texts, drafts).cer:.2%}, compressed_model {score(test.texts, texts).cer:.2%}",
        end=" ",
    )
    print(f"({gap.ci95[0]:+.1%} to {gap.ci95[1]:+.1%}), with {model.loops} loops")
    print(f"Drafts accepted whole: {np.equal(drafts, texts).mean():.0%}")
    print(f"Net errors in each clip, fixed: {-change[change < 0].sum()}, added: {change[change > 0].sum()}")
    unaided = transcribe(replace(model, draft_bonus=0), test.speech)
    print(f"No bonus: {score(test.texts, unaided).cer:.2%}, {np.equal(drafts, unaided).mean():.0%} accepted")
    misled = score(test.texts, with_other_audio(model, test.speech, drafts))
    print(f"With its own draft and the next clip's audio: {misled.cer:.1%}")


@torch.no_grad()
def with_other_audio(model: SpeechLlm, speech: Speech, drafts: list[str]) -> list[str]:
    texts = []
    for clip, draft in enumerate(drafts):
        other = Encoded.of(model.zipformer, speech.take(np.array([(clip + 1) % len(drafts)])))
        heard = model.embed(other).rows()
        (tokens,) = write_greedily(
            model.backbone,
            heard,
            [model.backbone.spell(draft)],
            model.limits(other, heard),
            bonus=model.draft_bonus,
        )
        texts.append(draft if tokens is None else model.backbone.text(tokens))
    return texts


def training(run: Run, test: Examples) -> None:
    settings, final = run.settings.speech_llm, SpeechLlm.load(run.input("compressed_model"))
    examples, trainer = refined_examples(run), run.trainer()
    # Neighbours in length, so that batches are as even as they are in a whole epoch.
    by_length = np.argsort(examples.speech.seconds)
    parts = np.array_split(by_length, len(by_length) // (TRAINING_CLIPS // 3))
    sample = examples.take(
        np.concatenate([parts[round(share * len(parts))] for share in (1 / 6, 1 / 2, 5 / 6)])
    )
    seconds = pd.DataFrame(0.0, ["stage 1", "stage 2"], ["uncompressed", "compressed"])
    for turn in range(1 + TRAINING_TURNS):  # the first warms up
        for name, compression in zip(seconds.columns, (None, final.compression), strict=True):
            model = SpeechLlm.untrained(
                final.zipformer,
                final.llm_folder,
                settings.adapter,
                settings.wording,
                compression=compression,
                hints=settings.hints,
            )
            weight, times = settings.alignment_weight, [time.perf_counter()]
            align_adapter(model, sample, replace(settings.stage1, epochs=1), trainer, weight)
            times.append(time.perf_counter())
            tune_with_lora(model, settings.lora, sample, replace(settings.stage2, epochs=1), trainer, weight)
            seconds[name] += np.diff([*times, time.perf_counter()]) * bool(turn)
    seconds *= examples.speech.seconds.sum() / sample.speech.seconds.sum() / TRAINING_TURNS
    print(f"Seconds for an epoch, from {len(sample.texts)} clips:")
    print(seconds.assign(ratio=seconds.uncompressed / seconds.compressed).round(2).to_string())


def main(root: str, *parts: str) -> None:
    workspace = Workspace(Path(root).resolve())
    run = Run(workspace, workspace.settings(), Path(), lambda *point: None)
    test = Split.of(run, "test")
    for part in (speed, accuracy, training):
        if part.__name__ in parts or not parts:
            part(run, Examples(RecordedSpeech.of(test.clips), test.references()))


if __name__ == "__main__":
    main(*sys.argv[1:])
