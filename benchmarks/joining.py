"""Long recordings that are joined from clips, with pauses and noise, and text files for them."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import soundfile
from scipy.signal import lfilter

from ml.audio.decode import SAMPLE_RATE, read_audio
from ml.evaluation.cer import score

PAUSE_SECONDS, SNR_DB = (0.3, 2.0), 20
_FRAME = SAMPLE_RATE // 100


@dataclass(frozen=True)
class Placed:
    """A clip in a recording. Its speech is where the clean clip is within 25 dB of its loudest."""

    row: dict[str, Any]
    start: float
    end: float
    speech: tuple[float, float]


def rows_of(manifest: Path) -> list[dict[str, Any]]:
    rows = map(json.loads, manifest.read_text().splitlines())
    return [row | {"audio_filepath": manifest.parent / row["audio_filepath"]} for row in rows]


def join(
    rows: list[dict[str, Any]], out: Path, seed: int, pauses: tuple[float, float] = PAUSE_SECONDS
) -> list[Placed]:
    """The noise is a rumble that never stops, SNR_DB under the median clip. An existing file is kept."""
    rng, placed, at = np.random.default_rng(seed), [], 0
    clips = {path: read_audio(path) for path in dict.fromkeys(row["audio_filepath"] for row in rows)}
    level = np.median([clip.std() for clip in clips.values()]) * 10 ** (-SNR_DB / 20)
    out.parent.mkdir(parents=True, exist_ok=True)
    with soundfile.SoundFile(partial := out.with_name(f".{out.name}"), "w", SAMPLE_RATE, 1) as file:
        for row in rows:
            clip, pause = clips[row["audio_filepath"]], int(rng.uniform(*pauses) * SAMPLE_RATE)
            noise = lfilter([1], [1, -0.9], rng.standard_normal(pause + len(clip)))
            file.write((np.pad(clip, (pause, 0)) + noise * level / noise.std()).clip(-1, 1))
            start, at = (at + pause) / SAMPLE_RATE, at + pause + len(clip)
            power = clip[: len(clip) // _FRAME * _FRAME].reshape(-1, _FRAME).var(1)
            loud = np.flatnonzero(power > power.max() * 10**-2.5) / 100
            placed.append(Placed(row, start, at / SAMPLE_RATE, (start + loud[0], start + loud[-1] + 0.01)))
    partial.unlink() if out.exists() else partial.rename(out)
    return placed


def as_srt(placed: list[Placed], offset: float = 0, drift: float = 1) -> str:
    def clock(seconds: float) -> str:
        ms = round(1000 * (offset + drift * seconds))
        return f"{ms // 3_600_000:02}:{ms // 60_000 % 60:02}:{ms // 1000 % 60:02},{ms % 1000:03}"

    return "".join(
        f"{number}\n{clock(one.start)} --> {clock(one.end)}\n{one.row['text']}\n\n"
        for number, one in enumerate(placed, 1)
    )


def as_transcript(placed: list[Placed]) -> str:
    """On one line, so that nothing tells where a clip ends."""
    return " ".join(one.row["text"] for one in placed)


def label_quality(
    clips: pd.DataFrame, recordings: dict[str, list[Placed]], truth: dict[Path, str]
) -> tuple[float, float, float]:
    """The share of the speech in good clips, the CER of all labelled clips, and that of the ready-cut ones.

    A clip's truth is that of each source clip with most of its speech in it. It is good if it has 90% of
    their speech, and its label's CER is within 2 points of that of their ready-cut labels.
    """
    good, references, labels = 0.0, [], []
    for clip in clips.dropna(subset="text").itertuples():
        placed = recordings[Path(clip.path).stem]
        spans = np.array([one.speech for one in placed])
        inside, whole = (
            np.diff(spans.clip(clip.start, clip.start + clip.duration))[:, 0],
            np.diff(spans)[:, 0],
        )
        own = np.flatnonzero(inside > whole / 2)
        references.append(" ".join(truth[placed[at].row["audio_filepath"]] for at in own))
        labels.append(clip.text)
        if len(own) and inside[own].sum() >= 0.9 * whole[own].sum():
            given = " ".join(placed[at].row["text"] for at in own)
            excess = score(references[-1:], [clip.text]).cer - score(references[-1:], [given]).cer
            good += inside[own].sum() if excess <= 0.02 else 0
    every = [one for placed in recordings.values() for one in placed]
    ready = score([truth[one.row["audio_filepath"]] for one in every], [one.row["text"] for one in every])
    return good / np.diff([one.speech for one in every]).sum(), score(references, labels).cer, ready.cer
