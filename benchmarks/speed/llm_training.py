"""An epoch of each stage of the speech LLM, against the recipe that SLAM-LLM and its kin follow."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from peft import LoraConfig, get_peft_model
from torch.nn.utils.rnn import pad_sequence

from benchmarks.speed.measuring import TURNS, Row, flops_of, matrix_speed, now
from ml.audio.speech import Examples
from ml.compression.strategies import Compression
from ml.models.device import autocast, number_type
from ml.speech_llm.recogniser import SpeechLlm
from ml.speech_llm.settings import LoraShape
from ml.speech_llm.training import align_adapter, tune_with_lora
from ml.training.batching import duration_batches
from ml.training.loop import Trainer
from ml.training.settings import TrainingSettings

_IGNORED = -100


@dataclass(frozen=True)
class Recipe:
    """What both sides share."""

    untrained: SpeechLlm
    lora: LoraShape
    training: TrainingSettings

    def model(self, compression: Compression | None = None) -> SpeechLlm:
        parts = {
            name: deepcopy(getattr(self.untrained, name)) for name in ("adapter", "projector", "backbone")
        }
        return replace(self.untrained, compression=compression, **parts)

    def our_epoch(self, model: SpeechLlm, stage: int, examples: Examples) -> None:
        settings, trainer = replace(self.training, epochs=1), Trainer(0, lambda *point: None)
        if stage == 1:
            align_adapter(model, examples, settings, trainer, 0)
        else:
            tune_with_lora(model, self.lora, examples, settings, trainer, 0)

    def usual_epoch(self, model: SpeechLlm, stage: int, examples: Examples) -> None:
        """The encoder in each step, padded batches, transformers' own loss, and peft, in mixed precision.

        It too gets batches of like lengths, our encoder in PyTorch, and a fused optimiser.
        """
        backbone, prompt, dtype = model.backbone, model.backbone.prompt, number_type("auto")
        llm, listener = backbone.llm, torch.nn.ModuleList([model.adapter, model.projector]).train()
        wide = model.zipformer.gains_from_fewer_bits and dtype == torch.bfloat16
        zipformer = replace(model.zipformer, precision="bfloat16" if wide else "float32")
        if stage == 2:
            lora = LoraConfig(r=self.lora.rank, lora_alpha=self.lora.alpha, target_modules="all-linear")
            llm = get_peft_model(llm, lora)
        weights = [weight for weight in (*listener.parameters(), *llm.parameters()) if weight.requires_grad]
        optimiser = torch.optim.AdamW(weights, self.training.learning_rate, fused=True)
        for rows in duration_batches(
            examples.speech.seconds, self.training.batch_seconds, np.random.default_rng(0)
        ):
            batch = examples.take(rows)
            with torch.no_grad():
                frames = zipformer.encode(batch.speech, self.training.augment)
            with autocast(dtype):
                speech = frames._replace(values=model.projector(model.adapter(frames))).rows()
                answers = [[*backbone.spell(text), prompt.stops[0]] for text in batch.texts]
                inputs = [
                    torch.cat([backbone.embed(prompt.before), backbone.question(clip, answer)])
                    for clip, answer in zip(speech, answers, strict=True)
                ]
                labels = [
                    torch.tensor([_IGNORED] * (len(row) - len(answer)) + answer, device=row.device)
                    for row, answer in zip(inputs, answers, strict=True)
                ]
                loss = llm(
                    inputs_embeds=pad_sequence(inputs, True),
                    attention_mask=pad_sequence([torch.ones_like(row) for row in labels], True),
                    labels=pad_sequence(labels, True, _IGNORED),
                    use_cache=False,
                ).loss
            optimiser.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(weights, 5.0)
            optimiser.step()


def training_rate(epoch: Callable[[Examples], None], examples: Examples) -> float:
    """From the first batch on. Adding LoRA would weigh on so short an epoch, and not on a real one."""
    times = []

    class Clocked(Examples):
        def take(self, indices: np.ndarray) -> Examples:
            if not times:
                times.append(now())
            return examples.take(indices)

    epoch(Clocked(examples.speech, examples.texts))
    return examples.speech.seconds.sum() / (now() - times[0])


def compare(recipe: Recipe, compression: Compression, examples: Examples) -> Iterator[Row]:
    dtype = number_type("auto")
    first = examples.take(duration_batches(examples.speech.seconds, recipe.training.batch_seconds)[0])
    sides = {
        "usual": (recipe.usual_epoch, None),
        "uncompressed": (recipe.our_epoch, None),
        "compressed": (recipe.our_epoch, compression),
    }
    for stage in (1, 2):
        rates, flops = {name: [] for name in sides}, {}
        for turn in range(TURNS):
            for name, (epoch, compressed) in sides.items():
                if turn == 0:  # which also warms it up
                    counted = flops_of(partial(epoch, recipe.model(compressed), stage, first))
                    flops[name] = counted / first.speech.seconds.sum()
                rates[name].append(training_rate(partial(epoch, recipe.model(compressed), stage), examples))
        for name, target in (("uncompressed", 2), ("compressed", 4)):
            work, ceiling = f"LLM stage {stage}, {name}", matrix_speed(dtype) / flops[name]
            yield Row(work, "The usual recipe", target, rates[name], rates["usual"], ceiling)
