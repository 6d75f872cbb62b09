"""The clips of `raw_corpora`, as the stages that listen to them need them."""

import functools
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ml.audio.clip_cache import map_clips
from ml.audio.clips import read_clips
from ml.audio.recorded import RecordedSpeech
from ml.audio.speech import Examples, Featured, Speech, Waveforms
from ml.corpora.store import load_clips
from ml.files import digest
from ml.models.kinds import decoding_code, load_model
from ml.models.transcriber import transcribe
from ml.stages.keyed import corrected, lookup
from ml.stages.names import labels_of_round
from ml.stages.running import Run
from ml.stages.workspace import LIBRARY, Workspace
from ml.text.normalise import training_text
from ml.zipformer.recogniser import ZipformerRecogniser

GIVEN_TRANSCRIPTS = "transcripts.parquet"

_FILTERBANK_CODE = ("codecs", "decode", "spans", "clips", "fbank", "recorded")


@dataclass(frozen=True)
class Split:
    """The train, dev or test clips."""

    run: Run
    folder: Path
    clips: pa.Table

    @classmethod
    def of(cls, run: Run, name: str) -> "Split":
        folder = run.input(f"raw_corpora/{name}")
        return cls(run, folder, load_clips(folder, run.workspace.root))

    def where(self, rows: pc.Expression | pa.ChunkedArray) -> "Split":
        return Split(self.run, self.folder, self.clips.filter(rows))

    def take(self, rows: np.ndarray) -> "Split":
        return Split(self.run, self.folder, self.clips.take(rows))

    def given_labels(self) -> pa.Table:
        return pq.read_table(self.folder / "labels.parquet")

    def references(self) -> list[str]:
        texts: list[str] = lookup(self.clips["key"], self.given_labels(), "text").to_pylist()
        return texts

    def speech(self) -> RecordedSpeech:
        if not self.run.settings.cache_filterbanks:
            return RecordedSpeech.of(self.clips)
        cache = filterbank_cache(self.run.workspace)
        for outdated in set(cache.parent.glob("*")) - {cache}:
            shutil.rmtree(outdated)
        return RecordedSpeech.of(self.clips, cache)

    def examples(self, labels: pa.Table) -> Examples:
        """The clips that have a `text` in `labels`."""
        texts = lookup(self.clips["key"], labels, "text")
        labelled = self.where(pc.is_valid(texts))
        return Examples(labelled.speech(), [training_text(text) for text in texts.drop_null().to_pylist()])

    def transcripts(self, model_folder: Path) -> pa.ChunkedArray:
        """What a model hears in each clip, and never twice. A file of transcripts may leave nulls."""
        if (model_folder / GIVEN_TRANSCRIPTS).exists():
            return lookup(self.clips["key"], pq.read_table(model_folder / GIVEN_TRANSCRIPTS), "text")
        model, speech = functools.cache(lambda: load_model(model_folder)), functools.cache(self.speech)

        def hear(shard: pa.Table) -> pa.Array:
            """Each recording is decoded once at most, however its clips are then batched."""
            if isinstance(model(), ZipformerRecogniser):
                clips: Speech = Featured.of(speech().take(shard["row"].to_numpy()))
            else:
                clips = Waveforms(list(read_clips(shard)))
            return pa.array(transcribe(model(), clips), pa.large_string())

        code = digest([LIBRARY / path for path in decoding_code(model_folder)], "*.py")
        cache = self.run.workspace.cache / "transcripts" / f"{digest([model_folder])}-{code}"
        numbered = self.clips.append_column("row", pa.array(np.arange(len(self.clips))))
        values, places = map_clips(numbered, hear, cache, "transcripts")
        return values.take(places)


def labels_after(run: Run, iteration: int) -> pa.Table:
    """A round's labels for later use. Round 0 trained without the corrections, which still hold."""
    labels = pq.read_table(run.input(labels_of_round(iteration)))
    return corrected(labels, pq.read_table(run.input("review/corrections.parquet")))


def sets_of_test(run: Run) -> dict[str, Split]:
    test = Split.of(run, "test")
    return {
        name: test.where(pc.field("corpus") == name) for name in pc.unique(test.clips["corpus"]).to_pylist()
    }


def filterbank_cache(workspace: Workspace) -> Path:
    return workspace.cache / "filterbanks" / digest(LIBRARY / f"audio/{name}.py" for name in _FILTERBANK_CODE)
