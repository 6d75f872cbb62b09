"""The page on which clips are heard beside what each witness wrote."""

import base64
import io
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from rapidfuzz.distance import Levenshtein

from ml.audio.decode import SAMPLE_RATE
from ml.reports.page import render
from ml.text.normalise import training_text
from ml.text.spelling import SARA_AM

Clip = tuple[dict[str, Any], np.ndarray]
"""A row of decisions, and its samples."""


def write_listening(iteration: int, groups: Mapping[str, Sequence[Clip]], path: Path) -> None:
    render("listen.html", path, iteration=iteration, groups=groups, differences=differences, mp3=_mp3)


def differences(text: str, reference: str) -> list[tuple[str, str]]:
    """Runs of `same`, `extra` (in `text` alone) and `missing` (in `reference` alone) characters."""
    own, other, runs = _clusters(text), _clusters(reference), []
    for tag, start, end, other_start, other_end in Levenshtein.opcodes(own, other).as_list():
        runs.append(("same" if tag == "equal" else "extra", "".join(own[start:end])))
        if tag != "equal":
            runs.append(("missing", "".join(other[other_start:other_end])))
    return [run for run in runs if run[1]]


def _clusters(text: str) -> list[str]:
    """Each letter with its marks. A mark that is styled apart from its letter shows on a dotted circle."""
    clusters: list[str] = []
    for character in training_text(text):
        if clusters and (character == SARA_AM or unicodedata.category(character).startswith("M")):
            clusters[-1] += character
        else:
            clusters.append(character)
    return clusters


def _mp3(samples: np.ndarray) -> str:
    soundfile.write(encoded := io.BytesIO(), samples.clip(-1, 1), SAMPLE_RATE, format="MP3")
    return base64.b64encode(encoded.getvalue()).decode()
