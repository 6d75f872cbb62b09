"""The `refinement` section of `params.yaml`. Where a key is left out, the paper's rule applies."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, model_validator

from ml.corpora.settings import CorpusSource
from ml.settings import Section
from ml.training.settings import TrainingSettings

MAX_ROUNDS = 20

Share = Annotated[float, Field(ge=0, le=1)]


class LazyAnchor(Section):
    # Of the judged hours, the most that each of the first rounds asks about. Later ones settle every dispute.
    first_shares: tuple[Share, ...] = (0.32, 0.16)
    # A clip that the anchor has not heard is repaired only if the Zipformer's doubt is under this.
    max_doubt: PositiveFloat = 0.02


class Guards(Section):
    min_kept_share: Share = 0.1
    significance: Share = 0.05
    # Otherwise a failed check is only shown.
    end_refinement: bool = True


class RefinementSettings(Section):
    rounds: int = Field(ge=1, le=MAX_ROUNDS)
    strategy: Literal["vote", "agreement", "confidence", "anchor", "given"] = "agreement"
    threshold: PositiveFloat
    lazy_anchor: LazyAnchor | None = None
    relabel_precise: bool
    read_numbers: bool = False
    spellings: str | None = None
    corrections: CorpusSource | None = None
    guards: Guards = Guards()
    training: TrainingSettings
    # The share of each round's examples that are put together from the words of several clips.
    splice: Share = 0.0
    encoder: Literal["best", "last"]

    @model_validator(mode="after")
    def _only_a_vote_is_lazy(self) -> "RefinementSettings":
        if self.lazy_anchor and self.strategy != "vote":
            raise ValueError(f"the strategy {self.strategy} has no lazy anchor: set lazy_anchor to null")
        return self

    @property
    def needs_anchor(self) -> bool:
        return self.strategy in ("vote", "agreement", "anchor")
