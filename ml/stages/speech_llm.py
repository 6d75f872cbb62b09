"""The stages of the speech LLM."""

import dataclasses
from pathlib import Path

import torch

from ml.audio.speech import Examples
from ml.compression.strategies import Compression
from ml.errors import UserError
from ml.evaluation.cer import score
from ml.files import write_json
from ml.models.hub import fetch, pin
from ml.models.transcriber import transcribe
from ml.speech_llm.backbone import MEMORY, check_llm
from ml.speech_llm.recogniser import SpeechLlm
from ml.speech_llm.tiny_llama import train_tiny_llama
from ml.speech_llm.training import align_adapter, tune_with_lora, warm_start
from ml.stages.examples import augmented, weighted_examples
from ml.stages.locating import locate
from ml.stages.pool import Split
from ml.stages.running import Figures, Run
from ml.stages.settings import Llm, PretrainedLlm
from ml.text.normalise import training_text
from ml.zipformer.recogniser import ZipformerRecogniser


def make_base_llm(run: Run) -> Figures:
    assert run.settings.llm
    return prepare_llm(run, run.settings.llm, run.out / "llm")


def prepare_llm(run: Run, llm: Llm, out: Path) -> Figures:
    if isinstance(llm, PretrainedLlm):
        pin_llm(llm, run.workspace.root, out)
        return {}
    try:
        lines = (run.workspace.root / llm.text).read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise UserError(f"llm.text, {llm.text}, is not UTF-8. Save it as UTF-8.") from None
    except FileNotFoundError:
        raise UserError(f"llm.text, {llm.text}, does not exist. Check the path.") from None
    sentences = list(filter(None, map(training_text, lines)))
    if not sentences:
        raise UserError(f"llm.text, {llm.text}, is empty. Give it a sentence on each line.")
    train_tiny_llama(
        sentences, llm.shape, run.settings.speech_llm.instruction, llm.training, run.trainer(), out
    )
    return {"sentences": len(sentences)}


def pin_llm(llm: PretrainedLlm, root: Path, out: Path) -> None:
    name, revision = locate(llm, root)
    found = fetch(name, revision)
    check_llm(found, llm.memory)
    pin(name, found, root, out)
    write_json(out / MEMORY, dataclasses.asdict(llm.memory))


def train_stage1(run: Run) -> Figures:
    zipformer = ZipformerRecogniser.load(run.input("best_zipformer"))
    return _save_and_score(run, aligned(run, zipformer, run.input("base_llm/llm")))


def train_stage2(run: Run) -> Figures:
    return _save_and_score(run, with_lora(run, SpeechLlm.load(run.input("aligned_adapter"))))


def aligned(
    run: Run, zipformer: ZipformerRecogniser, llm: Path, compression: Compression | None = None
) -> SpeechLlm:
    """A new model, after stage 1."""
    settings, examples = run.settings.speech_llm, refined_examples(run)
    torch.manual_seed(run.settings.seed)
    model = SpeechLlm.untrained(
        zipformer, llm, settings.adapter, settings.wording, compression=compression, hints=settings.hints
    )
    if settings.warm_start:
        warm_start(model, examples, settings.warm_start, run.trainer())
    align_adapter(model, examples, settings.stage1, run.trainer(), settings.alignment_weight)
    return model


def with_lora(run: Run, model: SpeechLlm) -> SpeechLlm:
    """Stage 2, which changes the weights of `model`."""
    settings, examples = run.settings.speech_llm, refined_examples(run)
    tune_with_lora(model, settings.lora, examples, settings.stage2, run.trainer(), settings.alignment_weight)
    return dataclasses.replace(model, draft_bonus=settings.draft_bonus)


def refined_examples(run: Run) -> Examples:
    labels = run.input("best_zipformer/labels.parquet")
    return augmented(run, weighted_examples(run, labels, run.settings.seed))


def _save_and_score(run: Run, model: SpeechLlm) -> Figures:
    model.save(run.out)
    dev = Split.of(run, "dev")
    return {"dev_cer": score(dev.references(), transcribe(model, dev.speech())).cer, "dev_loops": model.loops}
