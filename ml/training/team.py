"""The processes that share each update. This class is a team of one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from torch import Tensor, nn

Value = TypeVar("Value")


class Team:
    rank, size = 0, 1
    # While a model is sharded, every process must run as many passes as the others.
    in_lockstep = False

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def gradient_averager(self, weights: list[Tensor]) -> Callable[[], None]:
        """Gives all the leader's weights now. Each call then gives all the mean of their gradients."""
        return lambda: None

    def means(self, *values: float) -> list[float]:
        return list(values)

    def leaders(self, value: Value) -> Value:
        """The value that the leader gave."""
        return value

    @contextmanager
    def sharing(self, llm: nn.Module) -> Iterator[None]:
        """Inside it, with FSDP, each process holds only a part of the LLM's frozen layers."""
        yield
