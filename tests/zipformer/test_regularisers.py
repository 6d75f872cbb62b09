import copy
import random
import re

import numpy as np
import pytest
import torch

from ml.models.padding import Padded
from ml.training.scaled_adam import ScaledAdam
from ml.training.settings import TrainingSettings
from ml.zipformer import regularisers
from ml.zipformer.heads import Heads
from ml.zipformer.model import Zipformer
from ml.zipformer.recogniser import ZipformerRecogniser
from ml.zipformer.regularisers import Balance, Whiten, regularised

BOTH = Heads(True, True, 8, 8)


def test_only_unhealthy_channels_are_pushed_and_towards_their_range():
    torch.manual_seed(0)
    x = (torch.randn(500, 4) * torch.tensor([1, 30, 0.01, 1]) + torch.tensor([0, 0, 0, -2])).requires_grad_()
    gradient = torch.randn(500, 4)
    push = Balance((0.3, 0.7), (0.5, 5.0)).bend(x, gradient) - gradient
    assert not push[:, 0].any()
    assert push[:, 1] @ x[:, 1] > 0 > push[:, 2] @ x[:, 2]
    assert push[:, 3].sum() < 0


def test_whitening_acts_only_on_correlated_channels():
    torch.manual_seed(0)
    white, gradient, shared = torch.randn(500, 16), torch.randn(500, 16), 3 * torch.randn(500, 1)
    assert torch.equal(Whiten(2.0).bend(white.clone().requires_grad_(), gradient), gradient)
    push = Whiten(2.0).bend((white + shared).requires_grad_(), gradient) - gradient
    assert float(push.norm() / gradient.norm()) == pytest.approx(0.01, rel=1e-3)
    before, after = (torch.linalg.svdvals(x) for x in (white + shared, white + shared - 10 * push))
    assert after[0] / after[-1] < before[0] / before[-1]


def test_every_site_is_in_the_model(tiny_shape):
    names = [name for name, _ in Zipformer(tiny_shape, 8, BOTH).named_modules()]
    for site in regularisers._SITES:
        assert any(re.search(rf"(^|\.){site.name}$", name) for name in names), site


def test_they_change_gradients_but_no_output_and_leave_nothing_behind(tiny_shape):
    torch.manual_seed(0)
    model = Zipformer(tiny_shape, 8, BOTH).eval()
    features, direction = Padded.of([torch.randn(90, 80), torch.randn(50, 80)]), torch.randn(32)

    def output_and_gradient():
        frames = model.encode(features)
        output = frames.values[frames.mask()]
        return output, torch.autograd.grad((output @ direction).sum(), model.encoder_embed.out.weight)[0]

    output, gradient = output_and_gradient()
    with regularised(model, random.Random(0)):
        same, bent = output_and_gradient()
    assert torch.equal(same, output)
    assert 0 < (bent - gradient).norm() < 0.3 * gradient.norm()
    assert torch.equal(output_and_gradient()[1], gradient)


@pytest.mark.parametrize(("sign", "expected"), [(1, [-1, 1, 1]), (-1, [-1, -1, 1])])
def test_a_bypass_outside_its_range_is_turned_back(tiny_shape, sign, expected):
    model = Zipformer(tiny_shape, 8)
    scale = model.encoder.encoders[0].layers[0].bypass.bypass_scale
    scale.data[:3] = torch.tensor([0.1, 0.5, 1.1])
    with regularised(model, random.Random(0)):
        (sign * scale.sum()).backward()
    assert scale.grad[:3].tolist() == expected


def test_clipping_keeps_one_wild_gradient_from_stalling_the_steps_after_it():
    def distance_moved(clipping):
        weight = torch.ones(4, requires_grad=True)
        optimiser = ScaledAdam([weight], lr=0.001, clipping=clipping)
        for size in [1.0] * 20 + [1e4] + [1.0] * 80:
            weight.grad = size * torch.tensor([1.0, -1.0, 1.0, -1.0])
            optimiser.step()
        return (1 - weight[0]).item()

    assert distance_moved(clipping=True) > 2 * distance_moved(clipping=False)


def test_training_repeats_exactly(tiny_shape, tunes, trainer):
    first = ZipformerRecogniser.untrained(tiny_shape, tunes.texts, 32, 0, BOTH)
    second = copy.deepcopy(first)
    for zipformer in (first, second):
        zipformer.train(tunes, TrainingSettings(1, 0.04, 5), trainer)
    torch.testing.assert_close(first.model.state_dict(), second.model.state_dict(), atol=0, rtol=0)


def test_bfloat16_products_leave_float32_frames_and_finite_weights(tiny_shape, tunes, trainer, monkeypatch):
    """The CPU's autocast stands in for a GPU's."""
    zipformer, few = (
        ZipformerRecogniser.untrained(tiny_shape, tunes.texts, 32, 0, BOTH),
        tunes.take(np.arange(3)),
    )
    exact = zipformer.encode(few.speech).values
    monkeypatch.setattr(ZipformerRecogniser, "autocast", lambda self: torch.autocast("cpu", torch.bfloat16))
    rounded = zipformer.encode(few.speech).values
    assert rounded.dtype == torch.float32 and 0 < (rounded - exact).norm() < 0.1 * exact.norm()
    zipformer.train(few, TrainingSettings(2, 0.04, 5), trainer)
    assert all(weight.isfinite().all() for weight in zipformer.model.parameters())
