"""Whisper-small through `ethai transcribe`, beside faster-whisper's greedy decoding of the same clips.

    python benchmarks/whisper_peer.py ../shared/data/cv-th [--precision auto bfloat16]

Both sides are scored by `ethai score`. Each is timed as a whole process, so loading counts.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ctranslate2.converters import TransformersConverter

from ml.models.hub import fetch

MODEL = "openai/whisper-small"
ETHAI = str(Path(sys.executable).with_name("ethai"))
PEER = """
import json, sys
from faster_whisper import WhisperModel
model = WhisperModel(sys.argv[1], device="cpu", compute_type="int8")
for path in sys.argv[2:]:
    segments, _ = model.transcribe(path, language="th", beam_size=1, temperature=0, without_timestamps=True)
    print(json.dumps({"path": path, "text": "".join(segment.text for segment in segments)}))
"""


def measure(name: str, command: list[str], corpus: Path, scratch: Path) -> None:
    start = time.perf_counter()
    heard = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    seconds = time.perf_counter() - start
    (scratch / "heard.jsonl").write_bytes(heard)
    scored = json.loads(subprocess.check_output([ETHAI, "score", corpus, scratch / "heard.jsonl", "--json"]))
    print(f"{name}: CER {scored['cer']:.2%}, {scored['missing']} missing, {seconds:.0f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--precision", nargs="+", default=["auto"])
    arguments = parser.parse_args()
    clips = sorted(map(str, arguments.corpus.rglob("*.mp3")))
    with tempfile.TemporaryDirectory() as scratch:
        converter = TransformersConverter(str(fetch(MODEL)), copy_files=["tokenizer.json"])
        converted = converter.convert(f"{scratch}/model", quantization="int8")
        measure(
            "faster-whisper", [sys.executable, "-c", PEER, converted, *clips], arguments.corpus, Path(scratch)
        )
        for precision in arguments.precision:
            ours = [ETHAI, "transcribe", "--model", MODEL, "--format", "jsonl", "--precision", precision]
            measure(f"ethai, {precision}", [*ours, *clips], arguments.corpus, Path(scratch))


if __name__ == "__main__":
    main()
