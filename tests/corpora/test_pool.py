import json
import shutil

import pyarrow.parquet as pq
import pytest
import soundfile
from xxhash import xxh3_128_hexdigest

from ml.corpora.licences import GIGASPEECH2, strictest
from ml.corpora.pool import build_pool, load_clips, sources_changed
from ml.corpora.settings import DataSettings
from ml.corpora.store import pool_hashes
from ml.errors import UserError
from tests.corpora import samples
from tests.corpora.samples import CLIPS, contents, read, rejections, wav, wav_bytes, write


def manifest(root, name, count=3, extra=()):
    rows = [
        {
            "audio_filepath": wav(root / f"{name}{number}.wav").name,
            "text": f"{name} {number}",
            "speaker": name,
        }
        for number in range(count)
    ]
    return write(root / f"{name}.jsonl", [*rows, *extra]).name


def build(root, **settings):
    data = DataSettings(**{"dev": "dev.jsonl", **settings})
    (root / "pool").mkdir(exist_ok=True)
    build_pool(data, root, root / "pool", root / "cache")
    return data


def stored(root, name):
    if name == "summary":
        return json.loads((root / "pool/corpora.json").read_text())
    return pq.read_table(root / f"pool/{name}.parquet").to_pydict()


@pytest.fixture
def root(tmp_path):
    manifest(tmp_path / "workspace", "dev")
    return tmp_path / "workspace"


def test_each_bad_row_is_rejected_with_its_line_and_reason(tmp_path):
    wav(tmp_path / "good.wav", 2.0)
    wav(tmp_path / "long.wav", 31.0)
    write(tmp_path / "empty.wav", b"")
    write(tmp_path / "cut.wav", wav_bytes(2.0, 0)[:20_000])
    write(tmp_path / "page.wav", "<html>Not found</html>")
    good = {"audio_filepath": "good.wav", "text": "ดี"}
    faults = [
        ("missing", {**good, "audio_filepath": "absent.wav"}),
        ("empty", {**good, "audio_filepath": "empty.wav"}),
        ("truncated", {**good, "audio_filepath": "cut.wav"}),
        ("undecodable", {**good, "audio_filepath": "page.wav"}),
        ("too long", {**good, "audio_filepath": "long.wav"}),
        ("outside", {**good, "offset": 1.5, "duration": 1.0}),
        ("outside", {**good, "offset": -1.0, "duration": 1.0}),
        ("duplicate id", good),
        ("too short for its text", {**good, "offset": 1.0, "duration": 0.2, "text": "ก" * 40}),
        ("no such channel", {**good, "channel": 1}),
        ("not a number", {**good, "duration": "soon"}),
        ("no transcript", {**good, "offset": 0.5, "text": " "}),
        ("no audio path", {"text": "ดี"}),
        ("not valid JSON", '{"audio_filepath": "good'),
    ]
    corpus = read(write(tmp_path / "a.jsonl", [good, *(row for _, row in faults)]), tmp_path, role="precise")
    assert contents(corpus) == [("ดี", 2.0)]
    assert [line for _, line, _ in rejections(corpus)] == list(range(2, 2 + len(faults)))
    for (words, _), (_, _, reason) in zip(faults, rejections(corpus), strict=True):
        assert words in reason


def test_a_row_names_its_channel_or_takes_the_corpus_choice(tmp_path):
    wav(tmp_path / "a.wav", channels=2)
    rows = write(tmp_path / "a.csv", ["id,path,channel", "x,a.wav,", "y,a.wav,0"])
    assert read(rows, tmp_path).clips["channel"].to_pylist() == [-1, 0]
    assert read(rows, tmp_path, channel=1).clips["channel"].to_pylist() == [1, 0]


@pytest.mark.parametrize(("count", "lost_seconds"), [(10, 0.1), (30, 20.0)], ids=["rows", "hours"])
def test_too_many_rejects_stop_the_run(count, lost_seconds, root):
    lost = {"audio_filepath": "absent.wav", "duration": lost_seconds, "text": "ก"}
    weak = [manifest(root, "weak", count, [lost])]
    with pytest.raises(UserError, match=rf"missing audio file \(first at .*weak.jsonl:{count + 1}"):
        build(root, weak=weak)
    build(root, weak=weak, max_rejected_share=0.5)
    assert stored(root, "rejects")["line"] == [count + 1]


def test_a_dev_clip_in_training_is_found_under_another_name_and_format(root):
    soundfile.write(root / "copy.flac", *soundfile.read(root / "dev1.wav", dtype="int16"))
    weak = [manifest(root, "weak", extra=[{"audio_filepath": "copy.flac", "text": "อื่น"}])]
    with pytest.raises(UserError, match=r"dev/dev1\.wav is the same audio as weak/copy\.flac"):
        build(root, weak=weak)
    build(root, weak=weak, hold_out=["clips"])
    assert "weak/copy.flac" not in stored(root, "clips")["key"]


def test_segments_of_one_recording_leak_only_where_they_overlap(root):
    segment = {"audio_filepath": wav(root / "long.wav", 6.0).name, "duration": 2.0, "text": "ก"}
    write(root / "dev.jsonl", [{**segment, "offset": 2.0}])
    build(root, weak=[write(root / "apart.jsonl", [segment, {**segment, "offset": 3.9}]).name])
    with pytest.raises(UserError, match="also in training"):
        build(root, weak=[write(root / "over.jsonl", [{**segment, "offset": 3.0}]).name])


def test_shared_speakers_and_sentences_are_counted_or_held_out(root):
    extra = [
        {"audio_filepath": wav(root / "x.wav").name, "text": "DEV 1!"},
        {"audio_filepath": wav(root / "y.wav").name, "text": "ก", "speaker": "dev"},
    ]
    precise = [manifest(root, "precise", extra=extra)]
    build(root, precise=precise)
    assert stored(root, "summary")["leaks"] == {"clips": 0, "shared_speakers": 1, "shared_sentences": 1}
    build(root, precise=precise, hold_out=["speakers", "sentences"])
    assert stored(root, "rejects")["id"] == ["x.wav", "y.wav"]


def test_a_pool_is_the_same_whatever_its_batches_and_whichever_probes_are_cached(root, monkeypatch):
    rows = [
        {
            "audio_filepath": f"r{n % 7}.wav",
            "offset": n / 100,
            "duration": 1,
            "text": f"ก {n}",
            "speaker": "a",
        }
        for n in range(40)
    ]
    for number in range(7):
        wav(root / f"r{number}.wav", 2.0 + number)
    rows[3]["offset"], rows[20]["speaker"], rows[33]["text"] = 99, "dev", "dev 0"
    settings = {"weak": [write(root / "weak.jsonl", rows).name], "hold_out": ["speakers", "sentences"]}
    build(root, **settings)
    expected = [f"ก {n}" for n in sorted(range(40), key=lambda n: (0, 1, 2, 7, 4, 5, 6)[n % 7])]
    assert stored(root, "labels")["text"][:-3] == [
        one for one in expected if one[2:] not in ("3", "20", "33")
    ]
    whole = pool_hashes(root / "pool")

    shutil.rmtree(root / "cache")
    build(root, weak=[write(root / "some.jsonl", [rows[5], rows[1]]).name])
    for module in ("corpus", "pool"):
        monkeypatch.setattr(f"ml.corpora.{module}.BATCH_ROWS", 3)
    build(root, **settings)
    assert pool_hashes(root / "pool") == whole


def test_a_fingerprint_is_the_one_that_existing_caches_are_keyed_by(root):
    file = wav(root / "a.wav", 3.0, channels=2)
    spans = [(0, 0.0, 1.0), (1, 0.123456, 1.0), (0, 0.5, 2.000004)]
    rows = [
        {"path": "a.wav", "channel": c, "offset": start, "duration": length} for c, start, length in spans
    ]
    build(root, weak=[write(root / "weak.jsonl", rows).name])
    names = ["0 0.00000 1.00000", "1 0.12346 1.00000", "0 0.50000 2.00000"]
    expected = [
        xxh3_128_hexdigest(f"{xxh3_128_hexdigest(file.read_bytes())} {one}".encode()) for one in names
    ]
    assert stored(root, "clips")["fingerprint"][:3] == expected


def test_a_recordings_segments_are_brought_together(root):
    names = [wav(root / name, 3.0).name for name in ("b.wav", "a.wav")]
    rows = [{"audio_filepath": name, "offset": start, "duration": 1} for start in (1, 2) for name in names]
    build(root, weak=[write(root / "weak.jsonl", rows).name])
    assert stored(root, "clips")["recording"][:4] == ["b.wav", "b.wav", "a.wav", "a.wav"]


@pytest.mark.parametrize(
    ("name", "rows"),
    [("new.tsv", ["7-70-3\tใหม่", "9-9-9\tอื่น"]), ("new.jsonl", [{"id": "7-70-3", "text": "ใหม่"}])],
)
def test_labels_are_laid_over_a_corpus_by_id(name, rows, tmp_path):
    corpus, labels = samples.gigaspeech2(tmp_path / "corpus"), write(tmp_path / name, rows).name
    assert contents(read(corpus, tmp_path, labels=labels)) == [*CLIPS[:3], ("ใหม่", 0.75), CLIPS[4]]
    assert contents(read(corpus, tmp_path, labels=labels, only_relabelled=True)) == [("ใหม่", 0.75)]


def test_labels_for_another_corpus_are_refused(tmp_path):
    labels = write(tmp_path / "new.tsv", ["other\tใหม่"]).name
    with pytest.raises(UserError, match="matches no clip"):
        read(samples.gigaspeech2(tmp_path / "corpus"), tmp_path, labels=labels)


def test_a_truth_covers_the_weak_clips_that_it_names(root):
    build(root, weak=[manifest(root, "weak")], truth=write(root / "truth.tsv", ["weak1\tจริง"]).name)
    assert stored(root, "truth") == {"key": ["weak/weak1.wav"], "text": ["จริง"]}


def test_a_moved_workspace_gives_the_same_bytes(root, tmp_path):
    samples.gigaspeech2_archived(root / "giga", "train_raw", "train/0.tar.gz")
    build(root, weak=["giga"])
    moved = shutil.copytree(root, tmp_path / "moved", ignore=shutil.ignore_patterns("cache", "pool"))
    build(moved, weak=["giga"])
    assert pool_hashes(root / "pool") == pool_hashes(moved / "pool")
    assert all(
        path.startswith(str(moved)) for path in load_clips(moved / "pool", moved)["recording"].to_pylist()
    )
    assert stored(root, "summary")["strictest_licence"] == GIGASPEECH2


@pytest.mark.parametrize(
    "change",
    [
        lambda root: wav(root / "dev0.wav", 2.0),
        lambda root: wav(root / "weak/new.wav"),
        lambda root: write(root / "weak/ผู้พูด 1/0.txt", ["แก้"]),
        lambda root: write(root / "new.tsv", ["0\tแก้อีก"]),
        lambda root: manifest(root, "dev", 2),
    ],
    ids=["audio", "added", "transcript", "overlay", "manifest"],
)
def test_a_changed_source_is_noticed(change, root):
    samples.text_files(root / "weak")
    data = build(root, weak=[{"path": "weak", "labels": write(root / "new.tsv", ["1\tแก้"]).name}])
    assert not sources_changed(data, root, root / "pool", root / "cache")
    change(root)
    assert sources_changed(data, root, root / "pool", root / "cache")


def test_licences_are_ordered_by_what_they_forbid():
    order = ["CC0-1.0", "CC-BY-4.0", "cc-by-sa-4.0", "unknown", GIGASPEECH2, "CC-BY-NC-ND-4.0"]
    assert [strictest(order[: count + 1]) for count in range(len(order))] == order


def test_a_licence_comes_from_the_settings_or_the_card(tmp_path):
    samples.audiofolder(tmp_path)
    write(tmp_path / "README.md", ["---", "license: [mit, cc-by-nc-4.0]", "---"])
    assert read(tmp_path, tmp_path).licence == "cc-by-nc-4.0"
    assert read(tmp_path, tmp_path, licence="ours").licence == "ours"
