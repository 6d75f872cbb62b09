"""An hour of joined clips through `ethai transcribe`, beside the same clips one by one and a tenth as long.

    python benchmarks/long_recording.py WORKSPACE_OR_MODEL ../shared/data/an4/test.jsonl

The clips are shuffled and repeated, with 0.5 to 2 s of faint noise between them. It fails if the CER is
2 points above that of the clips, or if the hour needs 20% more memory than six minutes.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile

from ml.audio.decode import SAMPLE_RATE, read_audio
from ml.evaluation.cer import score

ETHAI = Path(sys.executable).with_name("ethai")
PAUSE_SECONDS, PAUSE_LEVEL = (0.5, 2.0), 3e-4
MAX_CER_RISE, MAX_MEMORY_RISE = 0.02, 0.2


def join(clips: list[np.ndarray], minutes: float, out: Path) -> list[int]:
    """Returns which clips it wrote, in order."""
    rng, order = np.random.default_rng(0), []
    with soundfile.SoundFile(out, "w", SAMPLE_RATE, 1) as file:
        while True:
            for index in rng.permutation(len(clips)):
                if file.frames >= minutes * 60 * SAMPLE_RATE:
                    return order
                file.write(clips[index].clip(-1, 1))
                file.write(rng.normal(0, PAUSE_LEVEL, int(rng.uniform(*PAUSE_SECONDS) * SAMPLE_RATE)))
                order.append(index)


def transcribe(model: Path, files: list[Path]) -> tuple[list[str], float, float]:
    """The texts, the seconds taken with loading, and the peak of memory in MiB."""
    in_workspace = (model / "params.yaml").exists()
    command = [
        ETHAI,
        "transcribe",
        "--format",
        "jsonl",
        *([] if in_workspace else ["--model", model]),
        *files,
    ]
    started = time.perf_counter()
    with subprocess.Popen(command, cwd=model, stdout=subprocess.PIPE) as process:
        texts = [json.loads(line)["text"] for line in process.stdout]
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("ethai transcribe failed.")
    return texts, time.perf_counter() - started, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a workspace, for its champion, or a model's folder")
    parser.add_argument("manifest", type=Path, help="NeMo JSON lines")
    parser.add_argument("--minutes", type=float, default=60)
    arguments = parser.parse_args()
    rows = list(map(json.loads, arguments.manifest.read_text().splitlines()))
    files = [arguments.manifest.resolve().parent / row["audio_filepath"] for row in rows]
    model, clips = arguments.model.resolve(), list(map(read_audio, files))

    alone, peaks = transcribe(model, files)[0], []
    print("minutes  clips  CER one by one  CER joined  seconds  peak MiB")
    for minutes in (arguments.minutes / 10, arguments.minutes):
        with tempfile.TemporaryDirectory() as scratch:
            order = join(clips, minutes, recording := Path(scratch, "joined.wav"))
            heard, seconds, peak = transcribe(model, [recording])
        references = [rows[index]["text"] for index in order]
        apart = score(references, [alone[index] for index in order]).cer
        joined = score([" ".join(references)], heard).cer
        peaks.append(peak)
        print(f"{minutes:7g}  {len(order):5}  {apart:14.2%}  {joined:10.2%}  {seconds:7.0f}  {peak:8.0f}")
    growth = peaks[1] / peaks[0] - 1
    print(f"Joined: {100 * (joined - apart):+.2f} points of CER. Ten times as long: {growth:+.1%} of memory.")
    sys.exit(joined - apart > MAX_CER_RISE or growth > MAX_MEMORY_RISE)


if __name__ == "__main__":
    main()
