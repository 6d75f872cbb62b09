"""Opens the exports in a folder with Lhotse and `datasets`, and pickles what they read."""

import io
import pickle
import sys
from pathlib import Path

import datasets
import lhotse
import soundfile
from lhotse.kaldi import load_kaldi_data_dir
from lhotse.recipes import prepare_gigaspeech2


def supervised(recordings, supervisions):
    lhotse.validate_recordings_and_supervisions(recordings, supervisions, read_data=True)
    cuts = lhotse.CutSet.from_manifests(recordings, supervisions).trim_to_supervisions(keep_overlapping=False)
    return {
        one.id: (one.text, one.speaker, cut.load_audio().mean(axis=0), cut.sampling_rate)
        for cut in cuts
        for one in cut.supervisions
    }


def embedded(folder):
    rows = datasets.load_dataset(str(folder), split="train")
    assert rows.features["audio"] == datasets.Audio(sampling_rate=16_000)
    return {
        row["id"]: (row["text"], row["speaker"], *soundfile.read(io.BytesIO(row["audio"]["bytes"])))
        for row in rows.cast_column("audio", datasets.Audio(decode=False))  # its decoder needs FFmpeg
    }


if __name__ == "__main__":
    root = Path(sys.argv[1])
    pair = [root / f"lhotse/{kind}_train.jsonl.gz" for kind in ("recordings", "supervisions")]
    refined = prepare_gigaspeech2(root / "gigaspeech2")["th"]["train_refined"]
    read = {
        "lhotse": supervised(*map(lhotse.load_manifest, pair)),
        "kaldi": supervised(*load_kaldi_data_dir(root / "kaldi", 16_000)[:2]),
        "gigaspeech2": supervised(refined["recordings"], refined["supervisions"]),
        "parquet": embedded(root / "parquet"),
    }
    (root / "read.pickle").write_bytes(pickle.dumps(read))
