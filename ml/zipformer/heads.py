"""What a Zipformer has on top of its encoder, and how that trains."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Heads:
    """A model that has both heads transcribes with the transducer. The numbers are icefall's."""

    ctc: bool = True
    transducer: bool = False
    decoder_width: int = 512
    joiner_width: int = 512
    # How many of the latest pieces the decoder sees.
    context_size: int = 2
    # The weight of the CTC loss beside the transducer's.
    ctc_weight: float = 0.2
    # How many places in the label the joiner is run on, for each frame.
    prune_range: int = 5
    # The gradient regularisers and adaptive clipping. Unless it is set, a transducer has them.
    regularise: bool | None = None

    def __post_init__(self) -> None:
        if not (self.ctc or self.transducer):
            raise ValueError("ctc, transducer or both must be true")
        if min(self.decoder_width, self.joiner_width, self.context_size, self.ctc_weight) <= 0:
            raise ValueError("decoder_width, joiner_width, context_size and ctc_weight must be above 0")
        if self.decoder_width % 4 or self.prune_range < 2:
            raise ValueError("decoder_width must be a multiple of 4, and prune_range at least 2")

    @property
    def regularised(self) -> bool:
        return self.transducer if self.regularise is None else self.regularise


CTC_ONLY = Heads()
