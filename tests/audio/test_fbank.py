import kaldi_native_fbank as knf
import numpy as np
import pytest
import torch

from ml.audio.augment import augment
from ml.audio.fbank import filterbank


def kaldi_filterbank(samples):
    options = knf.FbankOptions()
    options.frame_opts.dither = 0
    options.frame_opts.snip_edges = False
    options.mel_opts.num_bins = 80
    options.mel_opts.high_freq = -400
    bank = knf.OnlineFbank(options)
    bank.accept_waveform(16_000, samples)
    bank.input_finished()
    return np.array([bank.get_frame(frame) for frame in range(bank.num_frames_ready)]).reshape(-1, 80)


@pytest.mark.parametrize("length", [0, 79, 80, 239, 240, 400, 511, 512, 560, 16_000, 23_457])
def test_filterbanks_are_kaldis(length):
    samples = np.random.default_rng(length).normal(0, 0.1, length).astype(np.float32)
    np.testing.assert_allclose(filterbank(samples), kaldi_filterbank(samples), atol=2e-3)


@pytest.mark.parametrize("loudness", [0, 0.01])
def test_an_offset_and_silence_are_treated_as_in_kaldi(loudness):
    samples = np.random.default_rng(0).normal(10 * loudness, loudness, 4000).astype(np.float32)
    np.testing.assert_allclose(filterbank(samples), kaldi_filterbank(samples), atol=2e-3)


@pytest.mark.parametrize("frames", [1, 2, 9, 300])
def test_augmentation_keeps_a_clip_about_as_long_and_as_loud(frames):
    torch.manual_seed(frames)
    features = torch.randn(frames, 80)
    for _ in range(20):
        (changed,) = augment([features], True)
        assert changed.shape[1] == 80
        assert 0.85 * frames - 0.5 <= len(changed) <= 1.15 * frames + 0.5
        assert changed.abs().max() <= features.abs().max() + 1e-5
