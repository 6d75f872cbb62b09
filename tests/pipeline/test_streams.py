import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from ml.refinement.tallies import Tally
from ml.stages.streams import TEXTS, Rows, table_writer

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
