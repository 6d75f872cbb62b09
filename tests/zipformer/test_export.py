"""sherpa-onnx and ONNX Runtime are the oracles."""

import numpy as np
import onnx
import onnxruntime
import pytest
import sherpa_onnx
import torch
from click.testing import CliRunner

from ethai_dagster.commands.export import command
from ml.errors import UserError
from ml.models.padding import Padded
from ml.zipformer.export import export_onnx


@pytest.fixture(scope="module")
def exported(tune_transducer, tmp_path_factory):
    folder = tmp_path_factory.mktemp("onnx")
    export_onnx(tune_transducer, folder)
    return folder


def sherpa_results(recogniser, speech):
    streams = [recogniser.create_stream() for _ in speech.seconds]
    for stream, samples in zip(streams, speech.samples(), strict=True):
        stream.accept_waveform(16_000, samples)
    recogniser.decode_streams(streams)
    return [stream.result for stream in streams]


def sherpa_transducer(folder, suffix=".onnx", **options):
    graphs = {name: str(folder / f"{name}{suffix}") for name in ("encoder", "decoder", "joiner")}
    tokens = str(folder / "tokens.txt")
    # With no type given, sherpa-onnx reads it from the file.
    return sherpa_onnx.OfflineRecognizer.from_transducer(**graphs, tokens=tokens, model_type="", **options)


@pytest.mark.parametrize(("beam", "method"), [(1, "greedy_search"), (4, "modified_beam_search")])
def test_sherpa_writes_the_same_tokens_at_the_same_times(exported, tune_transducer, tunes, beam, method):
    results = sherpa_results(sherpa_transducer(exported, decoding_method=method), tunes.speech)
    for result, ours in zip(results, tune_transducer.search(tunes.speech, beam), strict=True):
        assert result.text == ours.text
        assert result.timestamps == pytest.approx([token.seconds for token in ours.tokens], abs=1e-4)


def test_int8_is_quantised_and_reads_as_well(exported, tunes):
    for name in ("encoder", "decoder", "joiner"):
        assert "MatMulInteger" in {
            node.op_type for node in onnx.load(exported / f"{name}.int8.onnx").graph.node
        }
    results = sherpa_results(sherpa_transducer(exported, ".int8.onnx"), tunes.speech)
    assert [result.text for result in results] == tunes.texts


@pytest.mark.parametrize("lengths", [[3], [9], [57, 8, 301], [1000]])
@torch.no_grad()
def test_the_encoder_takes_any_batch_and_length(exported, tune_transducer, lengths):
    torch.manual_seed(0)
    model, features = tune_transducer.model, Padded.of([torch.randn(length, 80) for length in lengths])
    features.values[~features.mask()] = -23.03
    session = onnxruntime.InferenceSession(exported / "encoder.onnx")
    outputs = session.run(None, {"x": features.values.numpy(), "x_lens": features.lengths.numpy()})
    found = Padded(*map(torch.from_numpy, outputs))
    for row, frames in zip(found.rows(), model.encode(features).rows(), strict=True):
        np.testing.assert_allclose(row, model.joiner.encoder_proj(frames), atol=1e-3)


def test_the_command_exports_a_ctc_model_and_replaces_only_when_told(tune_reader, tunes, tmp_path):
    tune_reader.save(tmp_path / "model")
    out = tmp_path / "out"
    out.mkdir()
    for name in ("encoder.onnx", "notes.txt"):
        (out / name).write_text("earlier")
    arguments = ["onnx", str(out), "--model", str(tmp_path / "model")]
    with pytest.raises(UserError, match="--force"):
        CliRunner().invoke(command, arguments, catch_exceptions=False)
    assert (out / "encoder.onnx").read_text() == "earlier"

    assert CliRunner().invoke(command, [*arguments, "--force"], catch_exceptions=False).exit_code == 0
    assert {file.name for file in out.iterdir()} == {
        "model.onnx",
        "model.int8.onnx",
        "tokens.txt",
        "notes.txt",
    }
    for name in ("model.onnx", "model.int8.onnx"):
        recogniser = sherpa_onnx.OfflineRecognizer.from_zipformer_ctc(
            str(out / name), str(out / "tokens.txt")
        )
        assert [result.text for result in sherpa_results(recogniser, tunes.speech)] == tunes.texts


def test_outside_a_workspace_the_model_must_be_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match="--model"):
        CliRunner().invoke(command, ["onnx", "out"], catch_exceptions=False)
