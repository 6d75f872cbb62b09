import numpy as np
import pytest
import torch
from ml.compression.cosine import drop_similar_frames, neighbour_similarity, theta_for_share

from ml.compression.sweep import Trial, choose, holds_accuracy, retention
from ml.models.padding import Padded


def drifting_clips(seed):
    torch.manual_seed(seed)
    return [torch.randn(frames, 6).cumsum(0) for frames in (1, 2, 40, 17, 200)]


def dropped_one_by_one(clip, theta):
    frames = clip.numpy()
    unit = frames / np.linalg.norm(frames, axis=1, keepdims=True)
    return [frames[0], *(frames[t] for t in range(1, len(frames)) if unit[t] @ unit[t - 1] <= theta)]


@pytest.mark.parametrize("theta", [-1, 0.5, 0.9, 0.99, 1])
def test_a_batch_drops_what_a_plain_loop_drops(theta):
    clips = drifting_clips(0)
    for clip, kept in zip(clips, drop_similar_frames(Padded.of(clips), theta).rows(), strict=True):
        np.testing.assert_array_equal(kept, dropped_one_by_one(clip, theta))


@pytest.mark.parametrize("share", [0.1, 0.25, 0.5, 0.9])
def test_a_calibrated_theta_keeps_its_share(share):
    frames = Padded.of(drifting_clips(1))
    theta = theta_for_share(neighbour_similarity(frames)[frames.mask()], share)
    assert drop_similar_frames(frames, theta).lengths.sum() / frames.lengths.sum() == pytest.approx(
        share, abs=0.01
    )


@pytest.mark.parametrize(
    ("cer", "uncompressed", "holds"),
    [(0.21, 0.2, True), (0.2101, 0.2, False), (0.013, 0.01, True), (0.0131, 0.01, False), (0.003, 0, True)],
)
def test_holding_accuracy_allows_the_larger_slack(cer, uncompressed, holds):
    assert holds_accuracy(cer, uncompressed) is holds


def test_retention():
    assert (retention(0.2, 0.1), retention(0, 0.1)) == (0.5, 1)


def test_the_strongest_compression_that_holds_is_chosen_however_slow():
    plain = Trial(None, 1.0, 0.1, 5, None)
    mild, strong, broken = (
        Trial(0.9, 0.7, 0.09, 1, None),
        Trial(0.8, 0.4, 0.104, 9, None),
        Trial(0.5, 0.2, 0.3, 1, None),
    )
    assert choose(plain, [mild, strong, broken]) is strong
    assert choose(plain, [broken]) is plain
    assert choose(plain, [mild, Trial(0.1, 0.1, 0.05, 1, None, loops=0.6)]) is mild
