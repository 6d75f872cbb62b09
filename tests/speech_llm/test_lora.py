"""peft's own forward pass is the oracle."""

from contextlib import nullcontext

import torch

from ml.models.padding import Padded
from ml.speech_llm.lora import quick_lora
from ml.speech_llm.settings import LoraShape


def test_the_quick_pass_has_the_same_loss_and_gradients(model, tunes):
    model.add_lora(LoraShape(4, 12))
    llm, speech = model.backbone.llm, Padded.of([torch.randn(frames, 32) for frames in (5, 9)])
    weights = [weight for weight in llm.parameters() if weight.requires_grad]
    for weight in weights:
        torch.nn.init.normal_(weight, std=0.05)
    found = []
    for way in (quick_lora(llm), nullcontext()):
        with way:
            loss = model.backbone.loss(speech, tunes.texts[:2])
            found.append([loss, *torch.autograd.grad(loss, weights)])
    torch.testing.assert_close(*found, rtol=1e-3, atol=1e-4)
    assert not any("forward" in vars(layer) for layer in llm.modules())
