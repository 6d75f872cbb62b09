import math

import pytest

from ml.text.words import Equivalents


@pytest.mark.parametrize(
    ("zipformer", "anchor", "distance", "kept"),
    [
        ("ไปตลาด", "ไป ตลาด!", 0, True),
        ("ไม่", "ไม้", 1 / 3, False),
        ("abcdefghijX", "abcdefghijk", 1 / 11, True),
        ("abcdefghiX", "abcdefghij", 0.1, False),
        ("abcdefghijk", "abcdefghij", 0.1, False),  # over the anchor's length, not the longer one
        ("", "มา", 1, False),
        ("มา", "", math.inf, False),
        ("", "", math.inf, False),
        ("...", "?", math.inf, False),
    ],
)
def test_the_papers_rule(judged, zipformer, anchor, distance, kept):
    (row,) = judged([("given", zipformer, anchor)], strategy="agreement", threshold=0.1)
    assert row["distance"] == pytest.approx(distance)
    assert row["label"] == (zipformer if kept else None)


@pytest.mark.parametrize(
    ("zipformer", "anchor", "equal"),
    [
        ("ราคาสิบห้าบาท", "ราคา 15 บาท", True),
        ("ห้อง ๑๕", "ห้องหนึ่งห้า", True),
        ("วันที่หนึ่งสอง", "วันที่ 12", True),
        ("ร้อยหนึ่งบาท", "101 บาท", True),
        ("ราคาสิบหกบาท", "ราคา 15 บาท", False),
        ("ไปมีตติ้งกัน", "ไป Meeting กัน", True),
    ],
)
def test_numbers_and_listed_spellings_are_no_disagreement(judged, zipformer, anchor, equal):
    clip, rule = [(None, zipformer, anchor)], {"strategy": "agreement", "threshold": 0.01}
    equivalents = Equivalents({"meeting": "meeting", "มีตติ้ง": "meeting"}, thai_numbers=True)
    assert judged(clip, equivalents=equivalents, **rule)[0]["label"] == (zipformer if equal else None)
    assert judged(clip, **rule)[0]["label"] is None
