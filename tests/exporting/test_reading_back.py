import json
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest
import soundfile

from ml.audio.clips import read_clips
from ml.errors import UserError
from ml.exporting import LAYOUTS, parquet
from tests.exporting.pool import CORPORA, export, keys_of, lines, noise, read_back, samples


@pytest.mark.parametrize("layout", LAYOUTS)
def test_our_readers_give_the_same_clips_texts_samples_and_speakers(layout, clips, tmp_path):
    if layout == "nemo":  # it writes no audio, and our readers take a backslash for a slash
        clips = [clip for clip in clips if "\\" not in clip.recording]
    out = export(clips, layout, tmp_path / 'ส่ง ออก "1"')
    corpus, given, sounds = read_back(out), {clip.key: clip for clip in clips}, samples(clips)
    keys = keys_of(corpus.clips["id"].to_pylist(), layout, out)
    assert (corpus.layout, sorted(keys)) == (layout, sorted(given))
    for key, row, sound in zip(keys, corpus.clips.to_pylist(), read_clips(corpus.clips), strict=True):
        assert row["text"] == given[key].text
        np.testing.assert_array_equal(sound, sounds[key], key)
        if layout == "kaldi":
            assert unquote(row["speaker"]) == (given[key].speaker or key)
        elif layout != "gigaspeech2":
            assert row["speaker"] == given[key].speaker


@pytest.mark.parametrize("layout", LAYOUTS)
def test_line_breaks_and_tabs_in_a_label_stay_or_become_spaces(layout, clips, tmp_path):
    text = " ก\tข\r\nค\u2028ง\n"
    out = export([clips[0]._replace(text=text), clips[1]], layout, tmp_path / "out")
    expected = {"kaldi": "ก\tข ค ง", "gigaspeech2": "ก ข ค ง"}.get(layout, text)
    assert set(read_back(out).clips["text"].to_pylist()) == {expected, clips[1].text}


def test_nemo_lines_state_only_what_is_known(clips, tmp_path):
    right, lossy = map(json.loads, lines(export([clips[3], clips[5]], "nemo", tmp_path / "out.jsonl")))
    assert right == {
        "audio_filepath": clips[3].recording,
        "offset": 0.5,
        "duration": 1.0,
        "text": clips[3].text,
        "id": "web/right",
        "speaker": "a",
        "channel_selector": 1,
    }
    assert right.keys() - lossy.keys() == {"speaker", "channel_selector"}


def test_kaldi_files_are_sorted_as_kaldi_requires_and_name_only_wav_files(clips, tmp_path):
    out = export(clips, "kaldi", tmp_path / "out")
    for name in ("text", "segments", "utt2spk", "spk2utt", "wav.scp", "reco2dur"):
        entries = (out / name).read_bytes().splitlines()
        assert entries == sorted(entries)
        assert len({entry.split()[0] for entry in entries}) == len(entries)
    pairs = [line.split() for line in lines(out / "utt2spk")]
    assert pairs == [
        [one, speaker] for speaker, *spoken in map(str.split, lines(out / "spk2utt")) for one in spoken
    ]
    paths = [line.split(" ", 1)[1] for line in lines(out / "wav.scp")]
    assert all(path.endswith(".wav") and Path(path).is_file() for path in paths)
    assert [path for path in paths if out not in Path(path).parents] == [
        clips[0].recording,
        clips[-1].recording,
    ]


def test_kaldi_refuses_a_folder_that_wav_scp_cannot_name(clips, tmp_path):
    with pytest.raises(UserError, match="line break"):
        export(clips, "kaldi", tmp_path / "two\nlines")
    assert not list(tmp_path.iterdir())


def test_lhotse_copies_only_the_file_whose_path_it_cannot_hold(clips, tmp_path):
    assert len(list(export(clips, "lhotse", tmp_path / "out").rglob("*.wav"))) == 1


def test_gigaspeech2_keeps_a_released_id_once_and_has_16_bits_where_they_lose_nothing(clips, tmp_path):
    data = export(clips, "gigaspeech2", tmp_path / "out") / "data/th"
    ids = [line.split("\t")[0] for line in lines(data / "train_refined.tsv")]
    assert (ids[2], ids[-1]) == ("7-7012-3", "x0-0-10")
    assert soundfile.info(data / "train/x0/0/x0-0-0.wav").subtype == "PCM_16"


@pytest.mark.parametrize("layout", ["kaldi", "gigaspeech2", "parquet"])
def test_pcm16_rounds_and_clips_loud_samples(layout, clips, tmp_path):
    path = noise(tmp_path / "loud.wav", 1)
    loud = np.linspace(-1.5, 1.5, 16_000, dtype=np.float32)
    soundfile.write(path, loud, 16_000, "FLOAT")
    read = read_back(export([clips[0]._replace(recording=path)], layout, tmp_path / "out", pcm16=True)).clips
    assert soundfile.info(read["recording"][0].as_py()).subtype == "PCM_16"
    np.testing.assert_allclose(next(read_clips(read)), loud.clip(-1, 1), atol=2**-15, rtol=0)


def test_parquet_shards_hold_every_clip_in_order(clips, tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "SHARD_SECONDS", 5)
    out = export(clips, "parquet", tmp_path / "out")
    assert sorted(path.name for path in out.glob("data/*")) == [
        f"train-0000{n}-of-00003.parquet" for n in range(3)
    ]
    assert read_back(out).clips["id"].to_pylist() == [clip.key for clip in clips]


def test_the_card_gives_the_round_the_size_and_the_sources_that_are_in_the_export(clips, tmp_path):
    hours = [clips[0]._replace(duration=1800.0), *(clip._replace(duration=3600.0) for clip in clips[2:4])]
    card = (export(hours, "lhotse", tmp_path / "out") / "README.md").read_text("utf-8")
    assert "model-labelled" in card and "round 2 " in card and "3 clips, 2.50 hours" in card
    assert "| โทร ศัพท์ | table | precise | 1 | 0.50 | CC0-1.0 |" in card
    assert "| web | fleurs | weak | 2 | 2.00 | CC-BY-4.0 |" in card
    assert "license: cc-by-4.0" in card and "NC" not in card


def test_the_card_of_round_0_claims_no_refinement_and_keeps_a_licence_as_text(clips, tmp_path):
    corpora = [CORPORA[0], {**CORPORA[1], "licence": "Ours: a|b\n<i>"}]
    out = export(clips, "parquet", tmp_path / "out", iteration=0, corpora=corpora)
    card = (out / "README.md").read_text("utf-8")
    assert "model-labelled" not in card and "as they came" in card
    assert "license: other\nlicense_name: ours-a-b-i\n" in card and r"| Ours: a\|b \<i\> |" in card
