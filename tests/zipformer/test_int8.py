"""The float32 model in PyTorch is the oracle."""

import copy
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import onnxruntime
import pytest
import torch
from torch import nn

from ml.audio.speech import Waveforms
from ml.models.kinds import load_model
from ml.models.transcriber import transcribe
from ml.training.settings import TrainingSettings
from ml.zipformer import int8
from ml.zipformer.parts import swoosh_l, swoosh_r
from ml.zipformer.quantising import quantise
from ml.zipformer.recogniser import ZipformerRecogniser
from ml.zipformer.search import align
from ml.zipformer.tracing import Graph


@pytest.fixture(scope="module")
def quantised(tune_reader):
    return replace(tune_reader, precision="int8")


def run(graph, x):
    return onnxruntime.InferenceSession(graph.SerializeToString()).run(None, {"v": x.numpy()})[0]


@torch.no_grad()
def test_it_is_close_to_float32_and_reads_as_well(quantised, tune_reader, tunes):
    for ours, exact in zip(
        *(one.encode(tunes.speech).rows() for one in (quantised, tune_reader)), strict=True
    ):
        assert 0 < (ours - exact).norm() < 0.15 * exact.norm()
    assert transcribe(quantised, tunes.speech) == tunes.texts


@torch.no_grad()
def test_a_clip_owes_nothing_to_its_batch(quantised, tunes):
    loud, brief = 3 * tunes.speech.samples()[0], np.zeros(100, np.float32)
    speech = Waveforms([*tunes.speech.samples()[:4], loud, brief, brief[:0]])
    for row, together in enumerate(quantised.encode(speech).rows()):
        assert torch.equal(together, quantised.encode(speech.take([row])).values[0])


@torch.no_grad()
def test_a_transducers_search_is_pytorchs_also_after_its_vocabulary_grows(tune_transducer, tunes):
    zipformer = replace(copy.deepcopy(tune_transducer), precision="int8")
    for _ in range(2):
        frames = zipformer.encode(tunes.speech)
        ours, exact = zipformer.align(frames), align(zipformer.model, frames, zipformer.pieces.unknown)
        assert exact.pieces.any() and torch.equal(ours.pieces, exact.pieces)
        torch.testing.assert_close(ours.confidences, exact.confidences, rtol=0, atol=1e-5)
        zipformer.cover(["กขฃคฅฆงจฉชซฌญฎฏฐฑฒณ"])


def test_a_model_is_converted_once_and_anew_after_training(quantised, tunes, trainer, tmp_path, monkeypatch):
    transcribe(quantised, tunes.speech)
    quantised.save(tmp_path)
    conversions, write = [], int8._write
    monkeypatch.setattr(int8, "_write", lambda *arguments: conversions.append(write(*arguments)))
    loaded = load_model(tmp_path, precision="int8")
    with torch.no_grad():
        before = loaded.encode(tunes.speech).values
    assert not conversions
    loaded.train(tunes, TrainingSettings(1, 0.04, 5), trainer)
    with torch.no_grad():
        assert not torch.equal(before, loaded.encode(tunes.speech).values)
    assert len(conversions) == 1


@pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU never runs it")
@pytest.mark.parametrize(
    ("width", "precision", "expected"), [(256, "auto", 1), (256, "float32", 0), (96, "auto", 0)]
)
def test_it_is_the_default_of_wide_models(tiny_shape, tunes, monkeypatch, width, precision, expected):
    monkeypatch.setattr("ml.zipformer.recogniser.Int8Zipformer", engine := Mock())
    model = ZipformerRecogniser.untrained(replace(tiny_shape, width=(24, width, 16)), tunes.texts, 32, 0)
    with torch.no_grad():
        replace(model, precision=precision).encode(tunes.speech.take([0]))
    assert engine.call_count == expected


@pytest.mark.parametrize("shape", [(5, 16), (2, 5, 16)])
@torch.no_grad()
def test_constants_around_a_layer_are_folded_into_it(shape):
    torch.manual_seed(0)
    first = nn.Linear(16, 16)
    layers = nn.ModuleList([first, copy.deepcopy(first), nn.Linear(16, 8)])

    def compute(x):
        shared = layers[0](x + 0.5)
        return layers[2](swoosh_l(layers[1](shared) + 3) + (shared + 2).tanh() + 1)

    x = torch.randn(shape)
    graph = Graph(compute, {"v": x}, ("y",)).trace(layers)
    quantise(graph)
    kinds = [node.op_type for node in graph.graph.node]
    assert kinds.count("MatMulInteger") == 3 and not {"MatMul", "Gemm"} & set(kinds)
    assert run(graph, x) == pytest.approx(compute(x).numpy(), abs=0.03)


@pytest.mark.parametrize(("swoosh", "knee", "drop"), [(swoosh_l, 4, 0.035), (swoosh_r, 1, 0.313261687)])
def test_each_form_of_swoosh_is_the_papers(swoosh, knee, drop):
    x = torch.cat([torch.linspace(-30, 30, 601), torch.tensor([-1e4, 1e4])])
    expected = (np.logaddexp(0, x.double().numpy() - knee) - 0.08 * x.numpy() - drop).astype(np.float32)
    graph = Graph(swoosh, {"v": x}, ("y",)).trace(nn.Identity())
    for found in (swoosh(x).numpy(), run(graph, x)):
        assert found == pytest.approx(expected, rel=1e-5, abs=2e-6)
    quantise(graph)
    assert "Log" not in [node.op_type for node in graph.graph.node]
    assert run(graph, x) == pytest.approx(expected, rel=1e-5, abs=0.0011)
    assert torch.autograd.gradcheck(swoosh, x[5::20].double().requires_grad_())
