"""The stages of the anchor. A new kind of anchor only has to write a folder that `load_model` reads."""

import pyarrow as pa
import pyarrow.compute as pc

from ml.audio.speech import Examples
from ml.models.folder import write_description
from ml.models.hub import fetch, pin
from ml.stages.keyed import hours, write_table
from ml.stages.pool import Split
from ml.stages.running import Figures, Run
from ml.stages.settings import WhisperAnchor, ZipformerAnchor
from ml.training.loop import Trainer
from ml.zipformer.recogniser import ZipformerRecogniser


def make_anchor(run: Run) -> Figures:
    anchor = run.settings.anchor
    if isinstance(anchor, WhisperAnchor) and not anchor.training:
        pin(anchor.name, anchor.revision, run.out)
        write_description(run.out, "whisper", language=run.settings.language)
        return {}
    train = Split.of(run, "train")
    precise = train.where(pc.field("role") == "precise").examples(train.given_labels())
    if isinstance(anchor, WhisperAnchor):
        _tune_whisper(run, anchor, precise, longest_seconds=pc.max(train.clips["duration"]).as_py())
    else:
        _train_zipformer(run, anchor, precise)
    return {"training_hours": float(precise.speech.seconds.sum()) / 3600}


def transcribe_pool(run: Run) -> Figures:
    pool = Split.of(run, "train")
    if not run.settings.refinement.relabel_precise:
        pool = pool.where(pc.field("role") == "weak")
    texts = pool.transcripts(run.input("anchor_model"))
    write_table(pa.table({"key": pool.clips["key"], "text": texts}), run.out / "transcripts.parquet")
    return {"clips": len(texts), "hours": hours(pool.clips)}


def _tune_whisper(run: Run, anchor: WhisperAnchor, precise: Examples, longest_seconds: float) -> None:
    from ml.whisper.recogniser import WhisperRecogniser  # imports transformers

    assert anchor.training
    whisper = WhisperRecogniser.load(fetch(anchor.name, anchor.revision), run.settings.language, "float32")
    whisper.shorten_window(longest_seconds)
    whisper.train(precise, anchor.training, Trainer(run.settings.seed, run.log_curve))
    whisper.save(run.out)


def _train_zipformer(run: Run, anchor: ZipformerAnchor, precise: Examples) -> None:
    seed = run.settings.seed + 1  # two models that start alike err alike
    zipformer = ZipformerRecogniser.untrained(anchor.shape, precise.texts, anchor.vocabulary_size, seed)
    zipformer.train(precise, anchor.training, Trainer(seed, run.log_curve))
    zipformer.save(run.out)
