from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

from ml.audio.recorded import RecordedSpeech
from ml.corpora.rows import with_columns
from ml.corpora.settings import DataSettings
from ml.parallel.workers import Workers
from ml.refinement.tallies import Tally
from ml.stages.corpora import read_corpora
from ml.stages.pool import Split
from ml.stages.streams import TEXTS, Rows, table_writer
from ml.stages.workspace import Workspace
from tests.corpora.samples import wav, write

POOL = pa.table({"key": [f"clip{n * 7 % 100}" for n in range(100)], "text": list(map(str, range(100)))})


@pytest.fixture(autouse=True)
def short_stretches(monkeypatch):
    monkeypatch.setattr("ml.stages.streams.STRETCH_ROWS", 8)


def written(path, table, at_a_time=5):
    with table_writer(path, TEXTS) as add:
        for first in range(0, len(table), at_a_time):
            add(table.slice(first, at_a_time))
    return path


@pytest.mark.parametrize("share", [0, 0.1, 0.7, 1])
def test_a_streamed_join_and_take_equal_those_of_pandas(tmp_path, share):
    rng = np.random.default_rng(0)
    chosen = np.flatnonzero(rng.random(len(POOL)) < share)
    some = Rows(written(tmp_path / "some", POOL.take(chosen)))
    cuts = np.split(np.arange(len(POOL)), np.sort(rng.integers(len(POOL), size=9)))
    found = [text for cut in cuts for text in some.texts(POOL["key"].take(cut)).to_pylist()]
    expected = pd.merge(POOL.select(["key"]).to_pandas(), POOL.take(chosen).to_pandas(), how="left")
    assert found == pa.array(expected.text, pa.string()).to_pylist()

    pool = Rows(written(tmp_path / "pool", POOL))
    taken = pa.concat_tables(pool.take(np.intersect1d(cut, chosen)) for cut in cuts)
    assert taken.to_pylist() == POOL.take(chosen).to_pylist()


def test_a_table_in_another_order_and_a_step_back_are_refused(tmp_path):
    with pytest.raises(ValueError, match="pool's order"):
        Rows(written(tmp_path / "a", POOL.take([50, 1, 2]))).texts(POOL["key"][:5])
    rows = Rows(written(tmp_path / "b", POOL))
    rows.next(10)
    with pytest.raises(IndexError):
        rows.take(np.array([3]))


def test_a_tables_bytes_do_not_depend_on_its_shards(tmp_path):
    assert len({written(tmp_path / str(size), POOL, size).read_bytes() for size in (1, 7, 100)}) == 1


def test_a_tally_equals_one_grouping_of_it_all():
    rng, tally = np.random.default_rng(0), Tally("name")
    rows = pd.DataFrame({"name": rng.choice(list("abcdef"), 300), "count": rng.integers(9, size=300)})
    for first in range(0, len(rows), 2):
        tally.add(pa.table(rows[first : first + 2].to_dict("list")))
    assert tally.total().to_pydict() == rows.groupby("name", sort=False).sum().reset_index().to_dict("list")


def test_a_split_with_repeats_and_gaps_gets_each_clips_own_label(tmp_path):
    rng, run = np.random.default_rng(0), SimpleNamespace(workspace=SimpleNamespace(root=tmp_path))
    run.settings = SimpleNamespace(cache_filterbanks=False)
    audio = {"recording": "a.wav", "channel": 0, "start": 0.0, "duration": 1.0}
    clips = with_columns(POOL, **{name: [value] * len(POOL) for name, value in audio.items()})
    with table_writer(tmp_path / "clips.parquet", clips.schema) as add:
        add(clips)
    labels = POOL.to_pandas().assign(text=lambda rows: rows.text.where(rng.random(100) < 0.8))[
        rng.random(100) < 0.7
    ]
    path = written(tmp_path / "labels", pa.table(labels.reset_index(drop=True)).replace_schema_metadata())
    rows = np.repeat(np.arange(len(POOL)), rng.integers(3, size=len(POOL)))
    examples = Split.at(run, tmp_path).take(rows).examples(path)
    expected = POOL.select(["key"]).take(rows).to_pandas().merge(labels, how="left").dropna()
    assert (examples.speech.names(), list(examples.texts)) == (list(expected.key), list(expected.text))


@pytest.fixture
def pooled(tmp_path, monkeypatch):
    """A run that has read its corpora. Every third weak clip has no label."""
    monkeypatch.setattr("ml.stages.corpora._ROW_GROUP", 4)
    for name, count in {"precise": 5, "weak": 9, "dev": 2}.items():
        rows = [
            {"path": wav(tmp_path / f"{name}{n}.wav", 1 + n / 10).name, "text": f"{name} {n}"}
            | ({"text": ""} if name == "weak" and n % 3 == 0 else {})
            for n in range(count)
        ]
        write(tmp_path / f"{name}.jsonl", rows)
    data = DataSettings(precise=["precise.jsonl"], weak=["weak.jsonl"], dev="dev.jsonl")
    run = SimpleNamespace(workspace=Workspace(tmp_path), out=tmp_path / "pool", workers=Workers())
    run.settings = SimpleNamespace(data=data, cache_filterbanks=True)
    run.out.mkdir()
    read_corpora(run)
    return run


@pytest.mark.parametrize("name", ["clips.parquet", "labels.parquet"])
def test_each_splits_files_hold_the_rows_of_its_roles(pooled, name):
    rows, roles = pq.read_table(pooled.out / name), pd.read_parquet(pooled.out / "clips.parquet").role
    for split, own in {
        "train": ["precise", "weak"],
        "precise": ["precise"],
        "dev": ["dev"],
        "test": [],
    }.items():
        assert pq.read_table(pooled.out / split / name).equals(rows.filter(roles.isin(own).to_numpy()))


def test_examples_from_the_cache_are_those_of_their_recordings(pooled):
    train = Split.at(pooled, pooled.out / "train")
    labelled = np.array([0, 1, 2, 3, 4, 6, 7, 9, 10, 12, 13])
    order = np.array([7, 0, 10, 5])
    expected = RecordedSpeech.of(train.clips).take(labelled[order])
    for _ in ("computed", "cached"):
        speech = train.examples(train.given_labels).speech.take(order)
        assert (speech.names(), list(speech.seconds)) == (expected.names(), list(expected.seconds))
        assert all(map(torch.equal, speech.features(), expected.features()))
        assert all(map(np.array_equal, speech.samples(), expected.samples()))
