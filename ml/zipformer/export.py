"""Writes a Zipformer as the ONNX files that sherpa-onnx loads."""

import copy
import logging
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from ml.audio.fbank import MEL_BINS
from ml.errors import UserError
from ml.models.padding import Padded
from ml.zipformer.front_end import MIN_FRAMES
from ml.zipformer.model import Zipformer
from ml.zipformer.recogniser import ZipformerRecogniser

_OPSET = 17
_TOKENS = "tokens.txt"
_GRAPHS = ("encoder", "decoder", "joiner", "model")
_FILES = [_TOKENS, *(f"{name}{suffix}" for name in _GRAPHS for suffix in (".onnx", ".int8.onnx"))]


@dataclass(frozen=True)
class _Graph:
    name: str
    compute: Callable[..., Tensor | Padded]
    examples: dict[str, Tensor]
    outputs: tuple[str, ...]
    metadata: dict[str, str]


class _Traced(nn.Module):
    def __init__(self, model: Zipformer, compute: Callable[..., Tensor | Padded]) -> None:
        super().__init__()
        self.model, self.compute = model, compute  # the exporter finds the weights through `model`

    def forward(self, *inputs: Tensor) -> Tensor | Padded:
        return self.compute(*inputs)


def export_onnx(recogniser: ZipformerRecogniser, folder: Path, replace: bool = False) -> list[Path]:
    """Writes the transducer, or else the CTC model, in float32 and int8. Returns the files."""
    earlier = [folder / name for name in _FILES if (folder / name).exists()]
    if earlier and not replace:
        raise UserError(f"{earlier[0]} exists. Name another folder, or add --force.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(dir=folder, prefix=".partial-")
    except OSError as error:
        raise UserError(f"{folder} cannot be written ({error.strerror}). Name another folder.") from None
    model = copy.deepcopy(recogniser.model).cpu().eval()
    with scratch, _quiet():
        partial = Path(scratch.name)
        for graph in _transducer_graphs(model) if model.heads.transducer else [_ctc_graph(model)]:
            _write(model, graph, partial / f"{graph.name}.onnx")
        rows = (f"{symbol} {number}\n" for number, symbol in enumerate(recogniser.pieces.symbols))
        (partial / _TOKENS).write_text("".join(rows), encoding="utf-8")
        for file in earlier:  # a graph of the other kind would not match the new tokens
            file.unlink()
        return [file.rename(folder / file.name) for file in sorted(partial.iterdir())]


def _transducer_graphs(model: Zipformer) -> list[_Graph]:
    def encoder(x: Tensor, x_lens: Tensor) -> Padded:
        frames = _encode(model, x, x_lens)
        return Padded(model.joiner.encoder_proj(frames.values), frames.lengths)

    metadata = {
        "model_type": "zipformer2",
        "vocab_size": str(model.decoder.embedding.num_embeddings),
        "context_size": str(model.decoder.context_size),
    }
    joined = {name: torch.zeros(2, model.heads.joiner_width) for name in ("encoder_out", "decoder_out")}
    return [
        _Graph("encoder", encoder, _filterbanks(), ("encoder_out", "encoder_out_lens"), metadata),
        _Graph("decoder", model.expect, {"y": model.decoder.start(2)}, ("decoder_out",), metadata),
        _Graph("joiner", model.joiner, joined, ("logit",), metadata),
    ]


def _ctc_graph(model: Zipformer) -> _Graph:
    def classifier(x: Tensor, x_lens: Tensor) -> Padded:
        logits = model.classify(_encode(model, x, x_lens))
        return Padded(logits.values.log_softmax(-1), logits.lengths)

    outputs = ("log_probs", "log_probs_len")
    return _Graph("model", classifier, _filterbanks(), outputs, {"model_type": "zipformer2_ctc"})


def _encode(model: Zipformer, x: Tensor, x_lens: Tensor) -> Padded:
    # A trace would forget that a very short input needs padding, and padding changes no output.
    frames = model.encode(Padded(functional.pad(x, (0, 0, 0, MIN_FRAMES)), x_lens))
    return Padded(frames.values[:, : frames.lengths.max()], frames.lengths)


def _filterbanks() -> dict[str, Tensor]:
    return {"x": torch.zeros(2, 100, MEL_BINS), "x_lens": torch.tensor([100, 60])}


@torch.no_grad()
def _write(model: Zipformer, graph: _Graph, path: Path) -> None:
    import onnx
    from onnxruntime.quantization import QuantType, quantize_dynamic

    axes = {name: {0: "N"} for name in (*graph.examples, *graph.outputs)}
    if "x" in axes:
        axes["x"][1], axes[graph.outputs[0]][1] = "T", "T_out"
    torch.onnx.export(
        _Traced(model, graph.compute).eval(),
        tuple(graph.examples.values()),
        path,
        input_names=list(graph.examples),
        output_names=list(graph.outputs),
        dynamic_axes=axes,
        opset_version=_OPSET,
        dynamo=False,  # the tracer needs no further package
    )
    written = onnx.load(path)
    onnx.helper.set_model_props(written, graph.metadata)
    onnx.save(written, path)
    # Weights keep to 7 bits, since the sums of 8-bit products overflow on processors without VNNI.
    int8 = path.with_suffix(".int8.onnx")
    quantize_dynamic(path, int8, ["MatMul"], per_channel=True, reduce_range=True, weight_type=QuantType.QInt8)


@contextmanager
def _quiet() -> Iterator[None]:
    """The tracer and the quantiser give advice that is meant for a model's authors."""
    disabled = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(disabled)
