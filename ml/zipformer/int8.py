"""A Zipformer on ONNX Runtime with its encoder in int8, the fastest way to run a large one on a CPU."""

import json
import sys
from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path
from typing import Any

import torch
import xxhash
from torch import Tensor

from ml.cores import across_cores
from ml.files import digest
from ml.models.converted import converted
from ml.models.padding import Padded
from ml.zipformer.model import Zipformer
from ml.zipformer.tracing import Graph


class Int8Zipformer:
    """Each clip is encoded alone, on one core. So it is never padded, and its scales owe nothing to others.

    The decoder and the joiner take a batch at once, so they stay in float32.
    """

    def __init__(self, model: Zipformer) -> None:
        self.sessions = converted("onnx", "1", _key(model), lambda folder: _write(model, folder), _open)

    def encode(self, features: Sequence[Tensor]) -> Padded:
        return Padded.of(across_cores(self._encode, features))

    def expect(self, contexts: Tensor) -> Tensor:
        return self._run("decoder", y=contexts)

    def joiner(self, heard: Tensor, expected: Tensor) -> Tensor:
        return self._run("joiner", encoder_out=heard, decoder_out=expected)

    def _encode(self, clip: Tensor) -> Tensor:
        return self._run("encoder", x=clip[None], x_lens=torch.tensor([len(clip)]))[0]

    def _run(self, graph: str, **inputs: Tensor) -> Tensor:
        arrays = {name: tensor.numpy() for name, tensor in inputs.items()}
        return torch.from_numpy(self.sessions[graph].run(None, arrays)[0])


def _key(model: Zipformer) -> str:
    state = xxhash.xxh3_64(
        json.dumps([astuple(model.shape), digest([Path(__file__).parent], "*.py")]).encode()
    )
    for weight in model.parameters():
        state.update(weight.detach().numpy().data)
    return state.hexdigest()


def _write(model: Zipformer, folder: Path) -> None:
    from ml.zipformer.quantising import quantise  # imports onnx

    print("Converting the Zipformer to int8, which is done once for each model.", file=sys.stderr)
    graphs = {"encoder": Graph.of_encoder(model, lambda frames: frames, "frames", "lengths")}
    for name, graph in (graphs | Graph.of_steps(model) if model.heads.transducer else graphs).items():
        traced = graph.trace(model)
        if name == "encoder":
            quantise(traced)
        (folder / f"{name}.onnx").write_bytes(traced.SerializeToString())


def _open(folder: str) -> dict[str, Any]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # it would plan anew for each length, and keep every plan
    return {
        file.stem: onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
        for file in Path(folder).glob("*.onnx")
    }
