from random import Random

import pyarrow as pa

from ml.text.columns import TrainingTexts, scoring_column
from ml.text.normalise import scoring_text, training_text

THAI = [chr(code) for code in range(0x0E01, 0x0E5C)]
OTHERS = [*"ae1 .,A\t\u0301\u200b\u1100\u1161\u212b½"]


def texts(rng, count):
    """Each is drawn from a few characters, so that rare neighbours meet."""
    alphabets = (rng.sample(THAI[30:], 3) + rng.sample(OTHERS, rng.randrange(3)) for _ in range(count))
    return ["".join(rng.choices(alphabet, k=rng.randrange(6))) for alphabet in alphabets]


def test_a_column_is_scored_as_each_text_is():
    written = [*texts(Random(0), 30_000), "เ เ", "ฤ า", "ำ ่", None]
    assert scoring_column(pa.array(written)).to_pylist() == [scoring_text(text or "") for text in written]


def test_labels_know_their_characters_without_reading_each():
    rng = Random(0)
    for chunks in [
        [["เกa", "\u0301ํ", "า"], ["เเ"], ["a\u0301"], ["ํา"]],
        *([texts(rng, 3)] * 2 for _ in range(50)),
    ]:
        labels = TrainingTexts(pa.chunked_array([*chunks, texts(rng, 40)]))
        expected = list(map(training_text, labels.labels.to_pylist()))
        assert labels.characters == set("".join(expected))
        assert (list(labels), labels[::3], labels[-1]) == (expected, expected[::3], expected[-1])
