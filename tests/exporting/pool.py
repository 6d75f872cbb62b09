"""A small pool that has every awkward kind of clip."""

import json
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import soundfile

from ml.audio.clips import read_clips
from ml.audio.decode import MIX
from ml.corpora.corpus import read_corpus
from ml.corpora.settings import ClipLimits, CorpusSource
from ml.exporting.export import Clip, Export
from ml.exporting.write import write_export

CORPORA = [
    {"name": "โทร ศัพท์", "layout": "table", "role": "precise", "licence": "CC0-1.0"},
    {"name": "web", "layout": "fleurs", "role": "weak", "licence": "CC-BY-4.0"},
    {"name": "dev", "layout": "nemo", "role": "dev", "licence": "CC-BY-NC-4.0"},
]


def noise(path, seconds, rate=16_000, channels=1, **encoding):
    path.parent.mkdir(parents=True, exist_ok=True)
    samples = np.random.default_rng(list(path.name.encode())).uniform(
        -0.5, 0.5, (int(seconds * rate), channels)
    )
    soundfile.write(path, samples, rate, **encoding)
    return str(path)


def table(clips):
    schema = ["string", "string", "string", "int16", "float64", "float64", "string", "string"]
    return pa.Table.from_pylist(
        [clip._asdict() for clip in clips], pa.schema(zip(Clip._fields, schema, strict=True))
    )


def awkward_clips(folder):
    long = noise(folder / 'คลัง เสียง/it\'s "long"\t1.wav', 6)
    stereo = noise(folder / "stereo.flac", 3, 44_100, 2)
    piped = noise(folder / "echo hello |", 1, format="WAV")
    rows = [
        ("โทร ศัพท์/สาย 1", long, MIX, 0.0, 1.0, "สมชาย ใจดี", "สวัสดี  ครับ"),
        ('โทร ศัพท์/"a"\tb', long, MIX, 1.23456, 1.50003, "a", '"เขาตอบว่า ""ได้"""'),
        ("web/7-7012-3", stereo, 0, 0.5, 1.0, "a-b", '"พรุ่งนี้'),
        ("web/right", stereo, 1, 0.5, 1.0, "a", 'ฝนจะตก"'),
        ("web/both", stereo, MIX, 1.7, 1.3, "a!", "007"),
        ("web/a b", noise(folder / "lossy.mp3", 2, 48_000), MIX, 0.25, 1.5, None, ""),
        ("web/a%20b", piped, MIX, 0.0, 1.0, None, "rm -r x |"),
        ("web/../up.wav", noise(folder / "back\\slash\n.wav", 1), MIX, 0.0, 1.0, "007", "null"),
        ("web/phone", noise(folder / "phone.wav", 1, 8000, subtype="ULAW"), MIX, 0.0, 1.0, None, "น้ำ"),
        ("web/end", long, MIX, 4.99997, 1.00003, "a", "จบ"),
        ("โทร ศัพท์/7-7012-3", noise(folder / "short.wav", 0.5), MIX, 0.0, 0.5, None, "ซ้ำ"),
    ]
    return [Clip(key, key.partition("/")[0], *rest) for key, *rest in rows]


def export(clips, layout, out, force=False, iteration=2, corpora=CORPORA, pcm16=False):
    sources = [clip.recording for clip in clips]
    write_export(Export(table(clips), out, iteration, "th", corpora, pcm16), layout, sources, force)
    return out


def samples(clips):
    return dict(zip((clip.key for clip in clips), read_clips(table(clips)), strict=True))


def read_back(out):
    corpus = read_corpus(CorpusSource(path=str(out)), out.parent, out.parent / "cache", ClipLimits())
    assert corpus.rejects.to_pylist() == []
    return corpus


def keys_of(ids, layout, out):
    if layout == "gigaspeech2":
        keys = {row["id"]: row["key"] for row in map(json.loads, lines(out / "data/th/keys.jsonl"))}
        return [keys[name] for name in ids]
    return [unquote(name.rpartition("!")[2]) for name in ids] if layout == "kaldi" else ids


def lines(path):
    return path.read_text("utf-8").splitlines()
