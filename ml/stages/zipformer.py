"""The stages that train the Zipformer, round by round, and choose among the rounds."""

import shutil

import pyarrow.parquet as pq

from ml.audio.speech import Examples
from ml.evaluation.cer import score
from ml.models.transcriber import transcribe
from ml.stages.pool import Split
from ml.stages.running import Figures, Run, read_figures
from ml.stages.starting import starting_zipformer
from ml.stages.table import labels_of_round
from ml.training.loop import Trainer
from ml.training.settings import TrainingSettings
from ml.zipformer.recogniser import ZipformerRecogniser


def train_on_given_labels(run: Run) -> Figures:
    settings, examples = run.settings.zipformer, _examples(run, 0)
    zipformer = starting_zipformer(settings, examples.texts, run.settings.seed, run.workspace.root)
    return _train(run, zipformer, examples, settings.training, 0)


def train_on_refined_labels(run: Run, iteration: int) -> Figures:
    zipformer = ZipformerRecogniser.load(run.input(f"zipformer_iter{iteration - 1}"))
    return _train(run, zipformer, _examples(run, iteration), run.settings.refinement.training, iteration)


def choose_round(run: Run) -> Figures:
    """Of rounds that tie on dev, the latest."""
    latest_first = range(run.settings.refinement.rounds, -1, -1)
    cer = {number: read_figures(run.input(f"zipformer_iter{number}"))["dev_cer"] for number in latest_first}
    chosen = min(cer, key=cer.__getitem__) if run.settings.refinement.encoder == "best" else max(cer)
    ZipformerRecogniser.load(run.input(f"zipformer_iter{chosen}")).save(run.out)
    shutil.copyfile(run.input(labels_of_round(chosen)), run.out / "labels.parquet")
    return {"iteration": chosen, "dev_cer": cer[chosen]}


def _examples(run: Run, iteration: int) -> Examples:
    return Split.of(run, "train").examples(pq.read_table(run.input(labels_of_round(iteration))))


def _train(
    run: Run, zipformer: ZipformerRecogniser, examples: Examples, settings: TrainingSettings, iteration: int
) -> Figures:
    zipformer.train(examples, settings, Trainer(run.settings.seed + iteration, run.log_curve))
    zipformer.save(run.out)
    dev = Split.of(run, "dev")
    return {
        "dev_cer": score(dev.references(), transcribe(zipformer, dev.speech())).cer,
        "training_hours": float(examples.speech.seconds.sum()) / 3600,
    }
