"""Reading a large manifest, against Lhotse reading the same clips from its own formats.

    python benchmarks/manifests.py --lhotse-python PATH [--rows 1000000]

PATH is an interpreter that has lhotse and orjson. Each reader runs in a process of its own, and is timed
in CPU seconds after its imports. No audio is opened. Without PATH, only this project's reader runs.
"""

import argparse
import gzip
import json
import random
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

TARGET_SPEEDUP = 2.0
MEMORY_LIMIT_MB = 1000
NEMO, CUTS, RECORDINGS, SUPERVISIONS = [
    "nemo.jsonl",
    "cuts.jsonl.gz",
    "recordings.jsonl.gz",
    "supervisions.jsonl.gz",
]

TIMED = """
import json, resource, sys, time
from pathlib import Path
{imports}
started = time.process_time()
rows = {count}
seconds = time.process_time() - started
print(json.dumps([rows, seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6]))
"""
OUR_IMPORTS = """
from ml.corpora.read import open_corpus
from ml.corpora.settings import CorpusSource
"""


def ours(name: str) -> str:
    """Counts the usable rows of a table that is held whole in memory."""
    listing = f"open_corpus(CorpusSource(path={name!r}), Path.cwd(), Path('cache'))"
    return TIMED.format(imports=OUR_IMPORTS, count=f"{listing}.table()['reason'].null_count")


def lhotse(loader: str, names: tuple[str, ...]) -> str:
    count = f"min(sum(1 for _ in manifest) for manifest in list(map({loader}, {names!r})))"
    return TIMED.format(imports=f"import orjson\nfrom lhotse import {loader}", count=count)


def clips(count: int) -> Iterator[dict[str, dict[str, Any]]]:
    """Each clip as every format writes it: a file of its own, with about 60 Thai characters."""
    rng = random.Random(0)
    letters = [chr(code) for code in range(0x0E01, 0x0E2F)]
    words = ["".join(rng.choices(letters, k=rng.randint(3, 9))) for _ in range(5000)]
    for number in range(count):
        clip, seconds = f"{number // 1000}-{number}", rng.randint(100, 1200) / 100
        path, span = f"audio/{clip}.wav", {"start": 0.0, "duration": seconds, "channel": 0}
        said = {"text": "".join(rng.choices(words, k=rng.randint(4, 16))), "speaker": f"s{number // 1000}"}
        recording = {
            "id": clip,
            "sources": [{"type": "file", "channels": [0], "source": path}],
            "sampling_rate": 16000,
            "num_samples": round(seconds * 16000),
            "duration": seconds,
            "channel_ids": [0],
        }
        supervision = {"id": clip, "recording_id": clip, **span, **said}
        yield {
            NEMO: {"audio_filepath": path, "duration": seconds, **said},
            CUTS: {
                "id": clip,
                **span,
                "supervisions": [supervision],
                "recording": recording,
                "type": "MonoCut",
            },
            RECORDINGS: recording,
            SUPERVISIONS: supervision,
        }


def write_manifests(folder: Path, count: int) -> None:
    (folder / "audio").mkdir()
    (folder / "audio/0-0.wav").touch()  # the first file tells which folder the paths count from
    with ExitStack() as stack:
        files: dict[str, Any] = {NEMO: stack.enter_context((folder / NEMO).open("wb"))}
        for name in (CUTS, RECORDINGS, SUPERVISIONS):
            files[name] = stack.enter_context(gzip.open(folder / name, "wb", compresslevel=1))
        for clip in clips(count):
            for name, record in clip.items():
                files[name].write(json.dumps(record, ensure_ascii=False).encode() + b"\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lhotse-python", type=Path)
    parser.add_argument("--rows", type=int, default=1_000_000)
    options = parser.parse_args()

    with TemporaryDirectory() as folder:
        write_manifests(Path(folder), options.rows)

        def measure(label: str, python: Path, code: str) -> tuple[float, float]:
            output = subprocess.check_output([python.absolute(), "-c", code], cwd=folder)
            rows, seconds, megabytes = json.loads(output)
            print(f"{label:50} {seconds:6.2f} s {megabytes:6.0f} MB", flush=True)
            if rows != options.rows:
                sys.exit(f"It read {rows:,} rows of {options.rows:,}.")
            return seconds, megabytes

        names = (NEMO, CUTS, SUPERVISIONS)
        own = {name: measure(f"ethai, {name}", Path(sys.executable), ours(name)) for name in names}
        if not options.lhotse_python:
            return
        # `load_manifest` holds every row, as our table does. The lazy reader keeps nothing.
        held, lazy = (
            {
                names[-1]: measure(
                    f"Lhotse {loader}, {names[-1]}", options.lhotse_python, lhotse(loader, names)
                )[0]
                for names in ((CUTS,), (RECORDINGS, SUPERVISIONS))
            }
            for loader in ("load_manifest", "load_manifest_lazy")
        )

    for peer in (held, lazy):
        peer[NEMO] = min(peer.values())
    for name, (seconds, _) in own.items():
        print(f"{name:22} {held[name] / seconds:4.1f}× load_manifest, {lazy[name] / seconds:4.1f}× lazy")
    too_slow = any(held[name] / seconds < TARGET_SPEEDUP for name, (seconds, _) in own.items())
    too_slow |= lazy[NEMO] / own[NEMO][0] < TARGET_SPEEDUP
    if too_slow or max(size for _, size in own.values()) > MEMORY_LIMIT_MB:
        sys.exit("Speed or memory is outside its target.")


if __name__ == "__main__":
    main()
