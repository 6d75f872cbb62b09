"""From joined AN4 clips, as an archive of long recordings, to the figures of docs/archive.md.

    python benchmarks/archive.py DIR --an4 ../shared/data/an4 [subtitles] [no_text] [telephone] [length]

Each part prints its table, and fails if it misses its target. What DIR already holds is not made again.
"""

import argparse
import re
import shutil
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import soundfile
import soxr
from arms import branch, change, make
from joining import PAUSE_SECONDS, Placed, as_srt, as_transcript, join, label_quality, rows_of

from ml.audio.decode import SAMPLE_RATE, read_audio
from ml.audio.speech import Waveforms
from ml.evaluation.cer import score
from ml.files import read_json
from ml.models.kinds import load_model
from ml.models.transcriber import transcribe
from ml.models.voice import has_voice
from ml.stages.creation import create_workspace
from ml.stages.running import Run, read_figures
from ml.stages.segments import cut_recordings
from ml.stages.workspace import Workspace

EPISODES, DRIFT = 6, 25 / 23.976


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


def subtitled(folder: Path, an4: Path) -> tuple[Workspace, dict[str, dict[str, list[Placed]]]]:
    """A corpus for each kind of text. The last two have each episode's audio beside the next one's text."""
    paused, unbroken = episodes(folder / "audio_alone", an4), episodes(folder / "unbroken", an4, (0, 0))
    others = dict(zip(paused, [*paused.values()][1:] + [*paused.values()][:1], strict=True))
    kinds = {
        "late": (paused, "srt", partial(as_srt, offset=2)),
        "drift": (paused, "srt", partial(as_srt, drift=DRIFT)),
        "untimed": (paused, "txt", as_transcript),
        "no_pauses": (unbroken, "srt", partial(as_srt, offset=2, drift=DRIFT)),
        "other_episode": (others, "srt", as_srt),
        "other_untimed": (others, "txt", as_transcript),
    }
    for kind, (texts, ending, write) in kinds.items():
        audio = folder / ("unbroken" if texts is unbroken else "audio_alone")
        if not (folder / kind).exists():
            (folder / kind).mkdir()
            for name, placed in texts.items():
                (folder / kind / f"{name}.flac").symlink_to(audio / f"{name}.flac")
                (folder / kind / f"{name}.{ending}").write_text(write(placed))
    workspace = workspace_on(folder / "subtitles", an4, [folder / kind for kind in kinds])
    return workspace, {kind: texts for kind, (texts, _, _) in kinds.items()}


def subtitles(folder: Path, an4: Path) -> bool:
    workspace, kinds = subtitled(folder, an4)
    test = rows_of(an4 / "test.jsonl")  # its text is true, as a transcript that people checked would be
    kinds["true_untimed"] = {"test": join(test, folder / "true_untimed/test.flac", 0)}
    (folder / "true_untimed/test.txt").write_text(as_transcript(kinds["true_untimed"]["test"]))
    change(workspace, {"data.test.true_untimed": {"path": str(folder / "true_untimed"), "segment": True}})
    make(workspace, "segments")
    truth = {row["audio_filepath"]: row["text"] for row in rows_of(an4 / "train.jsonl") + test}
    reports, met = pd.DataFrame(read_json(workspace.reports / "segments.json")["recordings"]), True
    print(f"The aligner's dev CER is {read_figures(workspace.artifact('aligner'))['dev_cer']:.1%}.")
    print("text           set aside  fit        offset       drift            speech  label CER  ready-cut")
    for kind, recordings in kinds.items():
        own = reports[reports.corpus == kind]
        fit, offset, drift = (
            f"{own[key].astype(float).min():.{digits}f}–{own[key].astype(float).max():.{digits}f}"
            for key, digits in (("fit", 2), ("offset", 2), ("drift", 5))
        )
        line = f"{kind:14} {own.finding.count()} of {len(own)}     {fit:9}  {offset:11}  {drift:15}"
        if kind.startswith("other"):
            print(line)
            met &= own.finding.count() == len(own)
            continue
        clips = pd.read_parquet(workspace.artifact(f"segments/corpora/{kind}/clips.parquet"))
        share, cut, ready = label_quality(clips, recordings, truth)
        print(f"{line}  {share:6.1%}  {cut:9.1%}  {ready:9.1%}")
        met &= kind not in ("late", "drift") or (share >= 0.9 and cut <= ready + 0.02)
    return met


def length(folder: Path, an4: Path) -> bool:
    """Each stage runs in a new process. Its time leaves the imports out, which would flatter the ratio."""
    base, costs = subtitled(folder, an4)[0], []
    make(base, "aligner")
    rows, rng = rows_of(an4 / "weak.jsonl"), np.random.default_rng(0)
    print("minutes  CPU seconds  peak MiB  labelled")
    for minutes in (18, 180):
        drawn = [rows[at] for _ in range(5) for at in rng.permutation(len(rows))]
        ends = np.cumsum([row["duration"] + np.mean(PAUSE_SECONDS) for row in drawn])
        placed = join(drawn[: np.searchsorted(ends, 60 * minutes)], folder / f"{minutes}/long.flac", 0)
        (folder / f"{minutes}/long.srt").write_text(as_srt(placed, 2, DRIFT))
        weak = [{"path": str(folder / str(minutes)), "segment": True}]
        make(arm := branch(base, folder / f"length_{minutes}", {"data.weak": weak}), "aligner")
        shutil.rmtree(arm.cache / "segments", ignore_errors=True)
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            seconds, peak, figures = process.submit(timed_segmenting, arm).result()
        costs.append(np.array([seconds, peak]))
        labelled = figures["labelled_hours"] / (figures["labelled_hours"] + figures["unlabelled_hours"])
        print(f"{60 * figures['recorded_hours']:7.1f}  {seconds:11.1f}  {peak:8.0f}  {labelled:8.1%}")
    time_ratio, memory_ratio = costs[1] / costs[0]
    print(f"Ten times as long: {time_ratio:.1f}× the time, and {memory_ratio:.2f}× the memory.")
    return time_ratio <= 12 and memory_ratio <= 1.5


def timed_segmenting(workspace: Workspace) -> tuple[float, float, dict[str, float]]:
    has_voice(np.zeros(SAMPLE_RATE))  # loads the model
    with tempfile.TemporaryDirectory() as out:
        started = time.process_time()
        figures = cut_recordings(Run(workspace, workspace.settings(), Path(out), print))
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())  # ru_maxrss has the parent's
    return time.process_time() - started, int(peak[1]) / 1024, figures


PARTS = {part.__name__: part for part in (subtitles, no_text, telephone, length)}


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
