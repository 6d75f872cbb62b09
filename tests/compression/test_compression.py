from types import SimpleNamespace

import numpy as np
import pytest
import torch

from ml.compression.frames import Downsampler, pool, pool_pieces
from ml.compression.memory import peak_bytes
from ml.compression.strategies import Compression, calibrated
from ml.compression.sweep import Trial, holds_accuracy, retention, sweep_theta
from ml.models.padding import Padded
from ml.zipformer.encoded import Encoded
from ml.zipformer.search import Alignment


def drifting_clips(seed):
    torch.manual_seed(seed)
    return [torch.randn(frames, 6).cumsum(0) for frames in (1, 2, 40, 17, 200)]


def compressed(clips, strategy, theta):
    encoded = Encoded(None, Padded.of(clips))
    return pool(encoded.frames, Compression(strategy, theta).slots(encoded)).rows()


def cosine(a, b):
    return np.dot(a, b) / np.linalg.norm(a) / np.linalg.norm(b)


def dropped_one_by_one(frames, theta):
    return [frame for at, frame in enumerate(frames) if at == 0 or cosine(frame, frames[at - 1]) <= theta]


def merged_one_by_one(frames, theta):
    runs = []
    for frame in frames:
        if not runs or cosine(frame, runs[-1][0]) <= theta:
            runs.append([])
        runs[-1].append(frame)
    return [np.mean(run, axis=0) for run in runs]


@pytest.mark.parametrize("theta", [-1, 0.5, 0.9, 0.99, 1])
@pytest.mark.parametrize(
    ("strategy", "oracle"), [("cosine", dropped_one_by_one), ("merge", merged_one_by_one)]
)
def test_a_batch_is_compressed_as_each_clip_would_be(strategy, oracle, theta):
    for seed in range(3):
        clips = drifting_clips(seed)
        for clip, kept in zip(clips, compressed(clips, strategy, theta), strict=True):
            np.testing.assert_allclose(kept, oracle(clip.numpy(), theta), atol=1e-4)


def test_merging_keeps_a_slow_glide_that_dropping_loses():
    angles = torch.linspace(0, 3, 100)
    glide = [torch.stack([angles.cos(), angles.sin()], dim=1)]
    assert [len(compressed(glide, strategy, 0.9)[0]) for strategy in ("cosine", "merge")] == [1, 7]


@pytest.mark.parametrize("strategy", ["cosine", "merge"])
@pytest.mark.parametrize("share", [0.25, 0.5, 0.75])
def test_theta_is_calibrated_to_a_share_of_frames(strategy, share):
    clips = drifting_clips(0)
    theta = calibrated(strategy, share, [Encoded(None, Padded.of(clips))]).theta
    assert sum(map(len, compressed(clips, strategy, theta))) / 260 == pytest.approx(share, abs=0.02)


@pytest.mark.parametrize(("theta", "first"), [(0, [1, 3]), (0.9, [1, 2, 3])])
def test_token_frames_are_kept_and_doubtful_ones_under_theta(theta, first):
    frames = Padded(torch.arange(4.0).expand(2, -1)[:, :, None], torch.tensor([4, 2]))
    pieces, confidences = (
        torch.tensor([[0, 5, 0, 7], [0, 0, 0, 0]]),
        torch.tensor([[1, 1, 0.6, 1], [1, 1, 0, 0]]),
    )
    slots = Compression("tokens", theta).slots(
        SimpleNamespace(frames=frames, alignment=Alignment(pieces, confidences))
    )
    assert [row[:, 0].tolist() for row in pool(frames, slots).rows()] == [first, [0]]
    assert pool_pieces(pieces, slots)[0].tolist() == pieces[0, first].tolist()


@torch.no_grad()
def test_the_convolution_starts_as_a_mean_and_ignores_padding():
    clips, downsampler = drifting_clips(0), Downsampler(6)
    frames = Padded.of(clips)
    together = downsampler(Padded(frames.values + 9 * ~frames.mask()[:, :, None], frames.lengths)).rows()
    torch.testing.assert_close(together[2], clips[2].view(10, 4, 6).mean(1))
    for clip, row in zip(clips, together, strict=True):
        torch.testing.assert_close(row, downsampler(Padded.of([clip])).values[0])


def test_peak_memory_counts_what_lives_at_once():
    def work():
        for _ in range(3):
            (torch.zeros(1000).view(10, 100).add_(1) * 2).sum(1)

    assert peak_bytes(work) == pytest.approx(8000, abs=100)


@pytest.mark.parametrize(
    ("cer", "uncompressed", "holds"),
    [(0.21, 0.2, True), (0.2101, 0.2, False), (0.013, 0.01, True), (0.0131, 0.01, False), (0.003, 0, True)],
)
def test_holding_accuracy_allows_the_larger_slack(cer, uncompressed, holds):
    assert holds_accuracy(cer, uncompressed) is holds


def test_retention():
    assert (retention(0.2, 0.1), retention(0, 0.1)) == (0.5, 1)


@pytest.mark.parametrize(
    ("trials", "chosen"),
    [
        ([Trial(0.9, 0.7, 0.09, speedup=9), Trial(0.8, 0.4, 0.104), Trial(0.5, 0.2, 0.3)], 0.8),
        ([Trial(0.5, 0.2, 0.3)], None),
        ([Trial(0.9, 0.7, 0.09), Trial(0.1, 0.1, 0.05, loops=0.6)], 0.9),
    ],
)
def test_the_strongest_compression_that_holds_is_chosen_however_slow(monkeypatch, trials, chosen):
    plain = Trial(None, 1.0, 0.1)
    monkeypatch.setattr("ml.compression.sweep._trial", lambda model, dev, rival=None: model)
    found = sweep_theta(plain, trials, lambda trial: trial, None)
    assert found.chosen.theta == found.model.theta == chosen
