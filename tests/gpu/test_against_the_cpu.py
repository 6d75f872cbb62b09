"""A GPU's results, with the CPU or transformers as the oracle."""

import copy

import pytest
import torch
from transformers import GenerationMixin, WhisperConfig, WhisperForConditionalGeneration

from ml.models.padding import Padded
from ml.whisper.engines import TorchEngine
from ml.zipformer.heads import Heads
from ml.zipformer.losses import training_loss
from ml.zipformer.model import Zipformer
from ml.zipformer.search import align

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

GPU = torch.device("cuda")


@pytest.fixture(autouse=True)
def exact_float32(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    torch.manual_seed(0)


@pytest.fixture
def twins(tiny_shape):
    model = Zipformer(tiny_shape, 12, Heads(True, True, 8, 8)).eval()
    return model, copy.deepcopy(model).to(GPU)


def test_the_loss_and_its_gradients(twins):
    features = Padded.of([torch.randn(frames, 80) for frames in (130, 90, 41)])
    found = []
    for model, device in zip(twins, ("cpu", GPU), strict=True):
        loss = training_loss(model, model.encode(features.to(device)), [[3, 4, 4, 9], [5], []], 100)
        found.append([loss, *torch.autograd.grad(loss, list(model.parameters()))])
    torch.testing.assert_close(*found, check_device=False, atol=1e-3, rtol=1e-2)


@pytest.mark.parametrize("beam", [1, 4])
def test_the_transducers_search(twins, beam):
    for model in twins:
        model.joiner.output_linear.bias.data.zero_()  # or it would write nothing
    for lengths in ((40, 17, 1), (9,), (2, 2)):
        frames = Padded.of([5 * torch.randn(length, 32) for length in lengths])
        expected, found = align(twins[0], frames, 2, beam), align(twins[1], frames.to(GPU), 2, beam)
        assert found.pieces.tolist() == expected.pieces.tolist()
        assert expected.pieces.any()


@torch.no_grad()
def test_whispers_search():
    sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 64}
    halves = {f"{half}_{name}": size for half in ("encoder", "decoder") for name, size in sizes.items()}
    tokens = {"pad_token_id": 19, "bos_token_id": 19, "eos_token_id": 19, "decoder_start_token_id": 1}
    config = WhisperConfig(
        vocab_size=20, d_model=32, max_source_positions=50, init_std=0.5, **halves, **tokens
    )
    model = WhisperForConditionalGeneration(config).eval().to(GPU)
    model.generation_config.begin_suppress_tokens = None
    for clips in (5, 2):
        mels, prompt = torch.randn(clips, 80, 100, device=GPU), torch.tensor([[1, 2]] * clips, device=GPU)
        rows = GenerationMixin.generate(model, mels, decoder_input_ids=prompt, max_new_tokens=12)
        expected = [[token for token in row[2:] if token != 19] for row in rows.tolist()]
        assert TorchEngine(model, 19).decode(mels, [1, 2], 12) == expected
        assert len(set().union(*expected)) > 2
