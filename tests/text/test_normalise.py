import re
import string
import unicodedata

import jiwer
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ml.text import distance
from ml.text.distance import edit_counts
from ml.text.normalise import scoring_text, training_text
from ml.text.rules import gigaspeech2_text
from ml.text.thai_nlp import spell_numbers, words

TRICKY = "กนฤเเแาำ\u0e31\u0e34\u0e38\u0e3a\u0e48\u0e49\u0e4c\u0e4d ..1๒e\u0301\u200bİß\\-"
texts = st.text(TRICKY, max_size=12) | st.text(st.sampled_from(TRICKY) | st.characters(), max_size=12)
seeded = settings(derandomize=True, max_examples=400, deadline=None, database=None)


def test_the_36_scoring_cases(shared):
    lines = (shared / "data/thai-text-cases.tsv").read_text(encoding="utf-8").splitlines()[2:]
    unescaped = (re.sub(r"\\u(\w{4})", lambda code: chr(int(code[1], 16)), line) for line in lines)
    _, references, hypotheses, edits, lengths, why = zip(
        *(line.split("\t") for line in unescaped), strict=True
    )
    counted = zip(why, *edit_counts(references, hypotheses), strict=True)
    assert len(lines) == 36
    assert list(counted) == list(zip(why, map(int, edits), map(int, lengths), strict=True))


@seeded
@given(texts)
def test_normalising_twice_equals_normalising_once(text):
    for normalise in (scoring_text, training_text):
        assert normalise(normalise(text)) == normalise(text)


@seeded
@given(texts)
def test_no_tone_mark_or_vowel_is_lost(text):
    marks = set("\u0e31\u0e34\u0e38\u0e48\u0e49\u0e4c")
    assert set(scoring_text(text)) & marks == set(text) & marks


@pytest.mark.parametrize(
    ("text", "scored"),
    [
        ("3.5 บาท.", "3.5บาท"),
        ("๓.๕", "3.5"),
        ("ข้อ 3. 5 คน", "ข้อ35คน"),
        ("พ.ศ.2567", "พศ2567"),
        ("1,000", "1000"),
    ],
)
def test_a_point_counts_only_between_digits(text, scored):
    assert scoring_text(text) == scored


def test_training_text_repairs_spelling_and_keeps_the_rest():
    assert training_text(" เเม่น\u0e4d\u0e49า\u200b  Wi-Fi\u00a0๒! ") == "แม่น้ำ Wi-Fi ๒!"


@seeded
@given(texts)
def test_the_gigaspeech2_rule_follows_the_published_steps(text):
    upper = unicodedata.normalize("NFKC", text).upper()
    expected = "".join(c for c in upper if c == "\\" or not (c.isspace() or c in string.punctuation))
    assert gigaspeech2_text(text) == expected


@settings(seeded, max_examples=50)
@given(st.lists(st.tuples(texts, texts | st.none()), min_size=1, max_size=8))
def test_bulk_counts_equal_jiwers(pairs):
    references, hypotheses = zip(*pairs, strict=True)
    edits, lengths = edit_counts(references, hypotheses)
    for (reference, hypothesis), count, length in zip(pairs, edits, lengths, strict=True):
        oracle = jiwer.process_characters(scoring_text(reference), scoring_text(hypothesis or ""))
        assert count == oracle.substitutions + oracle.deletions + oracle.insertions
        assert length == oracle.hits + oracle.substitutions + oracle.deletions


def test_arrow_columns_are_counted_across_batches(monkeypatch):
    monkeypatch.setattr(distance, "BATCH_ROWS", 2)
    edits, lengths = edit_counts(pa.chunked_array([["ไม่"], ["ก ข", None]]), pa.array(["ไม้", None, "x"]))
    assert (edits.tolist(), lengths.tolist()) == ([1, 2, 1], [3, 2, 0])


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("21 บาท", "ยี่สิบเอ็ด บาท"),
        ("๑,๒๕๐.๐๕", "หนึ่งพันสองร้อยห้าสิบจุดศูนย์ห้า"),
        ("081", "ศูนย์แปดหนึ่ง"),
        ("0.5", "ศูนย์จุดห้า"),
        ("1" * 13, "หนึ่ง" * 13),
    ],
)
def test_numbers_are_spelled_out(written, spoken):
    assert spell_numbers(written) == spoken


def test_words_do_not_depend_on_spaces_within_thai():
    assert words("ฉันไปตลาด, good day") == words("ฉัน ไป ตลาดGood Day!") == ["ฉัน", "ไป", "ตลาด", "good", "day"]
