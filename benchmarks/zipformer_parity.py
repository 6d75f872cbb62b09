"""Holds the Zipformer to its authors' own code, on a random-weight checkpoint in icefall's layout.

    python benchmarks/zipformer_parity.py PEER_SCRIPT CLIPS [--size large]

PEER_SCRIPT drives the `zipformer` package, which `make test` unpacks in .peers. CLIPS is a folder of MP3s.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import torch

from ml.audio.decode import read_audio
from ml.audio.speech import Featured, Waveforms
from ml.zipformer.encoded import Encoded
from ml.zipformer.icefall import load_icefall

PEERS = Path(__file__).resolve().parents[1] / ".peers"
PEER_TOLERANCE, BATCH_TOLERANCE = 1e-3, 1e-4
BATCH_SIZE = 10


@dataclass(frozen=True)
class Parity:
    clips: int
    same_texts: int
    peer_characters: int
    gap_from_peer: float
    gap_in_batch: float

    @property
    def holds(self) -> bool:
        close = self.gap_from_peer <= PEER_TOLERANCE and self.gap_in_batch <= BATCH_TOLERANCE
        return close and self.same_texts == self.clips and self.peer_characters > 0


@torch.no_grad()
def measure(script: Path, clips: list[Path], size: str, folder: Path) -> Parity:
    """Each side computes its own filterbanks. The peer hears one clip at a time; our text is from batches."""
    samples = [read_audio(clip) for clip in clips]
    wavs = [folder / f"{number}.wav" for number in range(len(clips))]
    for wav, clip in zip(wavs, samples, strict=True):
        soundfile.write(wav, clip, 16_000, subtype="FLOAT")

    def peer(*arguments: str | Path) -> bytes:
        environment = os.environ | {"PYTHONPATH": str(PEERS), "PYTHONUTF8": "1"}
        return subprocess.check_output([sys.executable, "-B", script, *arguments], env=environment)

    peer("checkpoint", folder, *wavs, "--size", size)
    peer("encode", folder, folder / "encoded.npz", *wavs)
    peer_texts = [json.loads(line)["text"] for line in peer("transcribe", folder, *wavs).splitlines()]
    peer_frames = np.load(folder / "encoded.npz")

    zipformer, speech = load_icefall(folder), Featured.of(Waveforms(samples))
    zipformer.precision = "float32"
    texts, from_peer, in_batch = [], [], []
    for batch in np.array_split(np.arange(len(clips)), max(1, len(clips) // BATCH_SIZE)):  # of mixed lengths
        frames = zipformer.encode(speech.take(batch))
        texts += Encoded(zipformer, frames).texts
        for number, together in zip(batch, frames.rows(), strict=True):
            alone = zipformer.encode(speech.take(np.array([number]))).values[0].cpu().numpy()
            from_peer.append(np.abs(alone - peer_frames[f"{number}.encoded"]).max())
            in_batch.append(np.abs(alone - together.cpu().numpy()).max())
    same = sum(ours == theirs for ours, theirs in zip(texts, peer_texts, strict=True))
    gaps = float(np.max(from_peer)), float(np.max(in_batch))
    return Parity(len(clips), same, sum(map(len, peer_texts)), *gaps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("script", type=Path)
    parser.add_argument("clips", type=Path)
    parser.add_argument("--size", choices=["small", "large"], default="large")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        parity = measure(
            arguments.script, sorted(arguments.clips.rglob("*.mp3")), arguments.size, Path(folder)
        )
    print(parity)
    sys.exit(not parity.holds)


if __name__ == "__main__":
    main()
