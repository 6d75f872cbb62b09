import math

import pyarrow as pa
import pytest

from ml.refinement.agreement import keep_agreeing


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
def test_the_papers_rule(zipformer, anchor, distance, kept):
    (row,) = keep_agreeing(pa.table({"zipformer": [zipformer], "anchor": [anchor]}), 0.1).to_pylist()
    assert row["distance"] == pytest.approx(distance)
    assert row["label"] == (zipformer if kept else None)
