"""The stages in which the speech LLM learns. They differ only in what trains, and on which loss."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from ml.audio.speech import Examples
from ml.models.padding import Padded
from ml.speech_llm.alignment import AlignmentLoss
from ml.speech_llm.recogniser import SpeechLlm
from ml.speech_llm.settings import LoraShape
from ml.training.loop import Trainer
from ml.training.settings import TrainingSettings
from ml.zipformer.encoded import Encoded

SpeechLoss = Callable[[Encoded, Padded, Sequence[str]], Tensor]
"""Takes encoder frames, the embeddings that are made of them, and their labels."""


def warm_start(model: SpeechLlm, examples: Examples, settings: TrainingSettings, trainer: Trainer) -> None:
    """Trains the adapter and projector on the alignment loss alone."""
    alignment = AlignmentLoss(model)

    def loss(encoded: Encoded, embeddings: Padded, texts: Sequence[str]) -> Tensor:
        return alignment(encoded, embeddings)

    _train("warm_start", model, [*model.listener().values()], loss, examples, settings, trainer)


def align_adapter(
    model: SpeechLlm,
    examples: Examples,
    settings: TrainingSettings,
    trainer: Trainer,
    alignment_weight: float,
) -> None:
    """Stage 1: trains the adapter and projector through the frozen LLM."""
    parts = [*model.listener().values()]
    _train("adapter", model, parts, _llm_loss(model, alignment_weight), examples, settings, trainer)


def tune_with_lora(
    model: SpeechLlm,
    shape: LoraShape,
    examples: Examples,
    settings: TrainingSettings,
    trainer: Trainer,
    alignment_weight: float,
) -> None:
    """Stage 2: goes on, with LoRA added to the LLM."""
    torch.manual_seed(trainer.seed)
    model.add_lora(shape)
    parts = [*model.listener().values(), model.backbone.llm]
    _train("lora", model, parts, _llm_loss(model, alignment_weight), examples, settings, trainer)
    model.merge_lora()


def tune_projector(
    model: SpeechLlm, examples: Examples, settings: TrainingSettings, trainer: Trainer
) -> None:
    """Efficient fine-tuning: the projector alone gets used to the model's compression."""
    _train("projector", model, [model.projector], _llm_loss(model), examples, settings, trainer)


def _llm_loss(model: SpeechLlm, alignment_weight: float = 0) -> SpeechLoss:
    alignment = AlignmentLoss(model) if alignment_weight else None

    def loss(encoded: Encoded, embeddings: Padded, texts: Sequence[str]) -> Tensor:
        writing = model.backbone.loss(embeddings, texts)
        return writing + alignment_weight * alignment(encoded, embeddings) if alignment else writing

    return loss


def _train(
    name: str,
    model: SpeechLlm,
    parts: Sequence[nn.Module],
    speech_loss: SpeechLoss,
    examples: Examples,
    settings: TrainingSettings,
    trainer: Trainer,
) -> None:
    def loss_of(indices: np.ndarray) -> Tensor:
        batch = examples.take(indices)
        encoded = Encoded.of(model.zipformer, batch.speech, settings.augment)
        return speech_loss(encoded, model.embed(encoded), batch.texts)

    def tokens_of(indices: np.ndarray) -> int:
        return sum(len(model.backbone.spell(examples.texts[index])) + 1 for index in indices)

    model.adapter.requires_grad_(model.adapter in parts)
    llm = model.backbone.llm  # it checkpoints activations only in training mode, frozen or not
    modules = nn.ModuleList([*parts, llm] if llm.is_activation_checkpointing else parts)
    with trainer.team.sharing(llm), model.backbone.training():
        trainer.train(
            name,
            modules,
            loss_of,
            examples.speech.seconds,
            settings,
            names_of=examples.names,
            tokens_of=tokens_of,
        )
