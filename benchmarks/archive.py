"""From joined AN4 clips, as an archive of long recordings, to the figures of docs/archive.md.

    python benchmarks/archive.py DIR --an4 ../shared/data/an4 [subtitles] [no_text] [telephone] [length]

Each part prints its table, and fails if it misses its target. What DIR already holds is not made again.
"""

import argparse
import sys
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr
from arms import branch, change, make
from joining import PAUSE_SECONDS, Placed, join, rows_of

from ml.audio.decode import SAMPLE_RATE, read_audio
from ml.audio.speech import Waveforms
from ml.evaluation.cer import score
from ml.models.kinds import load_model
from ml.models.transcriber import transcribe
from ml.stages.creation import create_workspace
from ml.stages.running import read_figures
from ml.stages.workspace import Workspace

EPISODES = 6


def episodes(folder: Path, an4: Path, pauses: tuple[float, float] = PAUSE_SECONDS) -> dict[str, list[Placed]]:
    """The weak clips in their order, as recordings of about seven minutes."""
    rows = rows_of(an4 / "weak.jsonl")
    parts = enumerate(np.array_split(np.arange(len(rows)), EPISODES))
    return {f"ep{n}": join([rows[at] for at in part], folder / f"ep{n}.flac", n, pauses) for n, part in parts}


def workspace_on(root: Path, an4: Path, weak: list[Path], changes: dict[str, Any] | None = None) -> Workspace:
    if not root.exists():
        data = {
            "precise": [str(an4 / "precise.jsonl")],
            "weak": list(map(str, weak)),
            "dev": str(an4 / "dev.jsonl"),
            "test": {"an4": str(an4 / "test.jsonl")},
        }
        create_workspace(root, "cpu", data, llm=False)
        change(Workspace(root), changes or {})
    return Workspace(root)


def heard_by(model: Path, rows: list[dict[str, Any]]) -> list[str]:
    return transcribe(load_model(model), Waveforms([read_audio(row["audio_filepath"]) for row in rows]))


def cer_of(model: Path, rows: list[dict[str, Any]]) -> float:
    return score([row["text"] for row in rows], heard_by(model, rows)).cer


def mu_law_copy(rows: list[dict[str, Any]], folder: Path) -> list[dict[str, Any]]:
    folder.mkdir(parents=True, exist_ok=True)
    copies = [row | {"audio_filepath": folder / f"{row['audio_filepath'].stem}.wav"} for row in rows]
    for row, copy in zip(rows, copies, strict=True):
        narrow = soxr.resample(read_audio(row["audio_filepath"]), SAMPLE_RATE, 8000)
        soundfile.write(copy["audio_filepath"], narrow.clip(-1, 1), 8000, "ULAW")
    return copies


def telephone(folder: Path, an4: Path) -> bool:
    plain = workspace_on(folder / "wide_band", an4, [an4 / "weak.jsonl"])
    make(plain, "zipformer_iter0")
    narrow = branch(plain, folder / "telephone", {"augmentation": {"telephone": 0.5}})
    make(narrow, "zipformer_iter0")
    print("set   augmented  as it is  8 kHz µ-law")
    for name in ("dev", "test"):
        rows, rates = rows_of(an4 / f"{name}.jsonl"), []
        copies = mu_law_copy(rows, folder / "mu_law")
        for arm in (plain, narrow):
            rates.append([cer_of(arm.artifact("zipformer_iter0"), one) for one in (rows, copies)])
            print(f"{name:4}  {arm is narrow!s:9}  {rates[-1][0]:8.1%}  {rates[-1][1]:11.1%}")
        closed = (rates[0][1] - rates[1][1]) / (rates[0][1] - rates[0][0])
        print(f"On {name}, it closes {closed:.0%} of the gap.")
    return closed >= 0.5


def no_text(folder: Path, an4: Path) -> bool:
    """Both arms have the profile's rounds and epochs."""
    episodes(folder / "audio_alone", an4)
    test, heard = rows_of(an4 / "test.jsonl"), {}
    references = [row["text"] for row in test]
    print("weak part            dev    test")
    for name, weak in (("recordings, no text", [folder / "audio_alone"]), ("none", [])):
        arm = workspace_on(folder / ("no_text" if weak else "precise_alone"), an4, weak)
        make(arm, "best_zipformer")
        heard[name] = heard_by(best := arm.artifact("best_zipformer"), test)
        print(f"{name:19} {read_figures(best)['dev_cer']:5.1%}  {score(references, heard[name]).cer:5.1%}")
    ours, theirs = (score(references, texts).cer for texts in heard.values())
    return ours < theirs


PARTS = {part.__name__: part for part in (no_text, telephone)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", help="by default, all")
    parser.add_argument("--an4", type=Path, required=True)
    arguments = parser.parse_intermixed_args()
    folder, an4 = arguments.folder.resolve(), arguments.an4.resolve()
    sys.exit(not all([PARTS[name](folder, an4) for name in arguments.parts or PARTS]))  # noqa: C419


if __name__ == "__main__":
    main()
