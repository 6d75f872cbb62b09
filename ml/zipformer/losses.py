"""The pruned RNN-T loss (Kuang et al., arXiv 2206.13236), and its sum with the CTC loss."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from ml.models.padding import Padded
from ml.zipformer.ctc import BLANK, ctc_loss
from ml.zipformer.lattice import IMPOSSIBLE, Lattice
from ml.zipformer.model import Zipformer

WARM_UP_BATCHES = 500
_DECODER_ONLY_SHARE = 0.25  # icefall's lm_scale


def training_loss(model: Zipformer, frames: Padded, targets: Sequence[Sequence[int]], batches: int) -> Tensor:
    """The summed loss of every head, for a model that has trained on so many `batches`."""
    if not model.heads.transducer:
        return ctc_loss(model.classify(frames), targets)
    simple, pruned = transducer_losses(model, frames, targets)
    warmth = min(1.0, batches / WARM_UP_BATCHES)  # pruning is blind until the simple joiner has learnt
    loss = (1 - 0.5 * warmth) * simple + (0.1 + 0.9 * warmth) * pruned
    if model.heads.ctc:
        loss = loss + model.heads.ctc_weight * ctc_loss(model.classify(frames), targets)
    return loss


def transducer_losses(
    model: Zipformer, frames: Padded, targets: Sequence[Sequence[int]]
) -> tuple[Tensor, Tensor]:
    """The summed losses of both joiners. A label that no search could write adds nothing."""
    simple, pruned = transducer_log_likelihoods(model, frames, targets)
    counted = ~simple.isneginf()
    return -simple[counted].sum(), -pruned[counted].sum()


def transducer_log_likelihoods(
    model: Zipformer, frames: Padded, targets: Sequence[Sequence[int]]
) -> tuple[Tensor, Tensor]:
    """(batch,) twice: by the simple joiner, over all paths, and by the real one, over a band of them.

    No tensor is larger than (batch, time, prune_range, vocabulary) or (batch, time, pieces + 1).
    A label with more pieces than frames has -inf.
    """
    device = frames.values.device
    fits = [len(target) <= length for target, length in zip(targets, frames.lengths.tolist(), strict=True)]
    rows = [[*target, BLANK] if fit else [BLANK] for target, fit in zip(targets, fits, strict=True)]
    following, nodes = Padded.of([torch.tensor(row) for row in rows]).to(device)  # the piece after each u
    states = model.decoder(torch.cat([model.decoder.start(len(rows)), following[:, :-1]], dim=1))

    arcs = _simple_arcs(model.simple_am_proj(frames.values), model.simple_lm_proj(states), following)
    simple = Lattice(*arcs, frames.lengths, nodes - 1)
    band = simple.likeliest_band(model.heads.prune_range)
    expected = _pick(model.joiner.decoder_proj(states), band)
    logits = model.joiner(model.joiner.encoder_proj(frames.values)[:, :, None], expected)
    pruned = Lattice(*_banded_arcs(logits, band, following), frames.lengths, nodes - 1)

    possible = torch.tensor(fits, device=device)
    return (
        simple.log_likelihood().where(possible, -torch.inf),
        pruned.log_likelihood().where(possible, -torch.inf),
    )


def _simple_arcs(heard: Tensor, expected: Tensor, following: Tensor) -> tuple[Tensor, Tensor]:
    """The arcs of a joiner that adds logits (batch, time, vocabulary) to (batch, nodes, vocabulary)."""
    with torch.autocast(heard.device.type, enabled=False):
        heard, expected = _log_chances(heard), _log_chances(expected)
        # The softmax's denominator, for every pair of frame and node, is one matrix product.
        total = (heard.exp() @ expected.exp().transpose(1, 2) + torch.finfo(heard.dtype).tiny).log()

    def arcs(pieces: Tensor) -> Tensor:
        by_decoder = expected.gather(2, pieces[:, :, None]).transpose(1, 2)
        joined = heard.gather(2, pieces[:, None].expand_as(total)) + by_decoder - total
        return joined.lerp(by_decoder, _DECODER_ONLY_SHARE)

    return arcs(torch.full_like(following, BLANK)), arcs(following)


def _banded_arcs(logits: Tensor, band: Tensor, following: Tensor) -> tuple[Tensor, Tensor]:
    """The arcs of logits (batch, time, size, vocabulary) at the nodes of `band`, (batch, time, size)."""
    pieces = _pick(following[:, :, None], band)
    scores = _log_chances(logits).gather(3, torch.cat([torch.full_like(pieces, BLANK), pieces], dim=3))
    outside = scores.new_full((*band.shape[:2], following.shape[1]), IMPOSSIBLE)
    return outside.scatter(2, band, scores[..., 0]), outside.scatter(2, band, scores[..., 1])


def _pick(by_node: Tensor, band: Tensor) -> Tensor:
    """(batch, nodes, width) → (batch, time, size, width)."""
    places = band.flatten(1)[:, :, None].expand(-1, -1, by_node.shape[2])
    return by_node.gather(1, places).unflatten(1, band.shape[1:])


def _log_chances(logits: Tensor) -> Tensor:
    return functional.log_softmax(logits, -1, dtype=torch.promote_types(logits.dtype, torch.float32))
