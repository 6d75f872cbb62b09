"""The fast paths for JSON lines give exactly the rows of the plain readers."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ml.corpora import json_blocks
from ml.corpora.layouts import lhotse, nemo
from ml.corpora.read import open_corpus
from ml.corpora.rows import to_table
from ml.corpora.settings import CorpusSource
from tests.corpora.samples import lhotse_recording, lhotse_supervision, wav, write

REGULAR = {
    "audio_filepath": ["a.wav", "เสียง/b c.wav", "/far/c.wav"],
    "text": ["ก", " null ", "2024-01-01", "", None],
    "offset": [0, 1.2345, None],
    "duration": [1, 2.5, None],
    "speaker": ["s", None],
    "id": ["x", None],
}
ODD_VALUES = [
    "",
    " a.wav",
    "./a.wav",
    "a\\b.wav",
    "../a.wav",
    "x\x1f",
    "1,5",
    "\udc00",
    7,
    True,
    float("nan"),
    [],
    None,
]
ODD_KEYS = [*REGULAR, "path", "start", "end", "channel", "normalized_text", "lang"]

regular = st.fixed_dictionaries({key: st.sampled_from(values) for key, values in REGULAR.items()})


def both_ways(folder, rows, name="a.jsonl"):
    source = CorpusSource(path=str(write(folder / name, [json.dumps(row) for row in rows])))
    return open_corpus(source, folder).table().to_pylist(), to_table(
        open_corpus(source, folder).rows()
    ).to_pylist()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return wav(tmp_path_factory.mktemp("corpus") / "audio/a.wav").parents[1]


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(regular, min_size=1, max_size=3), st.sampled_from(ODD_KEYS), st.sampled_from(ODD_VALUES))
def test_an_odd_value_changes_nothing(folder, rows, key, value):
    fast, plain = both_ways(folder, [*rows, {**rows[0], key: value}])
    assert fast == plain


def test_regular_blocks_take_the_fast_path_and_others_do_not(folder, monkeypatch):
    slow_blocks = []
    monkeypatch.setattr(json_blocks, "BATCH_ROWS", 20)
    monkeypatch.setattr(nemo, "to_table", lambda rows: slow_blocks.append(1) or to_table(rows))
    rows = [{"audio_filepath": "a.wav", "offset": number / 3, "text": "ก"} for number in range(70)]
    rows[45]["channel"] = 1
    fast, plain = both_ways(folder, rows)
    assert (fast, len(slow_blocks)) == (plain, 1)


def lhotse_pair(folder, part="supervision", key="language", value="th"):
    recordings = [{**lhotse_recording(name), "id": name} for name in ("audio/a.wav", "b.wav")]
    spans = [
        {**lhotse_supervision(one["id"], "ก", 0.5, 1), "recording_id": one["id"]} for one in recordings[::-1]
    ]
    {"recording": recordings[1], "source": recordings[1]["sources"][0], "supervision": spans[1]}[part][
        key
    ] = value
    write(folder / "recordings.jsonl", [json.dumps(recording) for recording in recordings])
    return both_ways(folder, spans, "supervisions.jsonl")


@pytest.mark.parametrize(
    ("part", "keys"),
    [
        ("recording", "id sources transforms"),
        ("source", "type channels source"),
        ("supervision", "id recording_id start duration channel text speaker"),
    ],
)
def test_an_odd_value_changes_nothing_in_lhotse(folder, part, keys):
    for key in keys.split():
        for value in [*ODD_VALUES, "audio/a.wav", "command", 0, [1], [0, 1], [{"name": "Speed"}]]:
            fast, plain = lhotse_pair(folder, part, key, value)
            assert fast == plain, (key, value)


def test_a_regular_lhotse_pair_takes_the_fast_path(folder, monkeypatch):
    monkeypatch.delattr(lhotse, "to_table")
    fast, plain = lhotse_pair(folder)
    assert fast == plain
