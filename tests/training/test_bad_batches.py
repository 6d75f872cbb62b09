import numpy as np
import pytest
import torch

from ml.audio.speech import Waveforms
from ml.errors import UserError
from ml.models.transcriber import transcribe
from ml.training.settings import TrainingSettings

INPUTS = torch.linspace(-1, 1, 16)[:, None]


def exhaust_memory():
    torch.empty(2**60, dtype=torch.uint8)


def fit(trainer, spoil, batch_seconds=16, epochs=3):
    """`spoil` takes a batch's rows and its loss."""
    torch.manual_seed(0)
    model, settings = torch.nn.Linear(1, 1), TrainingSettings(epochs, 0.1, batch_seconds)

    def loss_of(rows):
        return spoil(rows, (model(INPUTS[rows]) - 1).square().mean())

    def names_of(rows):
        return [f"คลิป{row}" for row in rows]

    trainer.train("line", model, loss_of, np.ones(16), settings, torch.optim.SGD, names_of)
    return torch.cat([model.weight[0], model.bias]).detach()


@pytest.mark.parametrize(
    ("what", "spoil"), [("loss", lambda loss: loss * torch.inf), ("gradient", lambda loss: (loss * 0).sqrt())]
)
def test_a_batch_that_is_not_finite_is_skipped_and_named(trainer, capsys, what, spoil):
    weights = fit(trainer, lambda rows, loss: spoil(loss) if 7 in rows else loss, batch_seconds=1)
    assert capsys.readouterr().err.count(f"line skips a batch whose {what} is not finite: คลิป7\n") == 3
    assert torch.equal(weights, fit(trainer, lambda rows, loss: loss * (7 not in rows), batch_seconds=1))


def test_a_run_of_such_batches_stops_the_training(trainer):
    with pytest.raises(UserError, match="up to step 10, 10 updates in a row"):
        fit(trainer, lambda rows, loss: loss * torch.nan, batch_seconds=1)
    factors = iter([1, torch.nan, torch.nan])
    with pytest.raises(UserError, match="up to step 3, 2 updates in a row"):
        fit(trainer, lambda rows, loss: loss * next(factors))


def test_a_batch_that_does_not_fit_is_split_and_learns_the_same(trainer, capsys):
    def fail_backwards(rows, loss):
        if len(rows) > 4 or (len(rows) > 2 and 0 in rows):  # so that some parts have their gradients by then
            loss.register_hook(lambda gradient: exhaust_memory())
        return loss

    torch.testing.assert_close(fit(trainer, fail_backwards), fit(trainer, lambda rows, loss: loss))
    assert "splits this batch in 8" in capsys.readouterr().err


def test_a_clip_that_never_fits_is_named_and_other_errors_pass(trainer):
    with pytest.raises(UserError, match="out of memory on single clips, such as คลิป"):
        fit(trainer, lambda rows, loss: exhaust_memory())
    with pytest.raises(RuntimeError, match="shape"):
        fit(trainer, lambda rows, loss: loss.view(2))


def test_transcribing_splits_a_batch_that_does_not_fit(tunes, tune_reader):
    class Cramped:
        max_seconds, room = 10, 3

        def transcribe_batch(self, batch):
            return (
                tune_reader.transcribe_batch(batch) if len(batch.seconds) <= self.room else exhaust_memory()
            )

    model = Cramped()
    assert transcribe(model, tunes.speech) == transcribe(tune_reader, tunes.speech)
    model.room = 0
    with pytest.raises(UserError, match=r"one clip alone: a clip of 1\.0 s"):
        transcribe(model, Waveforms([np.random.default_rng(0).uniform(-1, 1, 16_000).astype(np.float32)]))
