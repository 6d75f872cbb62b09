from dataclasses import replace

import numpy as np
import pytest

from ml.corpora.demo.lexicon import LEXICON
from ml.corpora.demo.synthesiser import SAMPLE_RATE_HZ, synthesise
from ml.corpora.demo.voices import draw_voices

VOICES = draw_voices("any", 3, np.random.default_rng(0))
TONE_PAIRS = [
    ("เสือ", "เสื้อ"),
    ("เสื้อ", "เสื่อ"),
    ("เสือ", "เสื่อ"),
    ("หมา", "ม้า"),
    ("ไกล", "ใกล้"),
    ("ข้าว", "ข่าว"),
    ("ป่า", "ป้า"),
    ("หมอ", "หม้อ"),
]
WINDOW_SAMPLES = 480
PERIODS_SAMPLES = np.arange(40, 220)
CONTOUR_POINTS = 10
ONSET_FRAMES = 4
LOW_PASS_TAPS = np.hanning(40)


def measure_contour_semitones(word, voice, seed):
    """Pitch by autocorrelation, at evenly spaced points of the word's periodic part."""
    waveform = synthesise([word], voice, 22.0, np.random.default_rng(seed))
    # Upper harmonics lose their periodicity when the pitch glides fast.
    waveform = np.convolve(waveform, LOW_PASS_TAPS, "same")
    pitches_hz = []
    for start in range(0, len(waveform) - WINDOW_SAMPLES, 80):
        frame = waveform[start : start + WINDOW_SAMPLES]
        correlation = np.correlate(frame, frame, "full")[WINDOW_SAMPLES - 1 :]
        period = PERIODS_SAMPLES[correlation[PERIODS_SAMPLES].argmax()]
        if frame.var() > 0.1 * waveform.var() and correlation[period] > 0.3 * correlation[0]:
            pitches_hz.append(SAMPLE_RATE_HZ / period)
    # The first frames hold the onset's burst, whose ringing passes for a pitch.
    del pitches_hz[:ONSET_FRAMES]
    parts = np.array_split(12 * np.log2(np.array(pitches_hz) / voice.pitch_hz), CONTOUR_POINTS)
    return np.array([np.median(part) for part in parts])


@pytest.mark.parametrize(("word", "rival"), TONE_PAIRS)
def test_tone_pairs_differ_in_pitch_far_more_than_two_takes_of_one_word(word, rival):
    (syllable,), (rival_syllable,) = LEXICON[word], LEXICON[rival]
    assert replace(syllable, tone=rival_syllable.tone) == rival_syllable
    for voice in VOICES:
        contour = measure_contour_semitones(word, voice, seed=0)
        assert np.abs(contour - measure_contour_semitones(word, voice, seed=1)).mean() < 1.2
        assert np.abs(contour - measure_contour_semitones(rival, voice, seed=1)).mean() > 2


@pytest.mark.parametrize("snr_db", [15, 30])
def test_background_noise_is_at_the_level_asked_for(snr_db):
    waveform = synthesise(["แม่", "ซื้อ", "มะม่วง", "ที่", "ตลาด"], VOICES[1], snr_db, np.random.default_rng(0))
    leading_silence = waveform[: SAMPLE_RATE_HZ // 20]
    assert 10 * np.log10(waveform.var() / leading_silence.var()) == pytest.approx(snr_db, abs=2)
