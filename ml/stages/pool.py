"""The clips of `raw_corpora`, as the stages that listen to them need them."""

from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ml.audio.clip_cache import map_clips
from ml.audio.recorded import RecordedSpeech
from ml.audio.speech import Examples
from ml.corpora.store import load_clips
from ml.files import digest
from ml.models.kinds import load_model
from ml.models.transcriber import Transcriber, transcribe
from ml.stages.keyed import lookup
from ml.stages.running import Run
from ml.stages.workspace import LIBRARY
from ml.text.normalise import training_text

GIVEN_TRANSCRIPTS = "transcripts.parquet"

_DECODING_CODE = ("audio", "models", "zipformer", "whisper")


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

    def given_labels(self) -> pa.Table:
        return pq.read_table(self.folder / "labels.parquet")

    def references(self) -> list[str]:
        texts: list[str] = lookup(self.clips["key"], self.given_labels(), "text").to_pylist()
        return texts

    def speech(self) -> RecordedSpeech:
        cache = self.run.workspace.cache / "filterbanks" / digest([LIBRARY / "audio"], "*.py")
        return RecordedSpeech.of(self.clips, cache if self.run.settings.cache_filterbanks else None)

    def examples(self, labels: pa.Table) -> Examples:
        """The clips that have a `text` in `labels`."""
        texts = lookup(self.clips["key"], labels, "text")
        labelled = self.where(pc.is_valid(texts))
        return Examples(labelled.speech(), [training_text(text) for text in texts.drop_null().to_pylist()])

    def transcripts(self, model_folder: Path) -> pa.ChunkedArray:
        """What a model hears in each clip, and never twice. A file of transcripts may leave nulls."""
        if (model_folder / GIVEN_TRANSCRIPTS).exists():
            return lookup(self.clips["key"], pq.read_table(model_folder / GIVEN_TRANSCRIPTS), "text")
        loaded: list[Transcriber] = []

        def hear(shard: pa.Table) -> pa.Array:
            if not loaded:
                loaded.append(load_model(model_folder))
            return pa.array(transcribe(loaded[0], Split(self.run, self.folder, shard).speech()), pa.string())

        code = digest([LIBRARY / package for package in _DECODING_CODE], "*.py")
        cache = self.run.workspace.cache / "transcripts" / f"{digest([model_folder])}-{code}"
        values, places = map_clips(self.clips, hear, cache, "transcripts")
        return values.take(places)
