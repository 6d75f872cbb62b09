import pytest

from ml.corpora.labels import read_labels
from ml.corpora.settings import CorpusSource
from ml.errors import UserError
from tests.corpora import samples
from tests.corpora.samples import CLIPS, contents, read, rejections, wav, write

WRITERS = [
    pytest.param(layout, writer, id=writer.__name__)
    for layout, writers in samples.LAYOUTS.items()
    for writer in writers
]


@pytest.mark.parametrize(("layout", "writer"), WRITERS)
def test_each_layout_is_read_from_its_file_and_from_its_folder(layout, writer, tmp_path):
    folder = tmp_path / "คลัง เสียง [1]"
    for path in (writer(folder), folder):
        corpus = read(path, tmp_path)
        assert (corpus.layout, contents(corpus), rejections(corpus)) == (layout, CLIPS, [])
        labels = read_labels(CorpusSource(path=str(path)), tmp_path)
        assert labels.select(["id", "text"]).to_pylist() == corpus.clips.select(["id", "text"]).to_pylist()


@pytest.mark.parametrize(
    "writer", [samples.msr86k, samples.lhotse_pair, samples.lhotse_cuts, samples.kaldi_segments, samples.nemo]
)
def test_segments_start_where_the_manifest_says(writer, tmp_path):
    assert read(writer(tmp_path), tmp_path).clips["start"].to_pylist() == [0, 2, 4, 6, 8]


@pytest.mark.parametrize(
    ("writer", "inner", "licence"),
    [
        (samples.common_voice_17, "cv-corpus-17.0/th", "CC0-1.0"),
        (samples.gigaspeech2_archived, "data/th", "GigaSpeech 2 terms"),
        (samples.fleurs_archived, "data/th_th", "CC-BY-4.0"),
        (samples.msr86k, "Thai", "CC-BY-NC-ND-4.0"),
    ],
)
def test_a_download_is_found_from_its_top_folder_with_its_licence(writer, inner, licence, tmp_path):
    writer(tmp_path / "download" / inner)
    corpus = read(tmp_path / "download", tmp_path)
    assert contents(corpus) == CLIPS
    assert corpus.licence.startswith(licence)


def test_a_split_comes_from_the_settings_or_the_role_and_is_never_guessed(tmp_path):
    lines = samples.common_voice_17(tmp_path).read_text().splitlines()
    write(tmp_path / "train.tsv", lines[:3])
    write(tmp_path / "dev.tsv", lines[:2])
    assert len(read(tmp_path, tmp_path, split="test").clips) == 5
    assert len(read(tmp_path, tmp_path, role="weak").clips) == 2
    assert len(read(tmp_path, tmp_path, split="validation").clips) == 1
    with pytest.raises(UserError, match=r"several splits.*dev, test, train"):
        read(tmp_path, tmp_path)
    with pytest.raises(UserError, match="no split 'other'"):
        read(tmp_path, tmp_path, split="other")


def test_a_split_column_or_folder_selects_rows(tmp_path):
    for name in ("train/a.wav", "validation/b.wav"):
        wav(tmp_path / name)
    write(tmp_path / "all.csv", ["path,text,split", "train/a.wav,ก,test", "validation/b.wav,ข,train"])
    write(tmp_path / "metadata.csv", ["file_name,text", "train/a.wav,ก", "validation/b.wav,ข"])
    assert contents(read(tmp_path / "all.csv", tmp_path, split="train")) == [("ข", 1)]
    assert contents(read(tmp_path, tmp_path, split="dev")) == [("ข", 1)]


def test_gigaspeech2_never_joins_its_raw_and_refined_lists(tmp_path):
    raw = samples.gigaspeech2_archived(tmp_path, "train_raw", "train/0.tar.gz")
    write(tmp_path / "train_refined.tsv", [*raw.read_text().splitlines()[:2], "8-1-1\tไม่มี"])
    assert contents(read(tmp_path, tmp_path, role="weak")) == CLIPS
    refined = read(tmp_path, tmp_path, split="train_refined")
    assert contents(refined) == CLIPS[:2]
    assert rejections(refined) == [("train_refined.tsv", 3, "missing audio file")]


def test_an_archive_is_unpacked_once_and_a_cut_one_is_named(tmp_path):
    manifest = samples.fleurs_archived(tmp_path)
    assert read(manifest, tmp_path).audio_stats.sort_by("recording") == read(
        manifest, tmp_path
    ).audio_stats.sort_by("recording")
    archive = tmp_path / "audio/test.tar.gz"
    archive.write_bytes(archive.read_bytes()[:50_000])
    with pytest.raises(UserError, match=r"test\.tar\.gz is damaged or incomplete"):
        read(manifest, tmp_path)


def test_parquet_shards_of_one_split_are_joined(tmp_path):
    samples.fleurs_parquet(tmp_path / "data", "validation-00000-of-00002.parquet")
    samples.fleurs_parquet(tmp_path / "data", "validation-00001-of-00002.parquet", first=5)
    samples.fleurs_parquet(tmp_path / "data", "train-00000-of-00001.parquet", first=10)
    assert read(tmp_path, tmp_path, role="dev").clips["id"].to_pylist() == list("0123456789")


def test_msr86k_takes_its_audio_from_a_named_folder(tmp_path):
    manifest = samples.msr86k(tmp_path / "Thai")
    (tmp_path / "Thai/audio").rename(tmp_path / "videos")
    assert len(read(manifest, tmp_path).rejects) == 5
    assert contents(read(manifest, tmp_path, audio="videos")) == CLIPS


def test_kaldi_accounts_for_every_row_and_runs_no_command(tmp_path):
    wav(tmp_path / "r1.wav", 3.0)
    write(tmp_path / "wav.scp", ["r1 r1.wav", f"r2 touch {tmp_path}/ran |"])
    write(tmp_path / "segments", ["a r1 1.0 -1", "b r2 0 1", "c r9 0 1", "d r1 0", "e r1 2 1"])
    write(tmp_path / "text", ["a ก", "b ข", "c ค", "d ง", "e จ", "f ฉ", "a ช"])
    corpus = read(tmp_path, tmp_path)
    assert contents(corpus) == [("ก", 2.0)]
    expected = [
        "shell command",
        "no path in wav.scp",
        "a start and an end",
        "ends before",
        "not in",
        "duplicate",
    ]
    assert all(words in row[2] for words, row in zip(expected, rejections(corpus), strict=True))
    assert not (tmp_path / "ran").exists()


def test_lhotse_rejects_what_is_not_a_plain_file(tmp_path):
    wav(tmp_path / "wav/r1.wav", 10.0)
    recordings = [
        samples.lhotse_recording(f"touch {tmp_path}/ran", "command"),
        samples.lhotse_recording("a.wav", "memory"),
        {**samples.lhotse_recording(), "transforms": [{"name": "Speed", "kwargs": {"factor": 1.1}}]},
        None,
        samples.lhotse_recording(),
    ]
    span = {"start": 1.0, "duration": 2.0, "channel": 0, "supervisions": []}
    cuts = [{"id": str(number), **span, "recording": one} for number, one in enumerate(recordings)]
    corpus = read(write(tmp_path / "cuts.jsonl", cuts), tmp_path)
    assert contents(corpus) == [(None, 2.0)]
    expected = ["shell command", "'memory' source", "transforms", "no recording"]
    assert all(words in row[2] for words, row in zip(expected, rejections(corpus), strict=True))
    assert not (tmp_path / "ran").exists()


def test_lhotse_channels_are_places_in_their_own_file(tmp_path):
    wav(tmp_path / "mono.wav", 10.0)
    wav(tmp_path / "stereo.wav", 10.0, channels=2)
    recording = samples.lhotse_recording("mono.wav")
    recording["sources"] += samples.lhotse_recording("stereo.wav", channels=(1, 2))["sources"]
    write(tmp_path / "recordings.jsonl", [recording])
    spans = [samples.lhotse_supervision(str(one), "ก", 0, 1, one) for one in (0, 1, 2, [1, 2], [0, 1])]
    corpus = read(write(tmp_path / "supervisions.jsonl", spans), tmp_path)
    assert corpus.clips["channel"].to_pylist() == [-1, 0, 1, -1]
    assert [path.endswith("mono.wav") for path in corpus.clips["recording"].to_pylist()] == [1, 0, 0, 0]
    assert len(corpus.rejects) == 1


def test_a_folder_may_have_no_labels_but_labels_are_not_overlooked(tmp_path):
    wav(tmp_path / "a.wav")
    write(tmp_path / "._a.wav", b"resource fork")
    write(tmp_path / "a.info.json", [{"id": "a", "title": "video"}])
    write(tmp_path / "README.txt", ["Recorded in 2024"])
    assert contents(read(tmp_path, tmp_path, role="weak")) == [(None, 1)]
    write(tmp_path / "notes/labels.txt", ["a\tก"])
    with pytest.raises(UserError, match=r"labels\.txt"):
        read(tmp_path, tmp_path)
    assert contents(read(tmp_path, tmp_path, layout="folder")) == [(None, 1)]


def test_a_transcript_without_audio_is_rejected(tmp_path):
    write(samples.text_files(tmp_path) / "lost.txt", ["ก"])
    assert rejections(read(tmp_path, tmp_path)) == [("lost.txt", 1, "missing audio file for this transcript")]


@pytest.mark.parametrize(
    ("name", "lines"),
    [("a.csv", ["path,caption", "a.wav,ก"]), ("a.jsonl", [{"path": "a.wav", "caption": "ก"}])],
)
def test_an_unknown_transcript_column_is_asked_for(name, lines, tmp_path):
    wav(tmp_path / "a.wav")
    manifest = write(tmp_path / name, lines)
    with pytest.raises(UserError, match=r"(?s)caption.*--text-column"):
        read(manifest, tmp_path)
    assert contents(read(manifest, tmp_path, text_column="Caption")) == [("ก", 1)]
    assert contents(read(manifest, tmp_path, text_column="none")) == [(None, 1)]
