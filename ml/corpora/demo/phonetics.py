"""The acoustic targets of Thai sounds and tones, with cues stronger than in natural speech."""

from functools import cache
from typing import NamedTuple

from ml.corpora.demo.lexicon import Syllable, Tone

Formants = tuple[float, float, float]


class Segment(NamedTuple):
    """A stretch of steady sound. Source strengths are amplitudes relative to a vowel's voicing."""

    duration_ms: float
    formants_hz: Formants
    voicing: float = 0.0
    openness: float = 1.0  # the strength of the upper formants, which a closed mouth muffles
    aspiration: float = 0.0
    frication: float = 0.0
    frication_hz: float = 4000.0


# Evenly spaced over the vowel and a voiced coda, relative to the voice's pitch. Shapes differ as well as
# heights, so a tone can be told without knowing the speaker.
TONE_CONTOURS_SEMITONES = {
    Tone.MID: (0.0, 0.0, 0.0, 0.0, -0.5),
    Tone.LOW: (-2.0, -3.5, -5.0, -6.0, -6.5),
    Tone.FALLING: (5.0, 6.5, 5.5, 1.5, -3.5),
    Tone.HIGH: (2.0, 3.0, 4.5, 6.5, 7.5),
    Tone.RISING: (-2.5, -5.0, -4.5, 0.0, 5.0),
}

VOWEL_FORMANTS_HZ: dict[str, Formants] = {
    "i": (290, 2350, 3100),
    "e": (440, 2050, 2700),
    "ɛ": (680, 1900, 2550),
    "ɯ": (320, 1450, 2500),
    "ɤ": (500, 1330, 2550),
    "a": (850, 1400, 2600),
    "u": (310, 700, 2350),
    "o": (450, 830, 2500),
    "ɔ": (640, 970, 2650),
}
SHORT_VOWEL_MS = 105
LONG_VOWEL_MS = 180
OPEN_SYLLABLE_EXTRA_MS = 25
CODA_MS = 65
CLOSURE_MS = 35
BURST_MS = 18
ASPIRATION_MS = 55
AFFRICATION_MS = {"c": 35, "ch": 75}

_LABIAL_HZ = (250, 850, 2200)
_ALVEOLAR_HZ = (280, 1700, 2750)
_PALATAL_HZ = (270, 2300, 3100)
_VELAR_HZ = (300, 2100, 2350)
_STOP_FORMANTS_HZ = {"p": _LABIAL_HZ, "t": _ALVEOLAR_HZ, "c": _PALATAL_HZ, "k": _VELAR_HZ}
_BURST_HZ = {"p": 900, "t": 4800, "c": 3400, "k": 2000}
_VOICELESS_TWIN = {"b": "p", "d": "t"}
_TRILL_HZ = (420, 1300, 1750)
_CONTINUANTS = {
    "m": (Segment(65, _LABIAL_HZ, voicing=0.6, openness=0.15),),
    "n": (Segment(65, _ALVEOLAR_HZ, voicing=0.6, openness=0.2),),
    "ŋ": (Segment(65, _VELAR_HZ, voicing=0.6, openness=0.2),),
    "l": (Segment(55, (360, 1350, 3100), voicing=0.7, openness=0.6),),
    "w": (Segment(60, (320, 650, 2300), voicing=0.7, openness=0.6),),
    "j": (Segment(60, _PALATAL_HZ, voicing=0.7, openness=0.8),),
    "r": tuple(Segment(18, _TRILL_HZ, voicing=strength) for strength in (0.7, 0.1, 0.7)),
    "s": (Segment(95, _ALVEOLAR_HZ, frication=0.35, frication_hz=6200),),
}


def _onset_segments(sound: str, vowel_hz: Formants) -> tuple[Segment, ...]:
    if sound in _CONTINUANTS:
        return _CONTINUANTS[sound]
    aspiration = Segment(ASPIRATION_MS, vowel_hz, aspiration=0.35)
    if sound == "h":
        return (aspiration._replace(duration_ms=CLOSURE_MS + ASPIRATION_MS),)
    place = _VOICELESS_TWIN.get(sound, sound[0])
    closure = Segment(CLOSURE_MS, _STOP_FORMANTS_HZ[place])
    burst = closure._replace(
        duration_ms=AFFRICATION_MS.get(sound, BURST_MS), frication=0.45, frication_hz=_BURST_HZ[place]
    )
    if sound in _VOICELESS_TWIN:
        return closure._replace(duration_ms=CODA_MS, voicing=0.35, openness=0.0), burst
    if sound in ("ph", "th", "kh"):
        return closure, burst, aspiration
    return closure, burst


def _coda_segment(sound: str) -> Segment:
    if sound in _STOP_FORMANTS_HZ:
        # Thai final stops are unreleased: only the formants' movement into the silence names them.
        return Segment(CODA_MS, _STOP_FORMANTS_HZ[sound])
    return _CONTINUANTS[sound][0]._replace(duration_ms=CODA_MS)


@cache
def onset_and_rhyme(syllable: Syllable) -> tuple[tuple[Segment, ...], tuple[Segment, ...]]:
    """The segments before the vowel, and those from the vowel on, which carry the tone."""
    vowels_hz = [VOWEL_FORMANTS_HZ[vowel] for vowel in syllable.vowels]
    onset = [segment for sound in syllable.onset for segment in _onset_segments(sound, vowels_hz[0])]
    vowel_ms = LONG_VOWEL_MS if syllable.is_long else SHORT_VOWEL_MS
    if syllable.coda is None:
        vowel_ms += OPEN_SYLLABLE_EXTRA_MS
    rhyme = [Segment(vowel_ms / len(vowels_hz), formants_hz, voicing=1.0) for formants_hz in vowels_hz]
    if syllable.coda is not None:
        rhyme.append(_coda_segment(syllable.coda))
    return tuple(onset), tuple(rhyme)
