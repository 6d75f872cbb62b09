import numpy as np
import pyarrow as pa
import pytest
import soundfile
import torch
from scipy.signal import correlate, welch

from ml.audio.degraded import Degraded
from ml.audio.degrading import coloured_noise, over_the_telephone, through_a_codec, with_noise
from ml.audio.settings import Augmentation
from ml.audio.speech import Waveforms
from ml.stages.examples import repeated_rows

HISS = np.random.default_rng(0).normal(0, 0.1, 16_001).astype(np.float32)


def power_between(samples, low, high):
    hertz, power = welch(samples, 16_000, nperseg=1024)
    return power[(hertz >= low) & (hertz <= high)].mean()


@pytest.mark.parametrize("seed", range(6))
def test_the_telephone_leaves_only_its_band(seed):
    heard = over_the_telephone(HISS, np.random.default_rng(seed))
    assert power_between(heard, 4200, 8000) < 1e-5 * power_between(heard, 600, 3000)


@pytest.mark.parametrize("change", [over_the_telephone, through_a_codec])
@pytest.mark.parametrize("seed", range(6))
def test_a_change_keeps_the_length_and_the_timing(change, seed):
    heard = change(HISS, np.random.default_rng(seed))
    assert (heard.shape, heard.dtype) == (HISS.shape, np.float32) and not np.allclose(heard, HISS, atol=1e-3)
    assert abs(correlate(heard, HISS).argmax() - (len(HISS) - 1)) <= 1
    assert len(change(HISS[:160], np.random.default_rng(seed))) == 160


def test_noise_is_as_loud_as_was_asked():
    added = with_noise(HISS, coloured_noise(5_000, np.random.default_rng(0)), 12) - HISS
    assert 10 * np.log10(np.square(HISS).sum() / np.square(added).sum()) == pytest.approx(12, abs=0.01)
    assert (with_noise(HISS, np.zeros(9), 12) == HISS).all()


def test_the_stated_share_changes_anew_each_time_and_a_seed_repeats_it():
    plain = Waveforms([HISS[:1600]] * 200)
    speech, clean = Degraded(plain, Augmentation(telephone=0.3)), plain.features()[0]
    torch.manual_seed(0)
    first, second = speech.features(), speech.features()
    changed = [[not clip.equal(clean) for clip in one] for one in (first, second)]
    assert np.mean(changed) == pytest.approx(0.3, abs=0.07) and changed[0] != changed[1]
    torch.manual_seed(0)
    assert all(map(torch.equal, speech.features(), first))


def test_noise_comes_from_the_users_recordings(tmp_path):
    soundfile.write(tmp_path / "hum.wav", 0.1 * np.sin(2 * np.pi * 250 * np.arange(24_000) / 8000), 8000)
    (heard,) = Degraded(Waveforms([HISS]), Augmentation(noise=1), [tmp_path / "hum.wav"]).samples()
    assert abs(np.fft.rfft((heard - HISS)[:16_000])).argmax() == 250


def test_an_epoch_hears_each_corpus_by_its_weight():
    corpora = pa.chunked_array([["good"] * 100, ["plain"] * 100, ["vast"] * 2000])
    times = np.bincount(repeated_rows(corpora, {"good": 2.5, "vast": 0.1}, seed=0), minlength=2200)
    assert set(times[:100]) == {2, 3} and set(times[100:200]) == {1}
    assert times[200:].sum() == pytest.approx(200, abs=40)
