"""A last training of the best round's Zipformer, on the precise clips alone."""

from pathlib import Path

from ml.evaluation.cer import score
from ml.models.transcriber import transcribe
from ml.stages.examples import augmented
from ml.stages.pool import Split
from ml.stages.running import Figures, Run
from ml.zipformer.recogniser import ZipformerRecogniser


def last_pass(run: Run, labels: Path, dev_cer: float) -> Figures:
    """Replaces the Zipformer in `run.out`, unless that is better on dev."""
    if not run.settings.last_pass:
        return {}
    zipformer, train, dev = ZipformerRecogniser.load(run.out), Split.of(run, "train"), Split.of(run, "dev")
    examples = train.take(train.has("role", "precise")).examples(labels)
    zipformer.cover(examples.texts)
    zipformer.train(augmented(run, examples), run.settings.last_pass, run.trainer())
    after = score(dev.references(), transcribe(zipformer, dev.speech())).cer
    if after <= dev_cer:
        zipformer.save(run.out)
    return {"dev_cer": min(after, dev_cer), "before_last_pass_dev_cer": dev_cer, "last_pass_dev_cer": after}
