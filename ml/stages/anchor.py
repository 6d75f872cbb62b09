"""The stages of the anchor and the baselines. Each kind writes a folder for `Split.transcripts`."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from ml.corpora.labels import matched_texts, read_labels
from ml.corpora.store import load_clips
from ml.errors import UserError
from ml.evaluation.cer import score
from ml.files import read_json, write_json
from ml.models.folder import write_description
from ml.models.hub import fetch
from ml.models.kinds import pin_model
from ml.stages.examples import augmented
from ml.stages.keyed import write_table
from ml.stages.locating import locate
from ml.stages.names import baseline_folders
from ml.stages.pool import GIVEN_TRANSCRIPTS, Split
from ml.stages.running import Figures, Run
from ml.stages.settings import PretrainedRecogniser, Transcripts, TunedWhisper
from ml.stages.starting import starting_zipformer
from ml.stages.streams import STRETCH_ROWS, TEXTS, table_writer


def make_anchor(run: Run) -> Figures:
    anchor, root = run.settings.anchor, run.workspace.root
    if isinstance(anchor, PretrainedRecogniser | Transcripts):
        _take_as_it_is(run, anchor, run.out)
        return {}
    clips = Split.of(run, "precise")
    precise = augmented(run, clips.examples(clips.given_labels))
    if isinstance(anchor, TunedWhisper):
        from ml.whisper.tuning import tune_whisper  # imports transformers

        folder, trainer = fetch(*locate(anchor, root)), run.trainer()
        longest = read_json(clips.folder / "window.json")["seconds"]
        tune_whisper(folder, run.settings.language, longest, run.out, precise, anchor.training, trainer)
    else:
        seed = run.settings.seed + 1  # two models that start alike err alike
        zipformer = starting_zipformer(anchor, precise.texts, seed, root)
        zipformer.train(precise, anchor.training, run.trainer(seed))
        zipformer.save(run.out)
    return {"training_hours": float(precise.speech.seconds.sum()) / 3600}


def transcribe_pool(run: Run) -> Figures:
    """A lazy anchor is asked about labelled clips by the rounds, unless its text is in a file anyway."""
    settings, anchor, pool = run.settings.refinement, run.input("anchor_model"), Split.of(run, "train")
    if not settings.relabel_precise:
        pool = pool.take(pool.has("role", "weak"))
    if not settings.needs_anchor:
        pool = pool.take(np.arange(0))
    elif settings.lazy_anchor and not (anchor / GIVEN_TRANSCRIPTS).exists():
        pool = pool.take(np.concatenate([texts.is_null() for texts in pool.texts(pool.given_labels)]))
    heard, keys, unheard = pool.heard(anchor), pool.reader(["key"]), 0
    with table_writer(run.out / "transcripts.parquet", TEXTS) as add:
        for first in range(0, len(pool), STRETCH_ROWS):
            rows = np.arange(first, min(first + STRETCH_ROWS, len(pool)))
            add(keys(rows).append_column("text", texts := heard(rows)))
            unheard += texts.null_count
    if unheard and unheard == len(pool):
        raise UserError("anchor.file covers no clip that is refined. Its rows must name their audio or ids.")
    write_json(run.out / "trust.json", {"dev_cer": _dev_cer(run) if settings.strategy == "vote" else None})
    return {"clips": len(pool), "hours": float(pool.seconds.sum()) / 3600, "unheard_clips": unheard}


def _dev_cer(run: Run) -> float | None:
    """It sets the weight of the anchor's vote. A file may leave dev out."""
    dev = Split.of(run, "dev")
    heard = pa.table(
        {"true": dev.references(), "text": dev.transcripts(run.input("anchor_model"))}
    ).drop_null()
    return score(heard["true"].to_pylist(), heard["text"].to_pylist()).cer if len(heard) else None


def gather_baselines(run: Run) -> Figures:
    for name, folder in baseline_folders(run.settings).items():
        _take_as_it_is(run, run.settings.baselines[name], run.out / folder)
    return {"baselines": len(run.settings.baselines)}


def _take_as_it_is(run: Run, system: PretrainedRecogniser | Transcripts, out: Path) -> None:
    root = run.workspace.root
    if isinstance(system, PretrainedRecogniser):
        pin_model(*locate(system, root), run.settings.language, root, out)
        return
    clips = load_clips(run.input("raw_corpora"), root)
    texts = matched_texts(clips, read_labels(system.file, root), system.file.path)
    heard = pa.table({"key": clips["key"], "text": texts}).drop_null()
    write_description(out, "transcripts")
    write_table(heard, out / GIVEN_TRANSCRIPTS)
