"""The settings of the parts of a speech LLM."""

from dataclasses import dataclass


@dataclass(frozen=True)
class AdapterShape:
    layers: int = 4
    heads: int = 4
    # The width of each feed-forward block, as a multiple of the encoder's.
    expansion: int = 4

    def __post_init__(self) -> None:
        if min(self.layers, self.heads, self.expansion) < 1:
            raise ValueError("layers, heads and expansion must be at least 1")


@dataclass(frozen=True)
class LoraShape:
    """LoRA goes on every linear layer of the LLM but its output."""

    rank: int
    alpha: int

    def __post_init__(self) -> None:
        if self.rank < 1 or self.alpha <= 0:
            raise ValueError("rank must be at least 1, and alpha above 0")


@dataclass(frozen=True)
class LlmMemory:
    """Ways to fit a large LLM on a card."""

    # Recomputes activations in the backward pass, at about a third more time.
    gradient_checkpointing: bool = False
    # Holds the LLM's weights in bitsandbytes' NF4.
    four_bit: bool = False


@dataclass(frozen=True)
class LlamaShape:
    width: int
    layers: int
    heads: int
    max_words: int = 2000

    def __post_init__(self) -> None:
        if min(self.width, self.layers, self.heads, self.max_words) < 1 or self.width % (2 * self.heads):
            raise ValueError("every size must be at least 1, and width a multiple of twice the heads")


@dataclass(frozen=True)
class Wording:
    """What a new prompt is made from."""

    instruction: str
    # Without the LLM's chat template, one token follows the speech in place of about six.
    chat_template: bool = True
