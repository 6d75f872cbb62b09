import numpy as np
import pytest
import torch

from ml.errors import UserError
from ml.training.batching import duration_batches
from ml.training.loop import Trainer
from ml.training.scaled_adam import ScaledAdam
from ml.training.schedules import eden
from ml.training.settings import TrainingSettings


@pytest.mark.parametrize("seed", range(5))
def test_batches_hold_each_clip_once_within_the_limit_and_with_little_padding(seed):
    rng = np.random.default_rng(seed)
    seconds = np.append(rng.uniform(0.5, 12, 800), 45)
    batches = duration_batches(seconds, 40, rng)
    assert sorted(np.concatenate(batches)) == list(range(len(seconds)))
    padded = np.array([seconds[batch].max() * len(batch) for batch in batches])
    assert all(size <= 40 or len(batch) == 1 for size, batch in zip(padded, batches, strict=True))
    assert padded.sum() < 1.1 * seconds.sum()


def test_clips_of_one_length_are_batched_in_their_own_order():
    seconds = np.random.default_rng(0).integers(1, 4, 500).astype(float)
    expected = sorted(range(len(seconds)), key=lambda row: -seconds[row])
    assert np.concatenate(duration_batches(seconds, 40)).tolist() == expected


def fit_line(seed, optimiser=torch.optim.AdamW, scale=1.0, epochs=40, rate=0.1):
    torch.manual_seed(0)
    inputs, model, curve = torch.randn(32, 4), torch.nn.Linear(4, 2, bias=False), []
    targets = inputs @ torch.randn(4, 2) * scale
    model.weight.data *= scale

    def loss_of(rows):
        return ((model(inputs[rows]) - targets[rows]) / scale).square().mean() / 100

    trainer = Trainer(seed, lambda name, value, step: curve.append(value) if name == "line/loss" else None)
    trainer.train("line", model, loss_of, np.ones(32), TrainingSettings(epochs, rate, 8), optimiser)
    return model.weight.detach(), curve


def test_the_seed_alone_decides_the_weights():
    assert torch.equal(fit_line(1)[0], fit_line(1)[0])
    assert not torch.equal(fit_line(1)[0], fit_line(2)[0])


def test_scaled_adam_learns_alike_at_any_scale():
    (weights, curve), (smaller, _) = fit_line(0, ScaledAdam), fit_line(0, ScaledAdam, scale=0.1)
    assert curve[-1] < curve[0] / 100
    torch.testing.assert_close(smaller * 10, weights, atol=1e-3, rtol=0)


def test_divergence_and_an_empty_set_are_named(trainer):
    model, settings = torch.nn.Linear(1, 1), TrainingSettings(1, 0.1, 8)
    with pytest.raises(UserError, match="Lower its learning_rate"):
        trainer.train("line", model, lambda rows: model.weight.sum() * torch.nan, np.ones(3), settings)
    with pytest.raises(UserError, match="no labelled clips"):
        trainer.train("line", model, lambda rows: model.weight.sum(), np.ones(0), settings)


def test_accumulating_halves_equals_one_whole_batch(trainer):
    def fit(batch_seconds, accumulate):
        torch.manual_seed(0)
        inputs, model = torch.randn(16, 4), torch.nn.Linear(4, 1)
        settings = TrainingSettings(5, 0.1, batch_seconds, accumulate=accumulate)
        trainer.train(
            "line",
            model,
            lambda rows: model(inputs[rows]).square().mean(),
            np.ones(16),
            settings,
            torch.optim.SGD,
        )
        return model.weight

    torch.testing.assert_close(fit(8, 2), fit(16, 1))
    assert not torch.allclose(fit(8, 1), fit(16, 1))


def test_eden_warms_up_from_a_half_and_then_falls():
    assert (eden(1, 0), eden(501, 0)) == (0.5, pytest.approx(1, abs=1e-4))
    assert eden(100_001, 100) == pytest.approx(0.5**0.5)
