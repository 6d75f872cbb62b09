"""A made-up programme, and an aligner that mishears a third of its letters."""

from itertools import combinations, pairwise

import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein

from ml.segmenting.cutting import Cutter
from ml.segmenting.matching import shared_runs
from ml.segmenting.pieces import Heard, Piece

LETTERS = list("abcdefghijklmnop")


def programme(seed, count=120, pauses=(0.6, 2)):
    rng, lines, at = np.random.default_rng(seed), [], 3.0
    for _ in range(count):
        text = " ".join("".join(rng.choice(LETTERS, 4)) for _ in range(rng.integers(3, 9)))
        lines.append(Piece(at, at + len(text) / 12, text))
        at = lines[-1].end + rng.uniform(*pauses)
    return lines


def letters_of(lines):
    """Each letter, and when it is said."""
    texts = [line.text.replace(" ", "") for line in lines]
    times = (np.linspace(*line[:2], len(text) + 2)[1:-1] for line, text in zip(lines, texts, strict=True))
    return np.array(list("".join(texts))), np.concatenate(list(times))


def cutter(lines, spans=None, aligner=True, checked=False):
    (letters, times), rng = letters_of(lines), np.random.default_rng(0)
    misheard = np.where(rng.random(len(letters)) < 0.33, rng.choice(LETTERS, len(letters)), letters)
    heard = Heard(
        np.array([line[:2] for line in lines] if spans is None else spans), "".join(misheard), times
    )

    def scorers(spans):
        for said in (heard.between(*span) for span in spans):
            yield (
                lambda texts, said=said: (
                    -np.array([Levenshtein.distance(t.replace(" ", ""), said) for t in texts])
                )
            )

    return Cutter(
        heard if aligner else heard._replace(text="", times=times[:0]),
        scorers if aligner else None,
        "en",
        10,
        0.12,
        checked,
    )


def shown(lines, offset, drift=1):
    return [Piece(offset + drift * line.start, offset + drift * line.end, line.text) for line in lines]


@pytest.mark.parametrize(
    ("offset", "drift", "aligner"),
    [
        *(
            (*clock, aligner)
            for clock in ((0, 1), (2, 1), (-2.5, 25 / 23.976), (40, 24 / 25))
            for aligner in (True, False)
        ),
        (3600, 1.013, True),  # a broadcast's timecode starts at an hour
    ],
)
def test_offset_and_drift_are_found_and_each_line_gets_its_own_text(offset, drift, aligner):
    lines = programme(1)
    cut = cutter(lines, aligner=aligner).cut(shown(lines, offset, drift), timed=True)
    assert cut.clock.offset == pytest.approx(offset, abs=0.15)
    assert cut.clock.drift == pytest.approx(drift, abs=3e-4)
    assert cut.clips == lines


def test_speech_without_pauses_is_cut_between_words_and_under_the_limit():
    lines = programme(2, pauses=(0, 0))
    spans = list(pairwise([line.start for line in lines[::2]] + [lines[-1].end]))
    cut = cutter(lines, spans).cut(shown(lines, 2, 25 / 23.976), timed=True)
    assert cut.clock.offset == pytest.approx(2, abs=0.2) and max(clip.seconds for clip in cut.clips) <= 10
    assert [clip.text for clip in cut.clips] == [
        f"{a.text} {b.text}" for a, b in zip(lines[::2], lines[1::2], strict=True)
    ]


def test_speech_without_a_cue_is_unlabelled_and_a_cue_without_speech_goes():
    lines = programme(3)
    cues = [*lines[:50], *lines[60:], Piece(lines[-1].end + 5, lines[-1].end + 8, "subtitles by somebody")]
    unlabelled = [line._replace(text=None) for line in lines[50:60]]
    assert cutter(lines).cut(shown(cues, 2), True).clips == [*lines[:50], *unlabelled, *lines[60:]]


@pytest.mark.parametrize("aligner", [True, False])
def test_checked_cues_that_are_on_time_stay_as_they_are(aligner):
    cues = [Piece(line.start - 0.2, line.end + 0.3, line.text) for line in programme(4)[::2]]
    assert cutter(programme(4), aligner=aligner, checked=True).cut(cues, timed=True).clips == cues


@pytest.mark.parametrize("seed", range(3))
def test_an_untimed_text_is_shared_out_though_it_lacks_a_part_and_has_another_too_many(seed):
    lines = programme(seed)
    text = " ".join(line.text for line in [*lines[30:80], *programme(99, 20), *lines[80:]])
    clips = cutter(lines).cut([Piece(0, 0, text)], timed=False).clips
    assert [clip[:2] for clip in clips] == [line[:2] for line in lines]
    assert sum(clip.text is None for clip in clips[:30]) >= 27
    assert sum(clip == line for clip, line in zip(clips, lines, strict=True)) >= 82


@pytest.mark.parametrize(
    ("timed", "aligner", "texts", "finding"),
    [
        (True, True, "other", "another episode"),
        (False, True, "other", "another episode"),
        (True, False, "other", "another episode"),
        (True, True, "same times", "translation"),
        (True, False, "thai", "Thai script"),
        (False, False, "own", "needs an aligner"),
    ],
)
def test_a_text_that_is_not_what_is_said_is_set_aside(timed, aligner, texts, finding):
    lines, other = programme(5), programme(6)
    cues = {
        "own": lines,
        "other": other,
        "same times": [line._replace(text=one.text) for line, one in zip(lines, other, strict=True)],
        "thai": [line._replace(text="สวัสดีครับทุกคน OK") for line in lines],
    }[texts]
    cut = cutter(lines, aligner=aligner).cut(cues, timed)
    assert finding in cut.finding and cut.clips == [line._replace(text=None) for line in lines]


@pytest.mark.parametrize("seed", range(5))
def test_the_chain_of_shared_runs_is_the_longest(seed):
    rng = np.random.default_rng(seed)
    parts = ["".join(rng.choice(LETTERS, 9)) for _ in range(3)]
    written, heard = ("".join(rng.choice(parts, 6)) for _ in range(2))
    runs = [(a, b) for a in range(47) for b in range(47) if written[a : a + 8] == heard[b : b + 8]]
    longest = dict.fromkeys(runs, 1)
    for before, run in combinations(runs, 2):
        if before[0] < run[0] and before[1] < run[1]:
            longest[run] = max(longest[run], longest[before] + 1)
    found = shared_runs(written, heard)
    assert len(found) == max(longest.values(), default=0) and (np.diff(found, axis=0) > 0).all()
    assert set(map(tuple, found.tolist())) <= set(runs)
