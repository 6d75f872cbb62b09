"""Channels, `ethai split`, samples, and recordings that are held out whole."""

import json
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest
import soundfile
from click.testing import CliRunner

from ethai_dagster.cli import main
from ml.corpora.corpus import read_corpus
from ml.corpora.pool import build_pool
from ml.corpora.settings import ClipLimits, CorpusSource, DataSettings
from ml.stages.workspace import Workspace


def ethai(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def hiss(seed, seconds=4):
    return np.random.default_rng(seed).normal(0, 0.1, seconds * 8000)


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read_rows(path):
    return list(map(json.loads, path.read_text(encoding="utf-8").splitlines()))


@pytest.fixture
def checked(tmp_path):
    """Twenty recordings of two clips. Each speaker has two, and recordings 0 and 19 have the same samples."""
    for number in range(20):
        soundfile.write(tmp_path / f"{number}.wav", hiss(number % 19), 8000)
    rows = [
        {"path": f"{n}.wav", "offset": at, "duration": 1.5, "text": f"คำ{n}", "speaker": f"s{n // 2}"}
        for n in range(20)
        for at in (0, 2)
    ]
    return write_rows(tmp_path / "checked.jsonl", rows)


def test_each_side_of_a_call_is_a_speaker_and_inspect_says_how_channels_mix(tmp_path):
    sides = {"call": hiss(1), "copy": 0.5 * hiss(0), "flipped": -hiss(0), "labelled": hiss(2)}
    for name, right in sides.items():
        soundfile.write(tmp_path / f"{name}.wav", np.stack([hiss(0), right], 1), 8000)
    soundfile.write(tmp_path / "mono.wav", hiss(3), 8000)
    (tmp_path / "labelled.txt").write_text("both sides")
    assert json.loads(ethai("inspect", tmp_path, "--json").stdout)["channels"] == {
        "differ": [f"{tmp_path}/call.wav", f"{tmp_path}/labelled.wav"],
        "cancel": [f"{tmp_path}/flipped.wav"],
    }
    assert "cancel out" in (said := ethai("inspect", tmp_path).stdout) and "differ in 2" in said
    source = CorpusSource(path=".", channel="split")
    clips = read_corpus(source, tmp_path, tmp_path / ".cache", ClipLimits(), "weak").clips
    assert [tuple(row.values()) for row in clips.select(["id", "channel", "speaker"]).to_pylist()] == [
        ("call#0", 0, "call#0"),
        ("call#1", 1, "call#1"),
        ("copy", -1, None),
        ("flipped", 0, None),
        ("labelled", -1, None),
        ("mono", -1, None),
    ]


@pytest.mark.parametrize("by", ["speaker", "recording"])
@pytest.mark.parametrize("seed", range(4))
def test_a_split_loses_no_clip_and_shares_no_recording(checked, tmp_path, by, seed):
    options = ["--by", by, "--seed", seed, "--dev", 0.2, "--test", 0.3]
    assert ethai("split", checked, "--out", tmp_path / "out", *options).exit_code == 0
    sets = {name: read_rows(tmp_path / f"out/{name}.jsonl") for name in ("precise", "dev", "test")}
    assert [len(rows) for rows in sets.values()] == pytest.approx([20, 8, 12], abs=2)
    assert len({row["id"] for rows in sets.values() for row in rows}) == 40
    sounds = [{int(row["text"][2:]) % 19 for row in rows} for rows in sets.values()]
    assert sum(map(len, sounds)) == 19
    assert by == "recording" or sum(len({row["speaker"] for row in rows}) for rows in sets.values()) == 10
    assert json.loads(ethai("inspect", tmp_path / "out/dev.jsonl", "--json").stdout)["rejected"] == []


def test_split_refuses_what_it_cannot_do_and_replaces_nothing(checked, tmp_path):
    def refusal(*arguments):
        result = ethai("split", *arguments, "--out", tmp_path / "out")
        assert result.exit_code == 1
        return result.stderr

    assert "1 part," in refusal(write_rows(tmp_path / "one.jsonl", read_rows(checked)[:2]))
    unnamed = write_rows(tmp_path / "unnamed.jsonl", [row | {"speaker": None} for row in read_rows(checked)])
    assert "name no speaker" in refusal(unnamed, "--by", "speaker")
    assert "nothing to train on" in refusal(checked, "--dev", 0.5, "--test", 0.5)
    assert "by recording" in ethai("split", unnamed, "--out", tmp_path / "out").stdout
    assert "exists" in refusal(checked)


def test_init_splits_dev_off_the_checked_data_and_never_off_the_weak(checked, tmp_path):
    cpu = ["init", tmp_path / "new", "--profile", "cpu"]
    assert "never comes from weak labels" in ethai(*cpu, "--weak", checked).stderr
    assert ethai(*cpu, "--precise", checked, "--language", "Thai").exit_code == 1
    assert not (tmp_path / "new").exists()

    (tmp_path / "README.md").write_text("---\nlicense: cc-by-nc-4.0\n---\n")
    assert "split by speaker" in ethai(*cpu, "--precise", checked, "--weak", checked).stdout
    root = shutil.move(tmp_path / "new", tmp_path / "moved")
    build_pool(Workspace(root).settings().data, root, root, root / "cache")
    clips = pq.read_table(root / "clips.parquet").to_pandas()
    trains = clips.role.isin(["precise", "weak"])
    assert set(clips.role) == {"precise", "weak", "dev", "test"}
    assert set(clips.recording[trains]).isdisjoint(clips.recording[~trains])
    assert {one["licence"] for one in json.loads((root / "corpora.json").read_text())["corpora"]} == {
        "cc-by-nc-4.0"
    }


@pytest.mark.parametrize(("hold_out", "kept"), [([], 39), (["recordings"], 38)])
def test_the_rest_of_a_dev_recording_can_be_held_out(checked, tmp_path, hold_out, kept):
    rows = read_rows(checked)
    dev, train = write_rows(tmp_path / "dev.jsonl", [rows.pop(4)]), write_rows(tmp_path / "train.jsonl", rows)
    data = DataSettings(precise=[str(train)], dev=str(dev), hold_out=hold_out)
    build_pool(data, tmp_path, tmp_path, tmp_path / "cache")
    assert pq.read_table(tmp_path / "clips.parquet")["role"].to_pylist().count("precise") == kept


@pytest.mark.parametrize(("segment", "seconds_each"), [(False, 3), (True, 4)])
def test_a_sample_is_of_whole_recordings_and_grows_by_adding(checked, tmp_path, segment, seconds_each):
    def sample(count):
        source = CorpusSource(path=str(checked), segment=segment, hours=(count - 0.5) * seconds_each / 3600)
        return (
            read_corpus(source, tmp_path, tmp_path / "cache", ClipLimits(), "weak")
            .clips["recording"]
            .to_pylist()
        )

    small, large = sample(3), sample(9)
    assert (len(small), len(set(small)), len(large)) == (6, 3, 18) and set(small) < set(large)
