import json

import jiwer
import numpy as np
import pytest
import soundfile
from pydantic import ValidationError

from ml.corpora.demo.corpus import write_demo_corpus
from ml.corpora.demo.settings import DemoSettings

TINY = DemoSettings(precise_clips=3, weak_clips=5, dev_clips=2, test_clips=2, voices=4, text_sentences=10)


def read_clips(folder, split):
    return [json.loads(line) for line in (folder / f"{split}.jsonl").read_text("utf-8").splitlines()]


def column(folder, split, field):
    return [clip[field] for clip in read_clips(folder, split)]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    write_demo_corpus(DemoSettings(), 0, folder)
    return folder


def test_each_clip_has_its_own_audio_of_the_stated_length(corpus):
    splits = [read_clips(corpus, split) for split in ("precise", "weak", "dev", "test")]
    assert [len(split) for split in splits] == [300, 900, 100, 150]
    clips = [clip for split in splits for clip in split]
    assert sorted(corpus / clip["audio_filepath"] for clip in clips) == sorted(corpus.glob("audio/*"))
    assert 1.6 < np.mean([clip["duration"] for clip in clips]) < 2.0
    for clip in clips[::25]:
        info = soundfile.info(corpus / clip["audio_filepath"])
        assert (info.samplerate, info.channels, info.subtype) == (16_000, 1, "PCM_16")
        assert info.duration == pytest.approx(clip["duration"])


def test_dev_and_test_voices_are_unseen(corpus):
    precise, weak, dev, test = (
        set(column(corpus, split, "speaker")) for split in ("precise", "weak", "dev", "test")
    )
    assert len(weak | dev | test) == len(weak) + len(dev) + len(test) == 40
    assert precise < weak
    assert len(precise) == len(weak) // 2


def test_dev_and_test_sentences_are_unseen(corpus):
    text = (corpus / "text.txt").read_text("utf-8").splitlines()
    assert len(text) == 6000
    seen = set(text).union(*(column(corpus, split, "text") for split in ("precise", "weak", "truth")))
    held_out = column(corpus, "dev", "text") + column(corpus, "test", "text")
    assert len(set(held_out)) == len(held_out)
    assert seen.isdisjoint(held_out)


def test_weak_labels_are_as_bad_as_stated(corpus):
    assert column(corpus, "weak", "audio_filepath") == column(corpus, "truth", "audio_filepath")
    truth, weak = column(corpus, "truth", "text"), column(corpus, "weak", "text")
    assert all(weak)
    assert 0.25 < jiwer.cer(truth, weak) < 0.32
    assert 0.35 <= np.mean(np.array(truth) == np.array(weak)) <= 0.40


def test_the_seed_decides_every_byte(tmp_path_factory):
    def generate(seed):
        folder = tmp_path_factory.mktemp("tiny")
        write_demo_corpus(TINY, seed, folder)
        return {path.name: path.read_bytes() for path in folder.rglob("*.*")}

    first, other = generate(1), generate(2)
    assert len(first) == 12 + 6
    assert generate(1) == first
    assert all(other[name] != content for name, content in first.items())


@pytest.mark.parametrize("bad", [{"voices": 3}, {"weak_clips": 0}, {"damage_rate": 1.1}, {"snr_db": -1}])
def test_settings_out_of_bounds_are_refused(bad):
    with pytest.raises(ValidationError):
        DemoSettings(**bad)
