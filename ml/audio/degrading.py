"""What a telephone line, a lossy codec and a noisy room do to 16 kHz samples. Each keeps their number."""

import io

import numpy as np
import soundfile
import soxr

from ml.audio.decode import SAMPLE_RATE

_TELEPHONE_RATE = 8_000
_LOW_EDGES_HZ, _HIGH_EDGES_HZ = (20, 300), (3_400, 4_200)  # from a plain 8 kHz copy to the narrowest line
_EDGE_ORDERS = 4, 24
_LINE_GAIN_DB = (-12, 6)
_LINE_CODECS = {"ULAW": 0.5, "ALAW": 0.3, "GSM610": 0.2}
_LOSSY_CODECS = (("MP3", "MPEG_LAYER_III"), ("OGG", "OPUS"), ("OGG", "VORBIS"))
_COMPRESSION = (0.85, 0.99)  # of libsndfile's scale, whose top is each codec's lowest bit rate


def over_the_telephone(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Narrows the band, and passes it through G.711 or GSM at 8 kHz."""
    narrow = soxr.resample(samples, SAMPLE_RATE, _TELEPHONE_RATE)
    hertz = np.fft.rfftfreq(size := _fast_size(len(narrow)), 1 / _TELEPHONE_RATE).clip(min=1)
    low, high = rng.uniform(*_LOW_EDGES_HZ), rng.uniform(*_HIGH_EDGES_HZ)
    band = ((1 + (low / hertz) ** _EDGE_ORDERS[0]) * (1 + (hertz / high) ** _EDGE_ORDERS[1])) ** -0.5
    gain = 10 ** (rng.uniform(*_LINE_GAIN_DB) / 20)
    sent = gain * np.fft.irfft(np.fft.rfft(narrow, size) * band, size)[: len(narrow)]
    codec = rng.choice(list(_LINE_CODECS), p=list(_LINE_CODECS.values()))
    received = _round_trip(sent, _TELEPHONE_RATE, format="WAV", subtype=str(codec))
    return _as_long_as(samples, soxr.resample(received, _TELEPHONE_RATE, SAMPLE_RATE))


def through_a_codec(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """MP3, Opus or Vorbis at a low bit rate."""
    container, codec = _LOSSY_CODECS[rng.integers(len(_LOSSY_CODECS))]
    level = rng.uniform(*_COMPRESSION)
    decoded = _round_trip(samples, SAMPLE_RATE, format=container, subtype=codec, compression_level=level)
    return _as_long_as(samples, decoded)


def with_noise(samples: np.ndarray, noise: np.ndarray, snr_db: float) -> np.ndarray:
    """A noise that is too short is repeated."""
    noise = np.resize(noise, len(samples))
    signal_power, noise_power = (np.square(one, dtype=np.float64).sum() for one in (samples, noise))
    gain = np.sqrt(signal_power / noise_power / 10 ** (snr_db / 10)) if noise_power else 0
    return np.asarray(samples + gain * noise, np.float32)


def coloured_noise(count: int, rng: np.random.Generator) -> np.ndarray:
    """Between a white hiss and a brown rumble."""
    hertz = np.fft.rfftfreq(size := _fast_size(count), 1 / SAMPLE_RATE).clip(min=100)
    return np.fft.irfft(np.fft.rfft(rng.standard_normal(size)) * hertz ** -rng.random(), size)[:count]


def _round_trip(samples: np.ndarray, rate: int, **encoding: str | float) -> np.ndarray:
    file = io.BytesIO()
    soundfile.write(file, samples.clip(-1, 1), rate, **encoding)
    file.seek(0)
    decoded: np.ndarray = soundfile.read(file, dtype="float32")[0]
    return decoded


def _as_long_as(samples: np.ndarray, changed: np.ndarray) -> np.ndarray:
    return np.pad(changed[: len(samples)], (0, max(0, len(samples) - len(changed))))


def _fast_size(count: int) -> int:
    return 1 << count.bit_length()
