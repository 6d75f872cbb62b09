"""A source-filter speech synthesiser. It filters short frames in the frequency domain, for speed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft, ndimage

from ml.corpora.demo.lexicon import LEXICON
from ml.corpora.demo.phonetics import TONE_CONTOURS_SEMITONES, Segment, onset_and_rhyme
from ml.corpora.demo.voices import Voice

Floats = NDArray[np.float32]

SAMPLE_RATE_HZ = 16_000
HOP_SAMPLES = 128
HOP_MS = 1000 * HOP_SAMPLES / SAMPLE_RATE_HZ
EDGE_SILENCE_RANGE_MS = (70, 150)
TEMPO_JITTER = 0.08
PITCH_JITTER_SEMITONES = 0.3
FORMANT_JITTER = 0.015
FORMANT_TRANSITION_FRAMES = 5
FORMANT_HALF_WIDTHS_HZ = (90, 110, 150)
FORMANT_GAINS = (1.0, 0.8, 0.5)
FRICATION_HALF_WIDTH_HZ = 700
TILT_CORNER_HZ = 500
# Keeps the lowest harmonics, which show the pitch best, audible under every vowel.
GLOTTAL_GAIN = 0.5
GLOTTAL_CORNER_HZ = 450
PEAK_RANGE = (0.25, 0.9)
NOISE_CORNER_RANGE_HZ = (300, 4000)

_BINS_HZ = fft.rfftfreq(2 * HOP_SAMPLES, 1 / SAMPLE_RATE_HZ).astype(np.float32)
# Applied before and after filtering; its square sums to one over half-overlapping frames.
_WINDOW = np.sin(np.pi * (np.arange(2 * HOP_SAMPLES) + 0.5) / (2 * HOP_SAMPLES)).astype(np.float32)


@dataclass(frozen=True)
class _Tracks:
    """`Segment` frame by frame: formants are (frames, 3), pitch (frames,), others (frames, 1)."""

    pitch_hz: Floats
    formants_hz: Floats
    voicing: Floats
    openness: Floats
    aspiration: Floats
    frication: Floats
    frication_hz: Floats


def _plan_frames(
    words: Sequence[str], speaking_rate: float, rng: np.random.Generator
) -> tuple[list[Segment], list[int], NDArray[np.float64]]:
    """The segments, the number of frames of each, and the pitch of every frame in semitones."""
    syllables = [syllable for word in words for syllable in LEXICON[word]]
    lead_frames, tail_frames = (round(ms / HOP_MS) for ms in rng.uniform(*EDGE_SILENCE_RANGE_MS, size=2))
    segments: list[Segment] = []
    lengths = [lead_frames]
    knot_frames: list[float] = []
    knot_semitones: list[float] = []
    for syllable in syllables:
        onset, rhyme = onset_and_rhyme(syllable)
        frames_per_ms = (1 + rng.uniform(-TEMPO_JITTER, TEMPO_JITTER)) / (speaking_rate * HOP_MS)
        lengths += [round(segment.duration_ms * frames_per_ms) for segment in onset]
        tone_start = sum(lengths)
        lengths += [round(segment.duration_ms * frames_per_ms) for segment in rhyme]
        tone_end = sum(lengths) - 1 - (0 if rhyme[-1].voicing else lengths[-1])
        contour = np.array(TONE_CONTOURS_SEMITONES[syllable.tone]) + rng.normal(0, PITCH_JITTER_SEMITONES)
        knot_frames.extend(np.linspace(tone_start, tone_end, len(contour)))
        knot_semitones.extend(contour)
        segments += onset + rhyme
    lengths.append(tail_frames)
    segments = [Segment(0, segments[0].formants_hz), *segments, Segment(0, segments[-1].formants_hz)]
    return segments, lengths, np.interp(np.arange(sum(lengths)), knot_frames, knot_semitones)


def _articulate(words: Sequence[str], voice: Voice, rng: np.random.Generator) -> _Tracks:
    segments, lengths, semitones = _plan_frames(words, voice.speaking_rate, rng)

    def track(field: str) -> Floats:
        targets = np.array([getattr(segment, field) for segment in segments], dtype=np.float32)
        return np.repeat(targets.reshape(len(segments), -1), lengths, axis=0)

    scale = np.float32(voice.formant_scale * (1 + rng.normal(0, FORMANT_JITTER)))
    return _Tracks(
        pitch_hz=(voice.pitch_hz * 2 ** (semitones / 12)).astype(np.float32),
        formants_hz=scale * ndimage.uniform_filter1d(track("formants_hz"), FORMANT_TRANSITION_FRAMES, axis=0),
        voicing=track("voicing"),
        openness=track("openness"),
        aspiration=track("aspiration"),
        frication=track("frication"),
        frication_hz=scale * track("frication_hz"),
    )


def _glottal_pulses(pitch_hz: Floats) -> Floats:
    """Pitch (frames,) to a pulse train of about unit power, ((frames + 1) * hop,)."""
    hop_cycles = np.append(pitch_hz, pitch_hz[-1]).astype(np.float64) * HOP_SAMPLES / SAMPLE_RATE_HZ
    cycles = np.append(0, np.cumsum(hop_cycles))
    times = np.interp(np.arange(1, cycles[-1] - 1), cycles, np.arange(len(cycles)) * HOP_SAMPLES)
    heights = np.sqrt(np.gradient(times))
    # Rounding a pulse to a whole sample would roughen the voice, so it is shared between two.
    samples, fractions = times.astype(int), times % 1
    pulses = np.zeros(len(hop_cycles) * HOP_SAMPLES, dtype=np.float32)
    pulses[samples] = heights * (1 - fractions)
    pulses[samples + 1] = heights * fractions
    return pulses - pulses.mean()


def _white_noise(frames: int, rng: np.random.Generator) -> Floats:
    """Unit-power noise, ((frames + 1) * hop,)."""
    return (rng.random((frames + 1) * HOP_SAMPLES, dtype=np.float32) - 0.5) * np.float32(np.sqrt(12))


def _spectra(signal: Floats) -> NDArray[np.complex64]:
    """((frames + 1) * hop,) to (frames, bins)."""
    return fft.rfft(sliding_window_view(signal, len(_WINDOW))[::HOP_SAMPLES] * _WINDOW)


def _overlap_add(spectra: NDArray[np.complexfloating]) -> Floats:
    """(frames, bins) to ((frames - 1) * hop,)."""
    frames = fft.irfft(spectra) * _WINDOW
    return (frames[:-1, HOP_SAMPLES:] + frames[1:, :HOP_SAMPLES]).ravel()


def _resonance(centre_hz: Floats | float, half_width_hz: float) -> Floats:
    return 1 / (1 + np.square((_BINS_HZ - centre_hz) / half_width_hz))


def _vocal_tract_gains(tracks: _Tracks) -> Floats:
    """(frames, bins)."""
    first, second, third = (
        gain * _resonance(tracks.formants_hz[:, [index]], half_width_hz)
        for index, (gain, half_width_hz) in enumerate(zip(FORMANT_GAINS, FORMANT_HALF_WIDTHS_HZ, strict=True))
    )
    return first + tracks.openness * (second + third)


def synthesise(words: Sequence[str], voice: Voice, snr_db: float, rng: np.random.Generator) -> Floats:
    """Speak words of the lexicon over background noise: (samples,), within (-1, 1)."""
    tracks = _articulate(words, voice, rng)
    frames = len(tracks.pitch_hz)
    tract = _vocal_tract_gains(tracks)
    tilt = 10 ** (voice.tilt_db_per_octave * np.log2(np.maximum(_BINS_HZ / TILT_CORNER_HZ, 1)) / 20)
    glottal_floor = GLOTTAL_GAIN * _resonance(0, GLOTTAL_CORNER_HZ)
    voiced_gains = tracks.voicing * (tract * tilt + glottal_floor)
    noise_gains = (tracks.aspiration + voice.breathiness * tracks.voicing) * tract
    noise_gains += tracks.frication * _resonance(tracks.frication_hz, FRICATION_HALF_WIDTH_HZ)

    background = np.sqrt(_resonance(0, rng.uniform(*NOISE_CORNER_RANGE_HZ)))
    speech_power = np.mean(voiced_gains**2 + noise_gains**2)
    background *= np.sqrt(speech_power / np.mean(background**2) / 10 ** (snr_db / 10))
    # Independent noises add in power, so one source serves for both the speaker and the room.
    noise_gains = np.sqrt(noise_gains**2 + background**2)

    voiced = _spectra(_glottal_pulses(tracks.pitch_hz)) * voiced_gains
    waveform = _overlap_add(voiced + _spectra(_white_noise(frames, rng)) * noise_gains)
    return waveform * np.float32(rng.uniform(*PEAK_RANGE) / np.abs(waveform).max())
