"""Rewrites an ONNX graph's linear layers for int8, in the form that ONNX Runtime fuses into one kernel."""

from collections import defaultdict

import numpy as np
import onnx
from onnx import helper, numpy_helper

_WEIGHT_LIMIT = 63  # 7 bits: sums of 8-bit products overflow on processors without VNNI
_DENT_DEPTH, _DENT_SHIFT = 2.33869, 0.86676  # fitted for the least greatest error


def quantise(model: onnx.ModelProto) -> None:
    """Each output channel has its own scale, and each call finds the scale of its input.

    A constant that is added before or after a layer is folded into its bias, and Swoosh loses its logarithm.
    """
    graph = _Wiring(model.graph)
    nodes, folded = [], set()
    for node in model.graph.node:
        if not (layer := graph.linear_layer(node)):
            nodes += graph.without_logarithm(node)
            continue
        source, result, (weight, bias) = node.input[0], node.output[0], layer
        if (before := graph.addition_before(source)) and before[0] not in folded:
            source, bias = before[0], bias + np.broadcast_to(before[1], len(weight)) @ weight
        while after := graph.addition_after(result):
            folded.add(result)
            result, bias = after[0], bias + after[1]
        nodes += _int8_linear(model.graph, source, weight, bias, result)
    _keep_needed(model.graph, nodes)


class _Wiring:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self.stored = {tensor.name: tensor for tensor in graph.initializer}
        self.maker = {name: node for node in graph.node for name in node.output}
        self.users = defaultdict(list)
        for node in graph.node:
            for name in node.input:
                self.users[name].append(node)

    def constant(self, name: str) -> np.ndarray | None:
        if name in self.stored:
            return numpy_helper.to_array(self.stored[name])
        node = self.maker.get(name)
        if node and node.op_type == "Identity":  # the exporter stores equal tensors once
            return self.constant(node.input[0])
        return numpy_helper.to_array(node.attribute[0].t) if node and node.op_type == "Constant" else None

    def linear_layer(self, node: onnx.NodeProto) -> tuple[np.ndarray, np.ndarray] | None:
        """The weight, (inputs, outputs), of a layer that has a bias, and any of that in the node itself."""
        if node.op_type not in ("Gemm", "MatMul") or (weight := self.constant(node.input[1])) is None:
            return None
        if node.op_type == "Gemm":  # what PyTorch writes for a linear layer on a matrix
            return None if (bias := self.constant(node.input[2])) is None else (weight.T, bias)
        return self.addition_after(node.output[0]) and (weight, np.zeros(weight.shape[1], np.float32))

    def without_logarithm(self, node: onnx.NodeProto) -> list[onnx.NodeProto]:
        """ONNX Runtime's Log is slow. log σ(|x|) is within 0.0011 of -depth·σ(-shift - |x|)."""
        sigmoid = self.maker.get(node.input[0]) if node.op_type == "Log" else None
        size = self.maker.get(sigmoid.input[0]) if sigmoid and sigmoid.op_type == "Sigmoid" else None
        if not size or size.op_type != "Abs":
            return [node]
        shift, shifted, share, depth = (f"{node.output[0]}/{step}" for step in range(4))
        return [
            helper.make_node("Constant", [], [shift], value_float=-_DENT_SHIFT),
            helper.make_node("Sub", [shift, *size.output], [shifted]),
            helper.make_node("Sigmoid", [shifted], [share]),
            helper.make_node("Constant", [], [depth], value_float=-_DENT_DEPTH),
            helper.make_node("Mul", [share, depth], node.output),
        ]

    def addition_before(self, name: str) -> tuple[str, np.ndarray] | None:
        """If `name` is some value plus a constant, the two."""
        node = self.maker.get(name)
        for value, other in (node.input, node.input[::-1]) if node and node.op_type == "Add" else ():
            if (constant := self.constant(other)) is not None:
                return value, constant
        return None

    def addition_after(self, name: str) -> tuple[str, np.ndarray] | None:
        """If the only use of `name` is to add a constant to it, the sum and the constant."""
        users = self.users[name]
        addition = self.addition_before(users[0].output[0]) if len(users) == 1 else None
        return addition and (users[0].output[0], addition[1])


def _int8_linear(
    graph: onnx.GraphProto, source: str, weight: np.ndarray, bias: np.ndarray, result: str
) -> list[onnx.NodeProto]:
    steps = np.abs(weight).max(0).clip(min=np.finfo(np.float32).tiny) / _WEIGHT_LIMIT
    stored = {
        "weight": np.rint(weight / steps).astype(np.int8),
        "zeros": np.zeros(len(steps), np.int8),
        "steps": steps,
        "bias": bias,
    }
    graph.initializer.extend(numpy_helper.from_array(one, f"{result}/{name}") for name, one in stored.items())

    def node(kind: str, inputs: str, outputs: str, **attributes: int) -> onnx.NodeProto:
        outer = {"source": source, "result": result}
        ends = ([outer.get(one, f"{result}/{one}") for one in names.split()] for names in (inputs, outputs))
        return helper.make_node(kind, next(ends), next(ends), None, None, None, None, **attributes)

    return [
        node("DynamicQuantizeLinear", "source", "bytes step zero"),
        node("MatMulInteger", "bytes weight zero zeros", "sums"),
        node("Cast", "sums", "floats", to=onnx.TensorProto.FLOAT),
        node("Mul", "step steps", "scale"),
        node("Mul", "floats scale", "product"),
        node("Add", "product bias", "result"),
    ]


def _keep_needed(graph: onnx.GraphProto, nodes: list[onnx.NodeProto]) -> None:
    """Of nodes that make the same value, the first stands: the others were folded into it."""
    first_maker = {node.output[0]: node for node in reversed(nodes)}
    needed, kept = {output.name for output in graph.output}, []
    for node in reversed(nodes):
        if first_maker[node.output[0]] is node and needed.intersection(node.output):
            needed.update(node.input)
            kept.append(node)
    tensors = [tensor for tensor in graph.initializer if tensor.name in needed]
    graph.CopyFrom(helper.make_graph(kept[::-1], graph.name, graph.input, graph.output, tensors))
