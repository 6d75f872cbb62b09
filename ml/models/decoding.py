"""A user's changes to how a loaded model decodes."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ml.compression.strategies import CONVOLUTION, STRATEGIES, Compression
from ml.errors import UserError
from ml.models.transcriber import Transcriber
from ml.zipformer.recogniser import ZipformerRecogniser

if TYPE_CHECKING:
    from ml.speech_llm.recogniser import SpeechLlm

OFF = "off"
MAX_BEAM = 64


@dataclass(frozen=True)
class Decoding:
    """The defaults leave a model as it was saved."""

    compression: str | None = None  # a strategy, or `off`
    theta: float | None = None
    draft: bool = True
    beam: int = 1

    def applied_to(self, model: Transcriber) -> Transcriber:
        """A model that shares the weights of `model`."""
        if not 1 <= self.beam <= MAX_BEAM:
            raise UserError(f"The beam must be from 1, which is greedy search, to {MAX_BEAM}.")
        if hasattr(model, "backbone"):
            from ml.speech_llm.recogniser import SpeechLlm  # imports transformers

            assert isinstance(model, SpeechLlm)
            compression = self._compression_of(model)
            return replace(model, compression=compression, draft=model.draft and self.draft, beam=self.beam)
        if self.compression not in (None, OFF) or self.theta is not None:
            raise UserError("Only a speech LLM compresses frames. Leave out --compression and --theta.")
        if self.beam == 1:
            return model
        if not (isinstance(model, ZipformerRecogniser) and model.model.heads.transducer):
            raise UserError("Only a speech LLM and a transducer have a beam search. Leave out --beam.")
        return replace(model, beam=self.beam)

    def _compression_of(self, model: "SpeechLlm") -> Compression | None:
        own = model.compression
        if self.compression is None and self.theta is None:
            return own
        strategy = self.compression or (own.strategy if own else "cosine")
        if strategy not in (OFF, *STRATEGIES):
            raise UserError(
                f"There is no compression {strategy!r}. Choose from {', '.join([OFF, *STRATEGIES])}."
            )
        if (strategy == CONVOLUTION) != bool(model.downsampler):
            raise UserError("The convolution is trained with its model, and cannot be added or changed.")
        if strategy in (OFF, CONVOLUTION):
            if self.theta is not None:
                raise UserError(f"The compression {strategy} has no θ. Leave out --theta.")
            return None if strategy == OFF else own
        if self.theta is not None:
            if not -1 <= self.theta <= 1:
                raise UserError("θ must be from -1 to 1.")
            return Compression(strategy, self.theta)
        if own and own.strategy == strategy:
            return own
        if strategy != "tokens":
            raise UserError(f"This model has no θ for {strategy}. Give one with --theta, such as 0.95.")
        return Compression(strategy, 0.0)
