"""The passes of peft and transformers are the oracle."""

from contextlib import nullcontext

import torch

from ml.models.padding import Padded
from ml.speech_llm.quick_passes import quick_passes
from ml.speech_llm.settings import LoraShape


def test_the_quick_pass_has_the_same_loss_and_gradients(model, tunes):
    model.add_lora(LoraShape(4, 12))
    llm, speech = model.backbone.llm, Padded.of([torch.randn(frames, 32) for frames in (5, 9)])
    speech.values.requires_grad_()
    weights = [weight for weight in llm.parameters() if weight.requires_grad]
    for weight in weights:
        torch.nn.init.normal_(weight, std=0.05)
    for name, weight in llm.named_parameters():
        if "norm" in name:
            torch.nn.init.uniform_(weight, 0.5, 2)
    found, replaced = [], []
    for way in (quick_passes(llm), nullcontext()):
        with way:
            llm.train()
            replaced.append({type(layer).__name__ for layer in llm.modules() if "forward" in vars(layer)})
            loss = model.backbone.loss(speech, tunes.texts[:2])
            found.append([loss, *torch.autograd.grad(loss, [*weights, speech.values])])
    torch.testing.assert_close(*found, rtol=1e-3, atol=1e-4)
    assert replaced == [{"Linear", "LlamaRMSNorm"}, set()]


def test_no_code_comes_from_the_hub(model):
    assert not model.backbone.llm.use_kernels
