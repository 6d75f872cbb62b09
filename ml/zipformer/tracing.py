"""Parts of a Zipformer as ONNX graphs."""

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ml.audio.fbank import MEL_BINS
from ml.models.padding import Padded
from ml.zipformer.front_end import MIN_FRAMES
from ml.zipformer.model import Zipformer

if TYPE_CHECKING:
    import onnx

_OPSET = 17


@dataclass(frozen=True)
class Graph:
    compute: Callable[..., Tensor | Padded]
    examples: dict[str, Tensor]
    outputs: tuple[str, ...]

    @classmethod
    def of_encoder(cls, model: Zipformer, head: Callable[[Tensor], Tensor], *outputs: str) -> "Graph":
        """Filterbanks and their lengths → what `head` makes of the encoder's frames, and their lengths."""

        def compute(x: Tensor, x_lens: Tensor) -> Padded:
            # A trace would forget that a very short input needs padding, and padding changes no output.
            lacking: Any = (MIN_FRAMES - x_lens.max()).clamp(min=0)
            frames = model.encode(Padded(functional.pad(x, (0, 0, 0, lacking)), x_lens))
            return Padded(head(frames.values[:, : frames.lengths.max()]), frames.lengths)

        return cls(compute, {"x": torch.zeros(2, 100, MEL_BINS), "x_lens": torch.tensor([100, 60])}, outputs)

    @classmethod
    def of_steps(cls, model: Zipformer) -> dict[str, "Graph"]:
        """A transducer's decoder and joiner, by those names."""
        joined = {name: torch.zeros(2, model.heads.joiner_width) for name in ("encoder_out", "decoder_out")}
        return {
            "decoder": cls(model.expect, {"y": model.decoder.start(2)}, ("decoder_out",)),
            "joiner": cls(model.joiner, joined, ("logit",)),
        }

    @torch.no_grad()
    def trace(self, model: Zipformer) -> "onnx.ModelProto":
        """`model` is on the CPU, and is left in evaluation mode."""
        import onnx

        axes = {name: {0: "N"} for name in (*self.examples, *self.outputs)}
        if "x" in axes:
            axes["x"][1], axes[self.outputs[0]][1] = "T", "T_out"
        # The warnings are advice for a model's authors.
        with io.BytesIO() as file, warnings.catch_warnings(action="ignore"), _brief_reshapes():
            torch.onnx.export(
                _Traced(model, self.compute).eval(),
                tuple(self.examples.values()),
                file,  # type: ignore[arg-type]
                input_names=list(self.examples),
                output_names=list(self.outputs),
                dynamic_axes=axes,
                opset_version=_OPSET,
                dynamo=False,  # the tracer needs no further package
            )
            return onnx.load_model_from_string(file.getvalue())


@contextmanager
def _brief_reshapes() -> Iterator[None]:
    """ONNX reads a size of 0 as "unchanged". PyTorch would look each size up, in a third of all the nodes.

    Both calls must reach to the last dimension, and count from the first.
    """

    def unflatten(graph: Any, x: Any, dim: Any, sizes: Any) -> Any:
        kept = graph.op("Constant", value_t=torch.zeros(int(dim.node().t("value")), dtype=torch.long))
        return graph.op("Reshape", x, graph.op("Concat", kept, sizes, axis_i=0))

    def flatten(graph: Any, x: Any, start: Any, end: Any) -> Any:
        assert int(end.node().t("value")) == -1
        return unflatten(graph, x, start, graph.op("Constant", value_t=torch.tensor([-1])))

    forms: dict[str, Callable[..., Any]] = {"aten::unflatten": unflatten, "aten::flatten": flatten}
    for name, form in forms.items():
        torch.onnx.register_custom_op_symbolic(name, form, _OPSET)
    try:
        yield
    finally:
        for name in forms:
            torch.onnx.unregister_custom_op_symbolic(name, _OPSET)


class _Traced(nn.Module):
    def __init__(self, model: Zipformer, compute: Callable[..., Tensor | Padded]) -> None:
        super().__init__()
        self.model, self.compute = model, compute  # the exporter finds the weights through `model`

    def forward(self, *inputs: Tensor) -> Tensor | Padded:
        return self.compute(*inputs)
