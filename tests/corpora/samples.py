"""One small corpus, written in each layout."""

import gzip
import io
import json
import tarfile
import zlib
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import soundfile

from ml.corpora.corpus import read_corpus
from ml.corpora.settings import ClipLimits, CorpusSource

RATE = 16_000
CLIPS = [("สวัสดี ครับ", 1.0), ('เขาว่า "ไป", นะ', 1.5), ("null", 0.5), ("007", 0.75), ("NA", 1.25)]


def noise(seconds, seed, channels=1):
    rng = np.random.default_rng(zlib.crc32(str(seed).encode()))
    return rng.integers(-3000, 3000, (round(seconds * RATE), channels), dtype=np.int16)


def wav_bytes(seconds, seed, channels=1):
    buffer = io.BytesIO()
    soundfile.write(buffer, noise(seconds, seed, channels), RATE, format="WAV")
    return buffer.getvalue()


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, list):
        lines = (item if isinstance(item, str) else json.dumps(item, ensure_ascii=False) for item in content)
        content = "".join(f"{line}\n" for line in lines)
    data = content.encode() if isinstance(content, str) else content
    path.write_bytes(gzip.compress(data) if path.name.endswith(".jsonl.gz") else data)
    return path


def wav(path, seconds=1.0, channels=1):
    return write(path, wav_bytes(seconds, path.name, channels))


def archive(path, files):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w:gz") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return path


def read(path, root, role=None, **settings):
    return read_corpus(CorpusSource(path=str(path), **settings), root, root / ".cache", ClipLimits(), role)


def contents(corpus):
    return list(zip(corpus.clips["text"].to_pylist(), corpus.clips["duration"].to_pylist(), strict=True))


def rejections(corpus):
    return [(Path(row["file"]).name, row["line"], row["reason"]) for row in corpus.rejects.to_pylist()]


def quoted(text):
    return '"' + text.replace('"', '""') + '"'


def _audio(folder, name="{}.wav"):
    """Writes each clip, and returns its name, text and length."""
    named = [(name.format(number), *clip) for number, clip in enumerate(CLIPS)]
    for file, _, seconds in named:
        wav(folder / file, seconds)
    return named


def _long_recording(path):
    """Writes one recording, and returns each segment's id, text, start and length."""
    wav(path, 10.0)
    return [(f"u{number}", text, 2.0 * number, seconds) for number, (text, seconds) in enumerate(CLIPS)]


def common_voice_6(folder):
    rows = [f"s1\t{name}\t{quoted(text)}\t2\t0\t\t\t\tth\t" for name, text, _ in _audio(folder / "clips")]
    header = "client_id path sentence up_votes down_votes age gender accent locale segment"
    return write(folder / "test.tsv", [header.replace(" ", "\t"), *rows])


def common_voice_17(folder):
    rows = [f"s1\t{name}\t9f3c\t{text}\t\t2\t0\tth\t" for name, text, _ in _audio(folder / "clips")]
    header = "client_id path sentence_id sentence sentence_domain up_votes down_votes locale segment"
    return write(folder / "test.tsv", [header.replace(" ", "\t"), *rows])


def gigaspeech2(folder):
    clips = _audio(folder / "test/7/70", "7-70-{}.wav")
    return write(folder / "test.tsv", [f"{name[:-4]}\t{text}" for name, text, _ in clips])


def gigaspeech2_archived(folder, split="test", archive_name="test.tar.gz"):
    files = {f"any/7-70-1-{n}.wav": wav_bytes(seconds, (split, n)) for n, (_, seconds) in enumerate(CLIPS)}
    archive(folder / archive_name, files)
    return write(folder / f"{split}.tsv", [f"7-70-1-{n}\t{text}" for n, (text, _) in enumerate(CLIPS)])


def _fleurs_list(folder):
    rows = [
        f"41\t{number}.wav\t{text}!\t{text}\t{' '.join(text)} |\t{round(seconds * RATE)}\tMALE"
        for number, (text, seconds) in enumerate(CLIPS)
    ]
    return write(folder / "test.tsv", rows)


def fleurs(folder):
    _audio(folder / "audio/test")
    return _fleurs_list(folder)


def fleurs_archived(folder):
    files = {f"test/{number}.wav": wav_bytes(seconds, number) for number, (_, seconds) in enumerate(CLIPS)}
    archive(folder / "audio/test.tar.gz", files)
    return _fleurs_list(folder)


def fleurs_parquet(folder, name="test-00000-of-00001.parquet", first=0):
    rows = [
        {
            "id": 41,
            "num_samples": round(seconds * RATE),
            "path": f"/elsewhere/{number}.wav",
            "audio": {"bytes": wav_bytes(seconds, number), "path": f"{number}.wav" if number else None},
            "transcription": text,
            "raw_transcription": f"{text}!",
            "lang_id": 90,
        }
        for number, (text, seconds) in enumerate(CLIPS, first)
    ]
    folder.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.Table.from_pylist(rows), folder / name)
    return folder / name


def msr86k(folder):
    segments = [
        {"sid": clip, "begin_time": str(start), "end_time": start + seconds, "text_tn": text}
        for clip, text, start, seconds in _long_recording(folder / "audio/v01.wav")
    ]
    document = {"audios": [{"aid": "v01", "segments": segments}]}
    return write(folder / "dev.json", json.dumps(document, ensure_ascii=False, indent=1))


def lhotse_recording(source="wav/r1.wav", kind="file", channels=(0,)):
    sources = [{"type": kind, "channels": list(channels), "source": source}]
    return {"id": "r1", "sources": sources, "sampling_rate": RATE, "num_samples": 160000, "duration": 10.0}


def lhotse_supervision(clip, text, start, seconds, channel=0):
    span = {"start": start, "duration": seconds, "channel": channel}
    return {"id": clip, "recording_id": "r1", **span, "text": text}


def lhotse_pair(folder, ending=".jsonl.gz"):
    write(folder / f"th_recordings_test{ending}", [lhotse_recording()])
    supervisions = [lhotse_supervision(*segment) for segment in _long_recording(folder / "wav/r1.wav")]
    return write(folder / f"th_supervisions_test{ending}", supervisions)


def lhotse_cuts(folder, ending=".jsonl.gz"):
    cuts = [
        {
            "id": f"cut-{clip}",
            "start": start / 2,
            "duration": start / 2 + seconds,
            "channel": 0,
            "supervisions": [lhotse_supervision(clip, text, start / 2, seconds)],
            "recording": lhotse_recording(),
            "type": "MonoCut",
        }
        for clip, text, start, seconds in _long_recording(folder / "wav/r1.wav")
    ]
    return write(folder / f"th_cuts_test{ending}", cuts)


def kaldi(folder):
    clips = _audio(folder / "เสียง พูด")
    write(folder / "wav.scp", [f"u{name[0]} เสียง พูด/{name}" for name, _, _ in clips])
    return write(folder / "text", [f"u{name[0]} {text}" for name, text, _ in clips])


def kaldi_segments(folder):
    segments = _long_recording(folder / "wav/r1.wav")
    write(folder / "wav.scp", ["r1 wav/r1.wav"])
    write(folder / "text", [f"{clip} {text}" for clip, text, _, _ in segments])
    write(folder / "utt2spk", [f"{clip} s1" for clip, *_ in segments])
    return write(folder / "segments", [f"{clip} r1 {at} {at + seconds}" for clip, _, at, seconds in segments])


def nemo(folder):
    rows = [
        {"audio_filepath": "wav/r1.wav", "offset": start or None, "duration": seconds, "text": text}
        for _, text, start, seconds in _long_recording(folder / "wav/r1.wav")
    ]
    return write(folder / "test.json", rows)


def audiofolder(folder):
    rows = [f"sub/{name},{quoted(text)}" for name, text, _ in _audio(folder / "test/sub")]
    return write(folder / "test/metadata.csv", ["file_name,transcription", *rows])


def audiofolder_jsonl(folder):
    rows = [{"file_name": name, "sentence": text} for name, text, _ in _audio(folder)]
    return write(folder / "metadata.jsonl", rows)


def audiofolder_parquet(folder):
    rows = [{"file_name": name, "text": text} for name, text, _ in _audio(folder)]
    pq.write_table(pa.Table.from_pylist(rows), folder / "metadata.parquet")
    return folder / "metadata.parquet"


def table_csv(folder):
    rows = [f"เสียง พูด/{name},{quoted(text)}" for name, text, _ in _audio(folder / "เสียง พูด")]
    return write(folder / "clips.csv", ["path,text", *rows])


def table_without_header(folder):
    return write(folder / "clips.tsv", [f"{name}\t{text}" for name, text, _ in _audio(folder)])


def table_of_ids(folder):
    return write(folder / "clips.tsv", [f"{name[:-4]}\t{text}" for name, text, _ in _audio(folder / "a/b")])


def text_files(folder):
    for name, text, _ in _audio(folder / "ผู้พูด 1"):
        write((folder / "ผู้พูด 1" / name).with_suffix(".txt"), [text])
    return folder


LAYOUTS = {
    "common_voice": [common_voice_6, common_voice_17],
    "gigaspeech2": [gigaspeech2, gigaspeech2_archived],
    "fleurs": [fleurs, fleurs_archived, fleurs_parquet],
    "msr86k": [msr86k],
    "lhotse": [lhotse_pair, lhotse_cuts],
    "kaldi": [kaldi, kaldi_segments],
    "nemo": [nemo],
    "audiofolder": [audiofolder, audiofolder_jsonl, audiofolder_parquet],
    "table": [table_csv, table_without_header, table_of_ids],
    "folder": [text_files],
}
