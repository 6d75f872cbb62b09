"""Two processes on gloo, against one."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch

from ml.parallel.workers import Workers
from ml.partial_work import PartialWork
from ml.training.distributed import joined
from ml.training.loop import Trainer
from ml.training.settings import TrainingSettings
from ml.training.team import Team
from ml.training.updates import Updates, own_parts
from ml.zipformer.heads import Heads
from ml.zipformer.recogniser import ZipformerRecogniser
from ml.zipformer.splicing import spliced

SETTINGS = TrainingSettings(2, 0.01, 7, augment="strong", accumulate=2)
ALONE = Trainer(3, lambda *point: None)
IN_WORKER = {}


def join(store, rank):
    IN_WORKER["team"] = joined(store, rank, 2, fsdp=False)


def take_part(train, trainer, fsdp, *arguments):
    IN_WORKER["team"].fsdp = fsdp
    return train(replace(trainer, team=IN_WORKER["team"]), *arguments)


@pytest.fixture(scope="module")
def together(tmp_path_factory):
    workers, store = Workers(), tmp_path_factory.mktemp("team") / "store"
    crew = workers.crew(2, gpu=False)
    for joining in [worker.submit(join, store, rank) for rank, worker in enumerate(crew)]:
        joining.result(120)

    def run(train, *arguments, trainer=ALONE, fsdp=False):
        futures = [worker.submit(take_part, train, trainer, fsdp, *arguments) for worker in crew]
        first, second = (future.result(120) for future in futures)
        torch.testing.assert_close(first, second, rtol=0, atol=0)
        return first

    yield run
    workers.close()


def train_zipformer(trainer, examples, shape):
    heads = Heads(transducer=True, ctc=True, regularise=True)
    zipformer = ZipformerRecogniser.untrained(replace(shape, dropout=0.2), examples.texts, 32, 0, heads)
    zipformer.train(examples, replace(SETTINGS, epochs=1), trainer)
    return zipformer.model.state_dict() | {"batches": torch.tensor(zipformer.batches_trained)}


def test_two_train_a_zipformer_as_one_does(together, tunes, tiny_shape, tune_reader):
    arguments = spliced(tunes, tune_reader, 0.5, seed=0), tiny_shape
    alone = train_zipformer(ALONE, *arguments)
    torch.testing.assert_close(together(train_zipformer, *arguments), alone, atol=1e-4, rtol=0)
    assert alone["batches"] == Updates(tunes.speech.seconds, replace(SETTINGS, epochs=1), ALONE.seed).batches


def train_both_stages(trainer, examples, zipformer, llm):
    from ml.speech_llm.recogniser import SpeechLlm
    from ml.speech_llm.settings import AdapterShape, LoraShape, Wording
    from ml.speech_llm.training import align_adapter, tune_with_lora

    torch.manual_seed(0)
    model = SpeechLlm.untrained(copy.deepcopy(zipformer), llm, AdapterShape(1), Wording("ฟัง"), "float32")
    layer, held = model.backbone.llm.model.layers[0].mlp.up_proj.weight, []
    watched = replace(trainer, log=lambda *point: held.append(layer.numel()))
    align_adapter(model, examples, replace(SETTINGS, epochs=1), watched, 0.3)
    tune_with_lora(model, LoraShape(2, 4), examples, replace(SETTINGS, epochs=1), watched, 0)
    assert (max(held) == 0) == getattr(trainer.team, "fsdp", False)
    return torch.nn.ModuleDict({**model.listener(), "llm": model.backbone.llm}).state_dict()


def test_two_train_both_llm_stages_as_one_does_with_fsdp_or_without(together, tunes, tune_reader, tmp_path):
    from ml.speech_llm.settings import LlamaShape
    from ml.speech_llm.tiny_llama import train_tiny_llama

    train_tiny_llama(tunes.texts, LlamaShape(16, 2, 2), "ฟัง", SETTINGS, ALONE, tmp_path)
    examples = next(  # so that the last update leaves one process without a batch
        some
        for count in range(24, 0, -1)
        if Updates(
            (some := tunes.take(np.arange(count))).speech.seconds, replace(SETTINGS, epochs=1), 3
        ).batches
        % 2
    )
    alone = train_both_stages(ALONE, examples, tune_reader, tmp_path)
    for fsdp, checkpointing in ((False, "false"), (True, "true")):
        (tmp_path / "memory.json").write_text(f'{{"gradient_checkpointing": {checkpointing}}}')
        shared = together(train_both_stages, examples, tune_reader, tmp_path, fsdp=fsdp)
        torch.testing.assert_close(shared, alone, atol=1e-4, rtol=0)


def fit_mean(trainer, tokens, accumulate, trouble=None):
    """One step of SGD from 0, which lands on the mean of the examples' numbers, weighted by their tokens."""
    model, tokens = torch.nn.Linear(1, 1, bias=False), torch.tensor(tokens)
    model.weight.data.zero_()

    def loss_of(rows):
        if trouble == "memory" and trainer.team.rank == 1 and len(rows) > 1:
            raise torch.OutOfMemoryError
        errors = (model.weight[0] - torch.tensor(rows)).square() / 2
        is_spoilt = trouble == "nan" and trainer.team.rank == 1
        return (errors * tokens[rows]).sum() / tokens[rows].sum() * (torch.nan if is_spoilt else 1)

    settings = TrainingSettings(1, 1.0, len(tokens) / accumulate, accumulate=accumulate, schedule="eden")
    seconds = np.ones(len(tokens))
    trainer.train(
        "mean", model, loss_of, seconds, settings, torch.optim.SGD, tokens_of=lambda rows: tokens[rows].sum()
    )
    return 2 * model.weight.item()  # Eden starts at a half


@pytest.mark.parametrize(
    ("tokens", "accumulate", "trouble"),
    [([1, 9, 2, 30], 1, None), ([1, 9, 2, 30], 2, "memory"), ([7, 1, 3], 3, None), ([4], 1, "nan")],
)
def test_the_loss_is_weighted_by_tokens_however_unevenly_the_work_falls(
    together, tokens, accumulate, trouble
):
    expected = np.average(np.arange(len(tokens)), weights=tokens)
    assert together(fit_mean, tokens, accumulate, trouble) == pytest.approx(expected, abs=1e-6)


def test_a_batch_that_is_not_finite_in_one_process_is_left_out_by_both(together):
    (update,) = Updates(np.ones(2), TrainingSettings(1, 1.0, 1, accumulate=2), ALONE.seed).after(0)
    assert together(fit_mean, [5, 3], 2, "nan") == pytest.approx(update.batches[0][0])


def fit_line(trainer, stop_at=None):
    torch.manual_seed(0)
    inputs, model, calls = torch.randn(24, 4), torch.nn.Linear(4, 1), []

    def loss_of(rows):
        calls.append(rows)
        if len(calls) * trainer.team.size > 2 * (stop_at or 99):
            raise KeyboardInterrupt
        return model(torch.dropout(inputs[rows], 0.5, True)).square().mean()

    try:
        trainer.train("line", model, loss_of, np.ones(24), replace(SETTINGS, batch_seconds=2))
    except KeyboardInterrupt:
        return None
    return model.weight.detach(), len(calls) * trainer.team.size // 2


def test_a_checkpoint_resumes_on_another_number_of_processes(together, tmp_path):
    def saving():
        return replace(ALONE, partial_work=PartialWork(tmp_path, checkpoint_seconds=0))

    whole, steps = fit_line(ALONE)
    assert fit_line(saving(), stop_at=3) is None
    assert together(fit_line, 4, trainer=saving()) is None
    resumed, steps_left = fit_line(saving())
    assert steps_left == steps - 7
    torch.testing.assert_close(resumed, whole)


@pytest.mark.parametrize(("size", "accumulate"), [(2, 1), (3, 2), (4, 8), (8, 6), (64, 4)])
def test_processes_get_each_clip_once_and_about_as_much_audio(size, accumulate):
    seconds = np.random.default_rng(0).uniform(1, 12, 20_000)
    update = next(Updates(seconds, TrainingSettings(1, 1, 2000, accumulate=accumulate), 0).after(0))
    teams = [type("Member", (Team,), {"rank": rank, "size": size})() for rank in range(size)]
    rows = [
        np.concatenate([part.rows for part in own_parts(update.batches, accumulate, one)]) for one in teams
    ]
    assert sorted(np.concatenate(rows)) == sorted(np.concatenate(update.batches))
    loads = [seconds[own].sum() for own in rows]
    assert max(loads) < 1.2 * np.mean(loads)
