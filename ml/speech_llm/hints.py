"""Tells the LLM what the Zipformer hears in each frame, in the LLM's own embeddings."""

import torch
from torch import Tensor

from ml.speech_llm.backbone import Backbone
from ml.zipformer.ctc import BLANK
from ml.zipformer.recogniser import ZipformerRecogniser

PAUSE = "_"
"""The text whose embedding stands for a frame in which the Zipformer hears no piece."""


@torch.no_grad()
def piece_embeddings(zipformer: ZipformerRecogniser, backbone: Backbone) -> Tensor:
    """(pieces, the LLM's width): for each piece, the mean embedding of the tokens that spell it."""
    spellings = zipformer.spellings()
    spellings[BLANK] = PAUSE
    tokens = (backbone.spell(text) or backbone.spell(PAUSE) for text in spellings)
    return torch.stack([backbone.embed(one).float().mean(0) for one in tokens])
