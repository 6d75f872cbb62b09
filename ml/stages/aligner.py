"""The stage that makes the Zipformer with which subtitles are timed and transcripts are aligned."""

from pathlib import Path

from ml.evaluation.cer import score
from ml.files import read_json
from ml.models.transcriber import transcribe
from ml.stages.examples import augmented
from ml.stages.pool import Split
from ml.stages.running import Figures, Run, read_figures
from ml.stages.settings import ScratchZipformer
from ml.stages.starting import starting_zipformer

_MAX_DEV_CER = 0.7  # a worse one would take good subtitles for another episode's


def make_aligner(run: Run) -> Figures:
    """A pretrained Zipformer is taken as it is. There is none if no long recording has a text."""
    folder, settings, root = run.input("recordings"), run.settings, run.workspace.root
    clips = Split.at(run, folder)
    precise, dev = (clips.take(clips.has("role", role)) for role in ("precise", "dev"))
    from_scratch = isinstance(settings.zipformer, ScratchZipformer)
    if not read_json(folder / "needs.json")["aligner"] or (from_scratch and not len(precise)):
        return {}
    examples = precise.examples(clips.given_labels) if from_scratch else None
    zipformer = starting_zipformer(
        settings.zipformer, examples.texts if examples else [], settings.seed, root
    )
    if examples:
        zipformer.train(
            augmented(run, examples), settings.aligner or settings.zipformer.training, run.trainer()
        )
    zipformer.save(run.out)
    if not len(dev):
        return {"made": 1}
    return {"made": 1, "dev_cer": score(dev.references(), transcribe(zipformer, dev.speech())).cer}


def trusted_aligner(folder: Path) -> Path | None:
    figures = read_figures(folder)
    return folder if figures and figures.get("dev_cer", 0) <= _MAX_DEV_CER else None
