"""The Zipformer that a training starts from."""

from collections.abc import Sequence
from pathlib import Path

import torch

from ml.stages.locating import locate
from ml.stages.settings import IcefallZipformer, ScratchZipformer
from ml.zipformer.icefall import fetch_icefall, load_icefall
from ml.zipformer.recogniser import ZipformerRecogniser


def starting_zipformer(
    settings: ScratchZipformer | IcefallZipformer, texts: Sequence[str], seed: int, root: Path
) -> ZipformerRecogniser:
    """Its vocabulary can spell all of `texts`."""
    if isinstance(settings, ScratchZipformer):
        return ZipformerRecogniser.untrained(
            settings.shape, texts, settings.vocabulary_size, seed, settings.heads
        )
    folder = fetch_icefall(*locate(settings, root), settings.average)
    torch.manual_seed(seed)  # for the rows and the head that it gains
    zipformer = load_icefall(folder, settings.average, settings.ctc)
    zipformer.cover(texts)
    return zipformer
