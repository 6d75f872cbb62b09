"""The gate between the challenger and the champion."""

import pyarrow.parquet as pq

from ml.audio.recorded import RecordedSpeech
from ml.corpora.store import load_clips
from ml.errors import UserError
from ml.evaluation.cer import score
from ml.models.transcriber import transcribe
from ml.serving import registry
from ml.serving.store import connect
from ml.stages.keyed import lookup
from ml.stages.workspace import Workspace


def promote_challenger(workspace: Workspace) -> str:
    """Scores both on today's dev set, and moves `champion` unless the challenger is worse."""
    connect(workspace)
    versions = registry.aliases()
    if not {registry.CHALLENGER, registry.CHAMPION} <= versions.keys():
        raise UserError("There is no challenger and champion to compare. Run `ethai run` first.")
    challenger, champion = versions[registry.CHALLENGER], versions[registry.CHAMPION]
    if challenger == champion:
        return f"Version {champion} is the champion already."

    dev = workspace.made("raw_corpora/dev")
    clips = load_clips(dev, workspace.root)
    references = lookup(clips["key"], pq.read_table(dev / "labels.parquet"), "text").to_pylist()

    def dev_cer(number: str) -> float:
        model = registry.load_registered(f"models:/{registry.NAME}/{number}")
        return score(references, transcribe(model, RecordedSpeech.of(clips))).cer

    new, old = dev_cer(challenger), dev_cer(champion)
    figures = f"version {challenger} has a dev CER of {new:.2%}, and version {champion} of {old:.2%}"
    if new > old:
        raise UserError(f"The champion stays: {figures}.")
    registry.set_alias(registry.CHAMPION, challenger)
    return f"Version {challenger} is the new champion: {figures}."
