"""Times two sides in turns, so that a busy spell slows both alike."""

import functools
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch.utils.flop_counter import FlopCounterMode

from ml.cores import across_cores
from ml.models.device import best_device

TURNS = 3


@dataclass(frozen=True)
class Row:
    """Rates are audio seconds per second, one for each turn."""

    work: str
    peer: str
    target: float | None
    our_rates: list[float]
    peer_rates: list[float]
    # The rate if our matrix products took all the time, at the speed of large ones.
    ceiling: float | None = None
    remark: str = ""

    HEADER = (
        "| Work | Peer | Ours | Peer's | Ratio | Target | Of the ceiling | Also |\n"
        "| --- | --- | --- | --- | --- | --- | --- | --- |"
    )

    def __str__(self) -> str:
        ratios = [ours / theirs for ours, theirs in zip(self.our_rates, self.peer_rates, strict=True)]
        cells = (
            self.work,
            self.peer,
            spread(self.our_rates),
            spread(self.peer_rates),
            spread(ratios, "×"),
            f"{self.target:g}×" if self.target else "",
            f"{statistics.median(self.our_rates) / self.ceiling:.0%} of {figure(self.ceiling)}"
            if self.ceiling
            else "",
            self.remark,
        )
        return f"| {' | '.join(cells)} |"


def figure(value: float) -> str:
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def spread(values: list[float], unit: str = "") -> str:
    """The median, with the least and the greatest."""
    return f"{figure(statistics.median(values))}{unit} ({figure(min(values))}–{figure(max(values))})"


def now() -> float:
    """Once the GPU has caught up."""
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


def seconds_of(work: Callable[[], object]) -> float:
    start = now()
    work()
    return now() - start


def in_turns(audio_seconds: float, *sides: Callable[[], object]) -> list[list[float]]:
    """Each side's rates. The caller has warmed them up."""
    turns = [[audio_seconds / seconds_of(side) for side in sides] for _ in range(TURNS)]
    return [list(rates) for rates in zip(*turns, strict=True)]


def flops_of(work: Callable[[], object]) -> int:
    """In the matrix products and convolutions that PyTorch runs on this thread."""

    def attention(query: torch.Size, key: torch.Size, *others: object, **options: object) -> int:
        return 4 * query.numel() * key[-2]

    fused = {torch.ops.aten._scaled_dot_product_flash_attention_for_cpu: attention}
    with FlopCounterMode(display=False, custom_mapping=fused) as counter:
        work()
    return counter.get_total_flops()


@functools.cache
def matrix_speed(dtype: torch.dtype) -> float:
    """Operations a second on the whole device, at best."""
    on_gpu = best_device().type == "cuda"
    size, repeats, copies = (8192, 20, 1) if on_gpu else (1024, 40, torch.get_num_threads())
    matrix = (torch.randn(size, size, device=best_device()) * 20).to(dtype)
    product = _int8_product(matrix) if dtype == torch.int8 else functools.partial(torch.mm, matrix, matrix.T)

    def multiply(copy: int) -> None:
        for _ in range(repeats):
            product()

    quickest = min(seconds_of(lambda: across_cores(multiply, range(copies))) for _ in range(TURNS))
    return 2 * size**3 * repeats * copies / quickest


def _int8_product(matrix: torch.Tensor) -> Callable[[], object]:
    """Without VNNI, PyTorch's is a plain loop, and ONNX Runtime's stands in."""
    if torch.cpu.get_capabilities().get("avx512_vnni"):
        return functools.partial(torch._int_mm, matrix, matrix.T)
    import onnxruntime
    from onnx import numpy_helper, parser

    model = parser.parse_model(
        """<ir_version: 8, opset_import: ["" : 17]>
        product (uint8[N, N] x) => (int32[N, N] y) { y = MatMulInteger(x, weight) }"""
    )
    model.graph.initializer.append(numpy_helper.from_array(matrix.numpy(), "weight"))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return functools.partial(session.run, None, {"x": matrix.numpy().view("uint8")})
