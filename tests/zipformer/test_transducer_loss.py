"""The oracle lists every path through the lattice, and scores each with the whole joiner."""

import itertools

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ml.models.padding import Padded
from ml.zipformer.heads import Heads
from ml.zipformer.lattice import Lattice
from ml.zipformer.losses import transducer_losses
from ml.zipformer.model import Zipformer


def make_model(shape, prune_range, size=6, seed=0):
    torch.manual_seed(seed)
    model = Zipformer(shape, size, Heads(False, True, 8, 12, prune_range=prune_range)).double()
    with torch.no_grad():
        for weight in head_weights(model):
            weight.normal_(std=0.4)
    return model


def head_weights(model):
    return [weight for name, weight in model.named_parameters() if not name.startswith("encoder")]


def random_frames(*lengths):
    return [torch.randn(length, 32, dtype=torch.float64, requires_grad=True) for length in lengths]


def every_path(scores, label, allowed=lambda t, u: True):
    """`scores` is (time, pieces + 1, vocabulary). A path is the frames at which it writes each piece."""
    totals = []
    for moments in itertools.combinations_with_replacement(range(len(scores)), len(label)):
        arcs = [(t, u, piece) for u, (t, piece) in enumerate(zip(moments, label, strict=True))]
        arcs += [(t, sum(moment <= t for moment in moments), 0) for t in range(len(scores))]
        if all(allowed(t, u) for t, u, _ in arcs):
            totals.append(sum(scores[arc] for arc in arcs))
    return -torch.stack(totals).logsumexp(0)


def whole_joiners(model, frames, label):
    history = [-1, 0, *label]
    states = model.decoder(torch.tensor([history[u : u + 2] for u in range(len(label) + 1)]))[:, 0]
    real = model.joiner(model.joiner.encoder_proj(frames)[:, None], model.joiner.decoder_proj(states))
    by_decoder = model.simple_lm_proj(states)
    simple = (model.simple_am_proj(frames)[:, None] + by_decoder).log_softmax(-1)
    return 0.75 * simple + 0.25 * by_decoder.log_softmax(-1), real.log_softmax(-1)


def assert_same_loss_and_gradients(loss, expected, inputs):
    torch.testing.assert_close(loss, expected)
    found, wanted = (
        torch.autograd.grad(total, inputs, retain_graph=True, materialize_grads=True)
        for total in (loss, expected)
    )
    torch.testing.assert_close(found, wanted)


@pytest.mark.parametrize("seed", range(3))
def test_unpruned_losses_and_gradients_are_the_sum_over_every_path(tiny_shape, seed):
    model = make_model(tiny_shape, prune_range=5, seed=seed)
    clips, labels = random_frames(5, 3, 4, 1), [[3, 3, 5, 4], [4], [], [5]]
    scores = [whole_joiners(model, *pair) for pair in zip(clips, labels, strict=True)]
    for which, loss in enumerate(transducer_losses(model, Padded.of(clips), labels)):
        expected = sum(every_path(both[which], label) for both, label in zip(scores, labels, strict=True))
        assert_same_loss_and_gradients(loss, expected, [*clips, *head_weights(model)])


@pytest.mark.parametrize("prune_range", [2, 3])
def test_the_pruned_loss_is_the_sum_over_the_paths_in_its_band(tiny_shape, monkeypatch, prune_range):
    bands, choose = [], Lattice.likeliest_band
    monkeypatch.setattr(Lattice, "likeliest_band", lambda *given: bands.append(choose(*given)) or bands[0])
    model = make_model(tiny_shape, prune_range)
    clips, labels = random_frames(6, 4, 3), [[3, 5, 5, 4], [4, 3, 5, 3], [3]]
    _, loss = transducer_losses(model, Padded.of(clips), labels)

    expected = unpruned = 0
    for frames, label, band in zip(clips, labels, bands[0].tolist(), strict=True):
        scores = whole_joiners(model, frames, label)[1]
        expected += every_path(scores, label, lambda t, u, band=band: u in band[t])
        unpruned += every_path(scores, label)
    assert loss > unpruned
    assert_same_loss_and_gradients(loss, expected, [*clips, *head_weights(model)])


@pytest.mark.parametrize("seed", range(20))
def test_a_path_always_leads_through_the_band(seed):
    torch.manual_seed(seed)
    size, frames = 2 + seed % 4, torch.randint(1, 30, (8,))
    pieces = (torch.rand(8) * (frames + 1)).long()
    arcs = -20 * torch.rand(2, 8, frames.max(), pieces.max() + 1)
    bands = Lattice(*arcs, frames, pieces).likeliest_band(size)
    for band, length, count in zip(bands, frames, pieces, strict=True):
        assert band[0, 0] == 0 and count in band[length - 1]
        assert set(band[:length, 0].diff().tolist()) <= set(range(size))
    assert bands.max() <= pieces.max()


def test_the_band_follows_the_likeliest_path():
    moments = [2, 3, 9, 10, 11, 17]
    wait, write = torch.zeros(1, 20, 7), torch.full((1, 20, 7), -20.0)
    write[0, moments, range(6)] = 0
    band = Lattice(wait, write, torch.tensor([20]), torch.tensor([6])).likeliest_band(2)[0]
    assert band[moments].tolist() == [[u, u + 1] for u in range(6)]


def test_a_label_with_more_pieces_than_frames_adds_nothing(tiny_shape):
    model = make_model(tiny_shape, prune_range=3)
    short, fitting = random_frames(2, 5)
    both = sum(transducer_losses(model, Padded.of([short, fitting]), [[3, 4, 5], [4, 3]]))
    alone = sum(transducer_losses(model, Padded.of([fitting]), [[4, 3]]))
    assert_same_loss_and_gradients(both, alone, [short, fitting, *head_weights(model)])


@pytest.mark.parametrize("label", [[], [3, 4, 5]])
def test_a_batch_with_nothing_to_write_still_gives_every_weight_a_gradient(tiny_shape, label):
    model = make_model(tiny_shape, prune_range=3)
    sum(transducer_losses(model, Padded.of(random_frames(2)), [label])).backward()
    assert all(weight.grad.isfinite().all() for weight in head_weights(model))


def test_no_tensor_is_as_large_as_frames_by_pieces_by_vocabulary(tiny_shape):
    sizes = []

    class Sizes(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            result = operation(*args, **(kwargs or {}))
            sizes.append(result.numel() if isinstance(result, torch.Tensor) else 0)
            return result

    model = make_model(tiny_shape, prune_range=4, size=500)
    with Sizes():
        sum(transducer_losses(model, Padded.of(random_frames(100)), [list(range(3, 63))])).backward()
    assert max(sizes) == 100 * 4 * 500
