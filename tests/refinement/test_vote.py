import random

import pyarrow as pa
import pytest

from ml.text.normalise import scoring_text, training_text
from ml.text.words import Equivalents, joined

WORDS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "go", "stop", "help"]


@pytest.mark.parametrize(
    ("given", "zipformer", "anchor", "label"),
    [
        ("one two X four five", "Y two three four five", "one two three four Z", "one two three four five"),
        ("stop help one two three", "one two three", "one two three", "one two three"),  # never spoken
        ("two three", "one two three", "one two three", "one two three"),
        ("go stop help", "one two tree four", "one two three four", "one two three four"),  # another clip's
        ("One, two three!", "one too three", "one two three", "One, two three!"),
        ("One, ten three!", "one too three", "ONE TWO THREE.", "One, two three!"),
        (None, "one too three", "One two three.", "one two three"),
        ("แม่ไปตลาดซื้อไก่", "แม่ไปตลาดซื้อไข่", "พ่อไปตลาดซื้อไข่", "แม่ไปตลาดซื้อไข่"),
        ("go stop", "one", "seven eight nine", None),
        ("go stop", "", "", None),
        (None, "", "", None),
        (None, "one two", None, None),
    ],
)
def test_a_label_is_repaired_or_dropped(judged, given, zipformer, anchor, label):
    (row,) = judged([(given, zipformer, anchor)])
    assert row["label"] == label
    assert row["reason"]


def test_errors_in_different_places_are_all_outvoted(judged):
    rng, clips, truths = random.Random(0), [], []
    for _ in range(100):
        truth, texts = rng.sample(WORDS, 9), []
        for place in rng.sample([1, 4, 7], 3):
            mistake = rng.choice([[], ["xx"], [truth[place], "xx"]])
            texts.append(" ".join([*truth[:place], *mistake, *truth[place + 1 :]]))
        clips.append(texts)
        truths.append(" ".join(truth))
    assert [row["label"] for row in judged(clips)] == truths


def test_a_poor_anchor_counts_for_less(judged):
    clip = [(None, "one two three four", "one two tree four")]
    assert judged(clip, nats=4, anchor_cer=0.02)[0]["label"] == "one two tree four"
    assert judged(clip, nats=4, anchor_cer=0.3)[0]["label"] == "one two three four"


def test_equivalent_spellings_save_english_and_digits_from_two_models_that_agree(judged):
    clip = [("ไป meeting ตอน 10 โมงนะ", "ไปมีตติ้งตอนสิบโมง", "ไปมีตติ้งตอนสิบโมง")]
    equivalents = Equivalents({"meeting": "meeting", "มีตติ้ง": "meeting"}, thai_numbers=True)
    assert judged(clip)[0]["label"].replace(" ", "") == "ไปมีตติ้งตอนสิบโมง"
    assert judged(clip, equivalents=equivalents)[0]["label"] == "ไป meeting ตอน 10 โมง"


@pytest.mark.parametrize(("iteration", "expected"), [(1, [3, 4]), (2, [4]), (3, [2, 3, 4])])
def test_a_lazy_anchor_hears_the_most_doubtful_disputes_alone(judged, iteration, expected):
    clips, asked = [("one two", "one two", None), *[("go", "one two", None)] * 4], []

    def ask(rows):
        asked.extend(rows)
        return pa.chunked_array([["one two"] * len(rows)], pa.string())

    rows = judged(
        clips, 9, [9, 0, 1, 2, 3], ask=ask, iteration=iteration, lazy_anchor={"first_shares": [0.4, 0.2]}
    )
    assert asked == expected
    assert [row["label"] for row in rows] == ["one two" if n in (0, 1, *expected) else None for n in range(5)]
    assert [n for n, row in enumerate(rows) if row["anchor"]] == expected


@pytest.mark.parametrize(
    ("strategy", "labels"),
    [("given", ["a", None]), ("anchor", ["c", None]), ("confidence", [None, "bb"])],
)
def test_the_strategies_of_one_witness(judged, strategy, labels):
    rows = judged([("a", "b", "c"), (None, "bb", "")], doubts=[0.5, 0.5], strategy=strategy)
    assert [row["label"] for row in rows] == labels


def test_a_text_is_whole_again_once_its_words_are_joined():
    rng = random.Random(0)
    parts = ["ไป", "น้ำ", "ๆ", " ", " ", "Hi", ",", "“", "3.5", "๑๒", "-", "สิบสอง"]
    for _ in range(300):
        text = "".join(rng.choices(parts, k=rng.randint(0, 8)))
        (words,) = Equivalents(thai_numbers=True).words(text)
        assert joined(words) == (training_text(text) if scoring_text(text) else "")


def test_a_sure_zipformer_alone_wipes_out_no_english(judged):
    clips = [("ฉันซื้อ iPhone ใหม่เมื่อวาน", "ฉันซื้อใหม่เมื่อวาน", None), ("ฉันซื้อรถใหม่เมื่อวาน", "ฉันซื้อใหม่เมื่อวาน", None)]
    nobody = pa.chunked_array([], pa.string())
    rows = judged(clips, 9, ask=lambda rows: nobody, lazy_anchor={"first_shares": [0]})
    assert [row["label"] for row in rows] == [None, "ฉันซื้อใหม่เมื่อวาน"]


def test_a_word_of_the_anchor_takes_the_corpus_case(judged):
    assert judged([("ONE TWO", "ONE TWO", "One two six.")], nats=0.1)[0]["label"] == "ONE TWO SIX"


@pytest.mark.parametrize(("zipformer_cer", "label"), [(0.05, None), (0.5, "enter sixty four")])
def test_an_unlabelled_clip_is_not_dropped_for_the_errors_of_a_poor_zipformer(judged, zipformer_cer, label):
    clips = [
        (given, heard, "enter sixty four") for given, heard in ((None, "four"), (None, ""), ("go", "four"))
    ]
    assert [row["label"] for row in judged(clips, zipformer_cer=zipformer_cer)] == [label, None, None]
