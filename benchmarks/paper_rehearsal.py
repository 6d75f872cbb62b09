"""Runs the `paper` profile through every stage, for a few steps, on stand-ins for its data and models.

    python benchmarks/paper_rehearsal.py DIR ../shared

Only paths and sizes are overridden. The corpora are a few Common Voice clips in each of the four real
layouts, the Zipformer is the peer's `large` checkpoint, and Whisper-small and SmolLM2 stand in for the rest.
It needs the peer package that `make test` installs. The Zipformer is random, so no CER means anything.
"""

import csv
import json
import os
import shutil
import subprocess
import sys
import tarfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import soundfile
from ruamel.yaml import YAML

from ml.audio.decode import SAMPLE_RATE, read_audio

ETHAI = str(Path(sys.executable).with_name("ethai"))
PEERS = Path(__file__).resolve().parents[1] / ".peers"
WHISPER = "openai/whisper-small"

Clip = tuple[Path, str]


def shortest_clips(corpus: Path) -> Iterator[Clip]:
    listing = next(corpus.rglob("validated.tsv"))
    with listing.open(encoding="utf-8") as stream:
        rows = [
            (listing.parent / "clips" / row["path"], row["sentence"])
            for row in csv.DictReader(stream, delimiter="\t")
        ]
    return iter(sorted(rows, key=lambda row: row[0].stat().st_size))


def write(path: Path, content: str | np.ndarray) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_text(content, encoding="utf-8")
    else:
        soundfile.write(path, content, SAMPLE_RATE)
    return path


def common_voice(folder: Path, clips: Iterator[Clip]) -> None:
    """As in a release, `validated` contains `test`."""
    (folder / "clips").mkdir(parents=True)
    rows = []
    for speaker, (audio, text) in enumerate(islice(clips, 3)):
        shutil.copyfile(audio, folder / "clips" / audio.name)
        rows.append(f"speaker{speaker}\t{audio.name}\t{speaker}\t{text}\t\t2\t0\n")
    header = "client_id\tpath\tsentence_id\tsentence\tsentence_domain\tup_votes\tdown_votes\n"
    write(folder / "validated.tsv", header + "".join(rows))
    write(folder / "test.tsv", header + rows[0])


def gigaspeech2(folder: Path, clips: Iterator[Clip]) -> None:
    for number, (split, count) in enumerate({"train_raw": 2, "dev": 1, "test": 1}.items()):
        rows = []
        for place, (audio, text) in enumerate(islice(clips, count)):
            name = f"{number}-70-{place}"
            write(folder / split.removesuffix("_raw") / f"{number}/70/{name}.wav", read_audio(audio))
            rows.append(f"{name}\t{text.replace('ำ', 'ํา')}\n")  # its labels are in NFKC
        write(folder / f"{split}.tsv", "".join(rows))


def msr86k(folder: Path, clips: Iterator[Clip]) -> None:
    chosen = [(read_audio(audio), text) for audio, text in islice(clips, 2)]
    ends = np.cumsum([0, *(len(samples) for samples, _ in chosen)]) / SAMPLE_RATE
    segments = [
        {"sid": f"v1_{place}", "begin_time": ends[place], "end_time": ends[place + 1], "text_tn": text}
        for place, (_, text) in enumerate(chosen)
    ]
    write(folder / "v1.mp3", np.concatenate([samples for samples, _ in chosen]))
    write(folder / "train.json", json.dumps({"audios": [{"aid": "v1", "segments": segments}]}))


def fleurs(folder: Path, clips: Iterator[Clip]) -> None:
    audio, text = next(clips)
    wav = write(folder / "audio/9001.wav", samples := read_audio(audio))
    with tarfile.open(folder / "audio/test.tar.gz", "w:gz") as archive:
        archive.add(wav, "test/9001.wav")
    wav.unlink()
    write(folder / "test.tsv", f"41\t9001.wav\t{text}\t{text}\t{' '.join(text)} |\t{len(samples)}\tFEMALE\n")


def override(root: Path) -> None:
    yaml = YAML()
    params = yaml.load(root / "params.yaml")
    params["needs_gpu"] = False
    params["zipformer"]["name"] = params["baselines"]["zipformer-gigaspeech2"]["name"] = "zipformer"
    params["anchor"]["name"] = params["baselines"]["whisper-large-v3"]["name"] = WHISPER
    params["baselines"]["whisper-large-v2"]["name"] = "openai/whisper-tiny"
    params["llm"]["name"] = "HuggingFaceTB/SmolLM2-135M-Instruct"
    params["refinement"]["threshold"] = 100  # random weights agree with nothing
    llm = params["speech_llm"]
    for training in (
        params["zipformer"]["training"],
        llm["stage1"],
        llm["stage2"],
        params["compression"]["training"],
    ):
        training["batch_seconds"] = 6
    yaml.dump(params, root / "params.yaml")


def main(root: Path, shared: Path) -> None:
    subprocess.run([ETHAI, "init", root, "--profile", "paper"], check=True)
    clips = shortest_clips(shared / "data/cv-th")
    common_voice(root / "corpora/common_voice/th", clips)
    gigaspeech2(root / "corpora/gigaspeech2/data/th", clips)
    msr86k(root / "corpora/msr86k/Thai", clips)
    fleurs(root / "corpora/fleurs/data/th_th", clips)
    peer = [sys.executable, "-B", shared / "peers/zipformer_peer.py", "checkpoint", root / "zipformer"]
    subprocess.run(
        [*peer, *sorted(root.rglob("*.wav"))], check=True, env=os.environ | {"PYTHONPATH": str(PEERS)}
    )
    override(root)
    for command in ("plan", "run"):
        subprocess.run([ETHAI, command], cwd=root, check=True)


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
