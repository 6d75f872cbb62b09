import itertools
import math

import pytest
import torch

from ml.models.kinds import load_model
from ml.models.padding import Padded
from ml.models.transcriber import transcribe
from ml.zipformer.ctc import ctc_loss
from ml.zipformer.model import Zipformer
from ml.zipformer.search import ctc_greedy_search


@pytest.mark.parametrize("seed", range(4))
@torch.no_grad()
def test_a_clips_output_does_not_depend_on_its_batch(tiny_shape, seed):
    torch.manual_seed(seed)
    model = Zipformer(tiny_shape, 10).eval()
    for weight in model.parameters():  # residual branches start near zero, which would hide a leak
        weight.add_(torch.randn_like(weight) * 0.1)
    clips = [torch.randn(frames, 80) for frames in [1, 8, 9, *torch.randint(10, 200, (5,)).tolist()]]
    batch = Padded.of(clips)
    batch.values[~batch.mask()] = 1e3
    for clip, together in zip(clips, model.encode(batch).rows(), strict=True):
        torch.testing.assert_close(together, model.encode(Padded.of([clip])).values[0], atol=1e-4, rtol=0)


def test_the_loss_sums_every_alignment():
    torch.manual_seed(0)
    logits, label = torch.randn(5, 3), [1, 1, 2]
    chances = logits.softmax(-1)
    total = sum(
        math.prod(chances[frame, token].item() for frame, token in enumerate(path))
        for path in itertools.product(range(3), repeat=5)
        if [token for token, _ in itertools.groupby(path) if token] == label
    )
    assert ctc_loss(Padded.of([logits]), [label]).item() == pytest.approx(-math.log(total), rel=1e-5)


def test_a_label_that_cannot_fit_its_frames_adds_nothing():
    torch.manual_seed(0)
    short, fitting = torch.randn(2, 4, requires_grad=True), torch.randn(6, 4, requires_grad=True)
    loss = ctc_loss(Padded.of([short, fitting]), [[1, 1], [2, 3]])
    loss.backward()
    assert loss.item() == pytest.approx(ctc_loss(Padded.of([fitting]), [[2, 3]]).item())
    assert not short.grad.any()
    assert fitting.grad.isfinite().all()


def test_greedy_decoding_merges_repeats_and_ignores_padding():
    paths = torch.tensor([[1, 1, 0, 1, 2, 2], [0, 3, 3, 2, 1, 2]])
    logits = Padded(torch.nn.functional.one_hot(paths).float(), torch.tensor([6, 3]))
    assert ctc_greedy_search(logits, unknown=9).pieces.tolist() == [[1, 0, 0, 1, 2, 0], [0, 3, 0, 0, 0, 0]]


def test_it_learns_and_is_the_same_once_saved(tune_reader, tunes, tmp_path):
    assert transcribe(tune_reader, tunes.speech) == tunes.texts
    tune_reader.save(tmp_path)
    assert transcribe(load_model(tmp_path), tunes.speech, batch_size=1) == tunes.texts
