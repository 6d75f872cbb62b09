import os

import numpy as np
import pyarrow as pa
import pytest
import soundfile
import torch

from ml.audio.clip_cache import ClipCache
from ml.audio.recorded import RecordedSpeech, packed_filterbanks
from ml.audio.shelf import Shelf
from ml.parallel.settings import SHARD_SECONDS


def clips(names, seconds=1.0):
    return pa.table(
        {"fingerprint": pa.array(list(names), pa.string()), "duration": np.full(len(names), seconds)}
    )


class Shouting:
    def __init__(self, failing_on=None):
        self.heard, self.failing_on = [], failing_on

    def __call__(self, shard):
        names = shard["fingerprint"].to_pylist()
        if self.failing_on in names:
            raise KeyboardInterrupt
        self.heard += names
        return pa.array([name.upper() for name in names])


def filled(table, compute, cache):
    shelf, places = ClipCache(cache, "test").filled(
        table["fingerprint"], lambda rows: (compute, table["duration"].to_numpy()[rows], table.take)
    )
    return shelf.mapped(places)


def fetch(table, compute, cache):
    values, places = filled(table, compute, cache)
    return "".join(values.take(places).to_pylist())


def test_no_clip_is_computed_twice_and_old_shards_stay(tmp_path):
    compute = Shouting()
    assert fetch(clips("abca"), compute, tmp_path) == "ABCA"
    before = {path: path.stat().st_mtime_ns for path in tmp_path.glob("*.arrow")}
    assert fetch(clips("dcab"), compute, tmp_path) == "DCAB"
    assert compute.heard == list("abcd")
    assert all(path.stat().st_mtime_ns == time for path, time in before.items())


def test_an_interrupted_pass_resumes_by_shard(tmp_path):
    table = clips("abc", SHARD_SECONDS)
    with pytest.raises(KeyboardInterrupt):
        fetch(table, Shouting(failing_on="c"), tmp_path)
    compute = Shouting()
    assert fetch(table, compute, tmp_path) == "ABC"
    assert compute.heard == ["c"]


@pytest.mark.parametrize("wanted", ["abcdefgh", "xdefabcx", "abdefga", "aabcdefg", "hg", "fabcde", "ab"])
def test_a_shelf_finds_clips_in_and_out_of_their_shards_runs(wanted, tmp_path):
    for shard in ("abc", "def", "gh"):
        fetch(clips(shard), Shouting(), tmp_path)
    shelf, places = Shelf.search(
        tmp_path, pa.chunked_array([list(wanted[:2]), list(wanted[2:])], pa.string())
    )
    assert list(places < 0) == [name == "x" for name in wanted]
    assert "".join(shelf.take(places[places >= 0]).to_pylist()) == wanted.replace("x", "").upper()


def test_no_clips_give_no_values(tmp_path):
    assert fetch(clips(""), Shouting(), tmp_path) == ""


@pytest.mark.parametrize(
    ("starts", "frames"),
    [([0, 1, 0.5], [100, 100, 100]), ([1.5, 0, 1.8], [50, 100, 20]), ([0, 3, 1], [100, 0, 100])],
)
def test_cached_filterbanks_equal_those_computed_on_the_fly(tmp_path, starts, frames):
    soundfile.write(tmp_path / "a.wav", np.random.default_rng(0).uniform(-0.5, 0.5, 32_000), 16_000)
    table = clips("xyz").append_column("start", [starts]).append_column("channel", [[0] * 3])
    table = table.append_column("recording", [[str(tmp_path / "a.wav")] * 3])
    rows = np.arange(3)[::-1]
    cached = RecordedSpeech(table, rows, filled(table, packed_filterbanks, tmp_path / "cache")).features()
    computed = RecordedSpeech.of(table).take(rows).features()
    assert all(map(torch.equal, cached, computed))
    assert list(map(len, cached)) == frames[::-1]
    assert not len(packed_filterbanks(table[:0]))


@pytest.mark.parametrize("seed", range(5))
def test_a_resumed_pass_has_the_shards_of_a_whole_one(tmp_path, seed):
    rng, names = np.random.default_rng(seed), list("abcdefghijklmnopqrst")
    table = clips(names).set_column(1, "duration", [rng.uniform(0, 0.6 * SHARD_SECONDS, len(names))])

    def with_its_mates(shard):
        return pa.array(["".join(shard["fingerprint"].to_pylist())] * len(shard))

    def interrupted(shard):
        Shouting(failing_on="k")(shard)
        return with_its_mates(shard)

    with pytest.raises(KeyboardInterrupt):
        fetch(table, interrupted, tmp_path / "resumed")
    assert fetch(table, with_its_mates, tmp_path / "resumed") == fetch(
        table, with_its_mates, tmp_path / "whole"
    )


@pytest.mark.parametrize(
    "damage", [lambda old: b"", lambda old: old[:-9], lambda old: old.replace(b"Q", b"X")]
)
def test_a_damaged_shard_alone_is_computed_again(tmp_path, capsys, damage):
    table, compute = clips("pqr", SHARD_SECONDS), Shouting()
    fetch(table, Shouting(), tmp_path)
    (shard,) = (path for path in tmp_path.iterdir() if b"Q" in path.read_bytes())
    shard.write_bytes(damage(shard.read_bytes()))
    for path in tmp_path.iterdir():  # as a plain copy of the workspace does
        os.utime(path, (0, 0))
    assert (fetch(table, compute, tmp_path), compute.heard) == ("PQR", ["q"])
    assert capsys.readouterr().err.count("is damaged") == 1
