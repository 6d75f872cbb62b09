"""Batched searches. Like sherpa-onnx's, they write at most one piece in a frame, and never <unk>."""

import math
from typing import NamedTuple, Protocol

import torch
from torch import Tensor
from torch.nn import functional

from ml.models.padding import Padded
from ml.zipformer.ctc import BLANK
from ml.zipformer.model import Zipformer

_HASH_BASE = 6_364_136_223_846_793_005  # odd, and large enough to stir all 64 bits


class Alignment(NamedTuple):
    """Both are (batch, time): the piece that is written in each frame or the blank, and its probability."""

    pieces: Tensor
    confidences: Tensor


class Steps(Protocol):
    """What a greedy search computes in each frame: by the model itself, or by a faster engine."""

    def expect(self, contexts: Tensor) -> Tensor: ...

    def joiner(self, heard: Tensor, expected: Tensor) -> Tensor: ...


@torch.no_grad()
def align(
    model: Zipformer, frames: Padded, unknown: int, beam: int = 1, engine: Steps | None = None
) -> Alignment:
    """The best path through encoder frames. A model that has only a CTC head is always read greedily."""
    if not model.heads.transducer:
        return ctc_greedy_search(model.classify(frames), unknown)
    heard = Padded(model.joiner.encoder_proj(frames.values), frames.lengths)
    if beam > 1:
        return _beam_search(model, heard, unknown, beam)
    return _greedy_search(engine or model, model.decoder.start(len(heard.values)), heard, unknown)


def ctc_greedy_search(logits: Padded, unknown: int) -> Alignment:
    """Each frame's best class. A run of one class is written once, in its first frame."""
    best = logits.values.argmax(-1)
    previous = functional.pad(best[:, :-1], (1, 0), value=BLANK)
    written = (best != previous) & (best != unknown) & logits.mask()
    return Alignment(best.where(written, BLANK), logits.values.float().softmax(-1).amax(-1))


def _greedy_search(model: Steps, contexts: Tensor, heard: Padded, unknown: int) -> Alignment:
    expected = model.expect(contexts)
    steps = []
    for frame, real in zip(heard.values.unbind(1), heard.mask().unbind(1), strict=True):
        confidence, piece = model.joiner(frame, expected).float().softmax(-1).max(-1)
        piece = piece.where(real & (piece != unknown), BLANK)
        steps.append((piece, confidence))
        if (piece != BLANK).any():
            contexts = _advance(contexts, piece)
            expected = model.expect(contexts)
    return Alignment(*(torch.stack(column, dim=1) for column in zip(*steps, strict=True)))


def _beam_search(model: Zipformer, heard: Padded, unknown: int, beam: int) -> Alignment:
    """icefall's modified beam search, with every clip's hypotheses in tensors of (batch, beam)."""
    batch, device = len(heard.values), heard.values.device
    clips = torch.arange(batch, device=device)[:, None]
    contexts = model.decoder.start(batch * beam).unflatten(0, (batch, beam))
    scores = functional.pad(torch.zeros(batch, 1, device=device), (0, beam - 1), value=-math.inf)
    texts = lengths = torch.zeros(batch, beam, dtype=torch.long, device=device)  # a text is known by its hash
    steps = []
    for frame, real in zip(heard.values.unbind(1), heard.mask().unbind(1), strict=True):
        expected = model.expect(contexts.flatten(0, 1)).unflatten(0, (batch, beam))
        chances = model.joiner(frame[:, None], expected).float().log_softmax(-1)
        size = chances.shape[2]
        only_blank = torch.where(torch.arange(size, device=device) == BLANK, 0.0, -math.inf)
        chances = chances.where(real[:, None, None], only_blank)
        scores, best = (scores[:, :, None] + chances).flatten(1).topk(beam)
        parent, piece = best // size, best % size
        piece = piece.where(piece != unknown, BLANK)
        steps.append((parent, piece, chances.flatten(1).gather(1, best).exp()))

        contexts = _advance(contexts[clips, parent], piece)
        lengths = lengths[clips, parent] + (piece != BLANK)
        texts = texts[clips, parent]
        texts = texts.where(piece == BLANK, texts * _HASH_BASE + piece)
        scores = _merge(scores, texts)

    # icefall and sherpa-onnx choose by the score per piece, and count the starting context as pieces.
    chosen = (scores / (lengths + model.decoder.context_size)).argmax(1, keepdim=True)
    path = []
    for parent, piece, confidence in reversed(steps):
        path.append((piece.gather(1, chosen), confidence.gather(1, chosen)))
        chosen = parent.gather(1, chosen)
    return Alignment(*(torch.cat(column, dim=1) for column in zip(*reversed(path), strict=True)))


def _advance(contexts: Tensor, piece: Tensor) -> Tensor:
    """The contexts (…, context_size) once `piece`, (…), is written. A blank changes nothing."""
    piece = piece[..., None]
    return contexts.where(piece == BLANK, torch.cat([contexts[..., 1:], piece], dim=-1))


def _merge(scores: Tensor, texts: Tensor) -> Tensor:
    """Of hypotheses with the same text, the first and likeliest takes the probability of them all."""
    same = texts[:, :, None] == texts[:, None]
    totals = scores[:, None].where(same, -math.inf).logsumexp(2)
    return totals.masked_fill(same.tril(-1).any(2), -math.inf)
