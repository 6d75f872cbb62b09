"""The size of a Zipformer."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ZipformerShape:
    """The first six settings have one entry per stack. The defaults are icefall's."""

    downsampling: tuple[int, ...]
    layers: tuple[int, ...]
    width: tuple[int, ...]
    feedforward: tuple[int, ...]
    heads: tuple[int, ...]
    kernel: tuple[int, ...]
    query_head_width: int = 32
    value_head_width: int = 12
    position_head_width: int = 4
    position_width: int = 48
    front_end_channels: tuple[int, int, int] = (8, 32, 128)
    # Removes each clip's mean filterbank. A model with few voices to learn from needs the help.
    centre_features: bool = False
    dropout: float = 0.1

    def __post_init__(self) -> None:
        stacks = (self.downsampling, self.layers, self.width, self.feedforward, self.heads, self.kernel)
        if len({len(setting) for setting in stacks}) != 1 or not self.layers:
            raise ValueError("downsampling, layers, width, feedforward, heads and kernel need equal lengths")
        widths = (self.query_head_width, self.value_head_width, self.position_head_width, self.position_width)
        if min(min(sizes) for sizes in (*stacks, widths, self.front_end_channels)) < 1:
            raise ValueError("every size must be at least 1")
        if any(kernel % 2 == 0 for kernel in self.kernel) or self.position_width % 2:
            raise ValueError("kernels must be odd, and position_width even")
        if not 0 <= self.dropout < 1:
            raise ValueError("dropout must be from 0 to under 1")

    @property
    def output_width(self) -> int:
        return max(self.width)
