"""A workspace as a round finds it, with any number of synthetic clips and no audio.

Its sentences are random words of PyThaiNLP's dictionary, about 60 characters long. Its filterbank cache has
the real one's size, in sparse files of zeros. `write_corpora` gives the same clips as a user would.
"""

import io
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from random import Random

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import soundfile
from arms import change

from assets.execution import bring_up_to_date
from assets.versioning import versioned
from ml.audio.fbank import FRAMES_PER_SECOND, MEL_BINS
from ml.files import write_json
from ml.stages.checks import write_ending
from ml.stages.creation import create_workspace
from ml.stages.dvc_files import prepare
from ml.stages.pool import filterbank_cache, transcript_cache
from ml.stages.streams import STRETCH_ROWS, TEXTS, table_writer
from ml.stages.workspace import Workspace
from ml.zipformer.recogniser import ZipformerRecogniser

SHARD_ROWS = 1_600  # two hours
DEV_ROWS = 20
RECORDING_SECONDS, OUTSIDE_SHARE = 10, 0.01
PRECISE_SHARE, CHECKED_SHARE = 0.03, 0.01
LATIN_SHARE, DIGIT_SHARE, PUNCTUATED_SHARE = 0.05, 0.03, 0.1
CLIP_COLUMNS = "key corpus role id recording channel start duration speaker fingerprint".split()  # noqa: SIM905
_HEX = np.frombuffer(b"0123456789abcdef", np.uint8)


def sentences() -> dict[str, pa.Array]:
    """A stretch of true texts, and of each with one witness's mistakes."""
    os.environ.setdefault("PYTHAINLP_READ_ONLY", "1")
    from pythainlp.corpus import thai_words

    rng = Random(0)
    words = rng.sample(sorted(w for w in thai_words() if len(w) < 8 and not set(w) & set(" .-")), 5000)
    lines = [rng.choices(words, k=rng.randint(4, 18)) for _ in range(STRETCH_ROWS)]
    for line in lines:
        for share, word in ((LATIN_SHARE, " Meeting "), (DIGIT_SHARE, f" {rng.randrange(100)} ")):
            if rng.random() < share:
                line[rng.randrange(1, len(line) - 1)] = word

    def column(mistakes: int) -> pa.Array:
        texts = [list(line) for line in lines]
        for text in texts * mistakes:
            text[rng.randrange(len(text))] = rng.choice(words)
        return pa.array(map("".join, texts), pa.large_string())

    return {"truth": column(0), "given": column(3), "zipformer": column(1), "anchor": column(1)}


def stretches(rows: int, wrong: float, seed: int, texts: dict[str, pa.Array]) -> Iterator[pa.Table]:
    """Each witness is wrong about a share `wrong` of the clips."""
    rng = np.random.default_rng(seed)
    for first in range(0, rows, STRETCH_ROWS):
        numbers = np.arange(first, min(rows, first + STRETCH_ROWS))
        count, order = len(numbers), rng.permutation(STRETCH_ROWS)[: len(numbers)]
        role = pc.if_else(numbers < PRECISE_SHARE * rows, "precise", "weak") if seed == 0 else ["dev"] * count
        group, own = (pa.array(part).cast(pa.string()) for part in (numbers // 1000, numbers))
        name = pc.binary_join_element_wise(group, own, "-")
        digits = _HEX[rng.integers(16, size=(count, 32), dtype=np.uint8)]
        columns = {
            "key": pc.binary_join_element_wise(role, name, "/"),
            "corpus": role,
            "role": role,
            "id": name,
            "recording": pc.binary_join_element_wise("corpora/audio/", group, "/", name, ".wav", ""),
            "channel": np.zeros(count, np.int16),
            "start": np.zeros(count),
            "duration": rng.integers(100, 814, count) / 100,  # 13 million come to 16,500 hours
            "speaker": group,
            "fingerprint": pa.array(digits.view("S32")[:, 0]).cast(pa.string()),
            "truth": (truth := texts["truth"].take(order)),
        }
        for witness in ("given", "zipformer", "anchor"):
            columns[witness] = pc.if_else(rng.random(count) < wrong, texts[witness].take(order), truth)
        stop = pc.if_else(rng.random(count) < PUNCTUATED_SHARE, ".", "").cast(pa.large_string())
        columns["anchor"] = pc.binary_join_element_wise(columns["anchor"], stop, pa.scalar("", stop.type))
        yield pa.table(columns)


def build(root: Path, rows: int, strategy: str, wrong: float) -> Workspace:
    create_workspace(root, "demo", {}, paper=strategy == "agreement")
    workspace, texts = Workspace(root.resolve()), sentences()
    change(workspace, {"refinement.rounds": 1, "refinement.training.epochs": 1, "workers": 1})
    change(workspace, {"refinement.training.batch_seconds": 100})
    settings, artifact = prepare(workspace), workspace.artifact
    for folder in ("demo_corpus", "raw_corpora/train", "raw_corpora/dev", "anchor_transcripts"):
        artifact(folder).mkdir(parents=True)
    write_json(artifact("demo_corpus/figures.json"), {})
    write_json(artifact("raw_corpora/train/weights.json"), {})
    artifact("raw_corpora/precise").mkdir()
    write_json(artifact("raw_corpora/precise/window.json"), {"seconds": 30})
    for seed, name in enumerate(("anchor_model", "zipformer_iter0")):
        labels = texts["truth"][:500].to_pylist()
        ZipformerRecogniser.untrained(settings.zipformer.shape, labels, 128, seed).save(artifact(name))
        write_json(artifact(name) / "figures.json", {"iteration": 0, "dev_cer": 0.1})
        write_ending(artifact(name), None)
    write_json(artifact("anchor_transcripts/trust.json"), {"dev_cer": 0.1})

    with ExitStack() as stack:
        writers: dict[str, pq.ParquetWriter] = {}

        def add(name: str, table: pa.Table) -> None:
            table = table.replace_schema_metadata({"format_version": "1"})
            if name not in writers:
                path = artifact(f"raw_corpora/{name}.parquet")
                writers[name] = stack.enter_context(pq.ParquetWriter(path, table.schema))
            writers[name].write_table(table)

        def keyed(clips: pa.Table, column: str) -> pa.Table:
            return clips.select(["key", column]).rename_columns(["key", "text"])

        add_heard = stack.enter_context(
            table_writer(artifact("anchor_transcripts/transcripts.parquet"), TEXTS)
        )
        heard = {
            name: transcript_cache(workspace, artifact(name)) for name in ("anchor_model", "zipformer_iter0")
        }
        for seed, (split, count) in enumerate((("train", rows), ("dev", DEV_ROWS))):
            for clips in stretches(count, wrong, seed, texts):
                add(f"{split}/clips", clips.select(CLIP_COLUMNS))
                add(f"{split}/labels", keyed(clips, "given"))
                add("slices", clips.select(["key", "speaker"]))
                for first in range(0, len(clips), SHARD_ROWS):
                    shard = clips.slice(first, SHARD_ROWS)
                    _shelve(filterbank_cache(workspace), shard, _silence(shard["duration"].to_numpy()))
                    _shelve(heard["zipformer_iter0"], shard, shard["zipformer"])
                if split == "dev":
                    continue
                weak = clips.filter(pc.field("role") == "weak")
                add("truth", keyed(weak, "truth").slice(0, int(CHECKED_SHARE * len(weak))))
                if settings.refinement.lazy_anchor:
                    disputed = clips.filter(pc.field("given") != pc.field("zipformer"))
                    _shelve(heard["anchor_model"], disputed, disputed["anchor"])
                else:
                    add_heard(keyed(clips, "anchor"))

    for name in ("raw_corpora", "anchor_model", "anchor_transcripts", "zipformer_iter0"):
        with versioned(workspace, name) as dvc:
            dvc.note_inputs()
            dvc.record()
    bring_up_to_date(workspace, "review", {})
    for name in ("zipformer_iter1", "best_zipformer"):
        shutil.copytree(artifact("zipformer_iter0"), artifact(name))
    return workspace


def write_corpora(root: Path, rows: int) -> None:
    """A workspace that has run nothing, with NeMo manifests and a truth.

    A speaker's thousand clips are overlapping segments of one short recording, and a few lie outside it.
    Dev's speaker and sentences are in training too, and are held out.
    """
    texts, rng = sentences(), np.random.default_rng(0)
    (root / "audio").mkdir()
    with ExitStack() as stack:
        names = ("precise.jsonl", "weak.jsonl", "dev.jsonl", "truth.jsonl")
        files = {name.partition(".")[0]: stack.enter_context((root / name).open("wb")) for name in names}
        for seed, count in enumerate((rows, DEV_ROWS)):
            for clips in stretches(count, 0.0, seed, texts):
                paths = pc.binary_join_element_wise(f"audio/{seed}-", clips["speaker"], ".flac", "")
                for path in pc.unique(paths).to_pylist():
                    samples = np.zeros(RECORDING_SECONDS * 8_000, np.int16)
                    samples[:8] = rng.integers(1 << 15, size=8)  # so that no two are the same sound
                    soundfile.write(root / path, samples, 8_000)
                is_outside = rng.random(len(clips)) < OUTSIDE_SHARE
                offsets = rng.integers(1_800, size=len(clips)) / 1000 + is_outside * RECORDING_SECONDS
                manifest = clips.select(["id", "speaker", "duration"]).append_column("offset", [offsets])
                manifest = manifest.append_column("audio_filepath", paths).append_column(
                    "text", clips["given"]
                )
                for role in pc.unique(clips["role"]).to_pylist():
                    files[role].write(_json_lines(own := manifest.filter(pc.equal(clips["role"], role))))
                    if role == "weak":
                        checked = own.select(["id", "text"])[: int(CHECKED_SHARE * len(own))]
                        files["truth"].write(_json_lines(checked))
    precise, weak, dev, truth = (str(root / name) for name in names)
    data = {"precise": [precise], "weak": [weak], "dev": dev, "truth": truth}
    data |= {"hold_out": ["speakers", "sentences"], "slices": ["speaker"], "max_chars_per_second": 200}
    create_workspace(root, "cpu", data, "th")


def _json_lines(rows: pa.Table) -> pa.Buffer:
    """No value needs escaping."""
    parts = []
    for name, column in zip(rows.column_names, rows.columns, strict=True):
        quote = "" if pa.types.is_floating(column.type) else '"'
        parts += [f'{", " if parts else "{"}"{name}": {quote}', column.cast(pa.string()), quote]
    lines = pc.binary_join_element_wise(*parts, "}\n", "").combine_chunks()
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines), min_count=0).as_py()]


def _silence(seconds: np.ndarray) -> pa.Array:
    """Its pages are never touched."""
    ends = np.append(0, (seconds * FRAMES_PER_SECOND).round().astype(np.int64).cumsum() * MEL_BINS * 2)
    buffers = [None, pa.py_buffer(ends), pa.py_buffer(np.zeros(ends[-1], np.uint8))]
    return pa.Array.from_buffers(pa.large_binary(), len(seconds), buffers)


class _Sparse(io.FileIO):
    """Leaves a hole for any buffer as large as only a shard's filterbanks are."""

    def write(self, data: bytes) -> int:
        if len(data) < 1 << 24:
            return super().write(data)
        self.seek(len(data), os.SEEK_CUR)
        return len(data)


def _shelve(cache: Path, clips: pa.Table, values: pa.Array) -> None:
    """A cache trusts a file whose name has its time, so no terabyte is hashed here either."""
    cache.mkdir(parents=True, exist_ok=True)
    shard, path = pa.table({"fingerprint": clips["fingerprint"], "value": values}), cache / "new"
    with _Sparse(path, "w") as file, pa.ipc.new_file(file, shard.schema) as writer:
        writer.write_table(shard)
    path.rename(cache / f"{path.stat().st_mtime_ns}-{os.urandom(8).hex()}.arrow")
