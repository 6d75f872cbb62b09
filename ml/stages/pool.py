"""The clips of `raw_corpora`, as the stages that listen to them need them."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ml.audio.clip_cache import ClipCache, Compute
from ml.audio.recorded import RecordedSpeech, packed_filterbanks
from ml.audio.shelf import Shelf
from ml.audio.speech import Examples
from ml.corpora.store import clips_file, with_full_paths
from ml.files import code_digest, digest
from ml.models.kinds import decoding_code
from ml.stages.keyed import corrected, lookup
from ml.stages.names import labels_of_round
from ml.stages.passes import AUDIO_COLUMNS, ShelvedSpeech, Transcribing, speech_of
from ml.stages.running import Run
from ml.stages.streams import TEXTS, Rows, table_writer
from ml.stages.workspace import Workspace
from ml.text.columns import TrainingTexts

GIVEN_TRANSCRIPTS = "transcripts.parquet"

_DECODING_CODE = ("blocks", "codecs", "containers", "mp3", "seeking", "sndfile", "decode")
_FILTERBANK_CODE = (*_DECODING_CODE, "spans", "clips", "fbank", "recorded")

Reader = Callable[[np.ndarray], pa.Table]
"""Takes some of a split's rows. They ascend, also from one call to the next."""


@dataclass(frozen=True)
class Split:
    """The train, dev or test clips. They stay on disk until they are asked for."""

    run: Run
    folder: Path
    # Of its file, ascending. One of a weighted corpus may repeat.
    rows: np.ndarray

    @classmethod
    def of(cls, run: Run, name: str) -> "Split":
        return cls.at(run, run.input(f"raw_corpora/{name}"))

    @classmethod
    def at(cls, run: Run, folder: Path) -> "Split":
        return cls(run, folder, np.arange(Rows(clips_file(folder)).count))

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def clips(self) -> pa.Table:
        """All of it at once, which suits dev and test."""
        return self.reader()(np.arange(len(self)))

    def reader(self, columns: Sequence[str] | None = None) -> Reader:
        file = Rows(clips_file(self.folder), columns)
        return lambda rows: with_full_paths(file.take(self.rows[rows]), self.run.workspace.root)

    def column(self, name: str) -> pa.ChunkedArray:
        return self.reader([name])(np.arange(len(self)))[name]

    def has(self, name: str, value: str) -> np.ndarray:
        """Whether each clip has this value in a column."""
        found = [pc.equal(rows[name], value).to_numpy() for rows in Rows(clips_file(self.folder), [name])]
        return np.concatenate([np.zeros(0, bool), *found])[self.rows]

    def take(self, rows: np.ndarray) -> "Split":
        """By ascending numbers, or by a mask."""
        return Split(self.run, self.folder, self.rows[rows])

    @property
    def given_labels(self) -> Path:
        return self.folder / "labels.parquet"

    def texts(self, labels: Path) -> Iterator[pa.ChunkedArray]:
        """Each clip's `text` in a table, or null, a stretch at a time."""
        table = Rows(labels)
        for keys, own in self._stretches():
            yield _taken(table.texts(keys), own)

    def references(self) -> list[str]:
        return [text for stretch in self.texts(self.given_labels) for text in stretch.to_pylist()]

    def audio(
        self, columns: Sequence[str] = (), cached: bool = True
    ) -> tuple[Shelf | None, Callable[[], Reader]]:
        """What `speech_of` takes: a shelf, and a maker of readers. What the shelf lacks is computed now."""
        reader = partial(self.reader, [*AUDIO_COLUMNS, *columns])
        if not (cached and self.run.settings.cache_filterbanks):
            return None, reader
        shelf, places = self._shelved()

        def placed(read: Reader, rows: np.ndarray) -> pa.Table:
            return read(rows).append_column("filterbank", pa.array(places[rows]))

        return shelf, lambda: partial(placed, reader())

    def _shelved(self) -> tuple[Shelf, np.ndarray]:
        folder = filterbank_cache(self.run.workspace)
        for outdated in set(folder.parent.glob("*")) - {folder}:
            shutil.rmtree(outdated)

        def prepare(rows: np.ndarray) -> tuple[Compute, np.ndarray, Reader]:
            return packed_filterbanks, self.seconds[rows], self.reader([*AUDIO_COLUMNS, "fingerprint"])

        filterbanks = ClipCache(folder, "filterbanks", self.run.workers, gpu=False)
        return filterbanks.filled(self.column("fingerprint"), prepare)

    @cached_property
    def seconds(self) -> np.ndarray:
        seconds: np.ndarray = self.column("duration").to_numpy()
        return seconds

    def speech(self) -> RecordedSpeech:
        shelf, reader = self.audio()
        return speech_of(reader()(np.arange(len(self))), shelf)

    def examples(self, labels: Path) -> Examples:
        """The clips that have a `text` in `labels`."""
        if not self.run.settings.cache_filterbanks:
            is_labelled, texts = self._labelled(labels)
            return Examples(self.take(is_labelled).speech(), texts)
        # Before the labels are in memory, and while the clips still stand in their shards' runs.
        shelf, places = Shelf.search(filterbank_cache(self.run.workspace), self.column("fingerprint"))
        is_labelled, texts = self._labelled(labels)
        chosen, places = self.take(is_labelled), places[is_labelled]
        if (places < 0).any():
            shelf, places = chosen._shelved()
        shelved = speech_of(pa.table({"duration": chosen.seconds, "filterbank": places}), shelf)
        clips = cache(lambda: chosen.reader(AUDIO_COLUMNS)(np.arange(len(chosen))).combine_chunks())
        return Examples(ShelvedSpeech(shelved, clips), texts)

    def _labelled(self, labels: Path) -> tuple[np.ndarray, TrainingTexts]:
        table, chunks, chosen = Rows(labels), [], []
        for keys, own in self._stretches():
            has, rows = table.among(keys)
            places = has.cumsum() - 1
            has[has] = rows["text"].is_valid()
            chunks += _taken(rows["text"], places[own[has[own]]]).chunks
            chosen.append(has[own])
        texts = TrainingTexts(pa.chunked_array(chunks, None if chunks else pa.string()))
        return np.concatenate(chosen), texts

    def _stretches(self) -> Iterator[tuple[pa.ChunkedArray, np.ndarray]]:
        """The keys of all its file's clips, and this split's places among them."""
        first = 0
        for stretch in Rows(clips_file(self.folder), ["key"]):
            last = first + len(stretch)
            yield stretch["key"], self.rows[slice(*np.searchsorted(self.rows, [first, last]))] - first
            first = last

    def heard(self, model_folder: Path) -> Callable[[np.ndarray], pa.ChunkedArray]:
        """Has a model hear each clip, never twice. The result gives the texts of some rows, as a `Reader`.

        A file of transcripts may leave nulls.
        """
        if (model_folder / GIVEN_TRANSCRIPTS).exists():
            return lookup(self.column("key"), pq.read_table(model_folder / GIVEN_TRANSCRIPTS), "text").take
        code = decoding_code(model_folder)

        def prepare(rows: np.ndarray) -> tuple[Compute, np.ndarray, Reader]:
            lacking, is_zipformer = self.take(rows), "zipformer" in code and "speech_llm" not in code
            shelf, reader = lacking.audio(["fingerprint"], cached=is_zipformer)
            job, read = Transcribing(model_folder, is_zipformer, shelf), reader()
            return job, lacking.seconds, lambda some: read(np.searchsorted(rows, some))

        heard = ClipCache(transcript_cache(self.run.workspace, model_folder), "transcripts", self.run.workers)
        shelf, places = heard.filled(self.column("fingerprint"), prepare)
        return lambda rows: shelf.take(places[rows])

    def transcripts(self, model_folder: Path) -> pa.ChunkedArray:
        return self.heard(model_folder)(np.arange(len(self)))


def write_labels_after(run: Run, iteration: int, path: Path) -> None:
    """A round's labels for later use. Round 0 trained without the corrections, which still hold."""
    corrections = pq.read_table(run.input("review/corrections.parquet"))
    with table_writer(path, TEXTS) as add:
        for labels in Rows(run.input(labels_of_round(iteration))):
            add(corrected(labels, corrections))


def sets_of_test(run: Run) -> dict[str, Split]:
    test = Split.of(run, "test")
    return {name: test.take(test.has("corpus", name)) for name in pc.unique(test.clips["corpus"]).to_pylist()}


def transcript_cache(workspace: Workspace, model_folder: Path) -> Path:
    return (
        workspace.cache
        / "transcripts"
        / f"{digest([model_folder])}-{code_digest(decoding_code(model_folder))}"
    )


def filterbank_cache(workspace: Workspace) -> Path:
    return workspace.cache / "filterbanks" / code_digest(f"audio/{name}.py" for name in _FILTERBANK_CODE)


def _taken(column: pa.ChunkedArray, rows: np.ndarray) -> pa.ChunkedArray:
    """Uncopied, if that is all of it."""
    return column if np.array_equal(rows, np.arange(len(column))) else column.take(rows)
