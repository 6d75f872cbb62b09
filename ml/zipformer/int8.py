"""The encoder in int8 on ONNX Runtime, which is the fastest way to run a large one on a CPU."""

import json
import sys
from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np
import torch
import xxhash
from torch import Tensor

from ml.cores import across_cores
from ml.files import digest
from ml.models.converted import converted
from ml.models.padding import Padded
from ml.zipformer.model import Zipformer
from ml.zipformer.tracing import Graph

_FILE = "encoder.onnx"


class Int8Encoder:
    """Each clip runs alone, on one core. So it is never padded, and its scales owe nothing to other clips."""

    def __init__(self, model: Zipformer) -> None:
        self.session = converted("onnx", "1", _key(model), lambda folder: _write(model, folder), _open)

    def __call__(self, features: Sequence[Tensor]) -> Padded:
        return Padded.of(across_cores(self._encode, features))

    def _encode(self, clip: Tensor) -> Tensor:
        inputs = {"x": clip[None].numpy(), "x_lens": np.array([len(clip)])}
        return torch.from_numpy(self.session.run(["frames"], inputs)[0][0])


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
    graph = Graph.of_encoder(model, lambda frames: frames, "frames", "lengths").trace(model)
    quantise(graph)
    (folder / _FILE).write_bytes(graph.SerializeToString())


def _open(folder: str) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # it would plan anew for each length, and keep every plan
    return onnxruntime.InferenceSession(f"{folder}/{_FILE}", options, ["CPUExecutionProvider"])
