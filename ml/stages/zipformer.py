"""The stages that train the Zipformer, round by round, and choose among the rounds."""

from ml.audio.speech import Examples
from ml.evaluation.cer import score
from ml.models.transcriber import transcribe
from ml.refinement.guards import Check, no_worse_on_dev
from ml.stages.checks import read_ending, write_checks, write_ending
from ml.stages.examples import augmented, weighted_examples
from ml.stages.last_pass import last_pass
from ml.stages.names import labels_of_round
from ml.stages.pool import Split, write_labels_after
from ml.stages.running import Figures, Run, read_figures
from ml.stages.starting import starting_zipformer
from ml.zipformer.recogniser import ZipformerRecogniser
from ml.zipformer.splicing import spliced


def train_on_given_labels(run: Run) -> Figures:
    settings, examples, dev = run.settings.zipformer, _examples(run, 0), Split.of(run, "dev")
    zipformer = starting_zipformer(settings, examples.texts, run.settings.seed, run.workspace.root)
    zipformer.train(augmented(run, examples), settings.training, run.trainer())
    zipformer.save(run.out)
    write_ending(run.out, None)
    return _figures(0, dev, transcribe(zipformer, dev.speech()), examples)


def train_on_refined_labels(run: Run, iteration: int) -> Figures:
    """A round that fails a guard, or follows one that did, hands on the last good Zipformer."""
    settings, teacher = run.settings.refinement, run.input(f"zipformer_iter{iteration - 1}")
    if cause := read_ending(run.input(f"refined_labels_iter{iteration}")):
        write_checks(run.out, no_worse_on_dev=Check(True, f"Nothing was trained. {cause}"))
        return _pass_through(run, iteration, cause)

    zipformer, dev, seed = (
        ZipformerRecogniser.load(teacher),
        Split.of(run, "dev"),
        run.settings.seed + iteration,
    )
    before, examples = transcribe(zipformer, dev.speech()), _examples(run, iteration)
    zipformer.cover(examples.texts)  # a correction or the anchor may bring new characters
    varied = spliced(examples, zipformer, settings.splice, seed)
    zipformer.train(augmented(run, varied), settings.training, run.trainer(seed))
    after = transcribe(zipformer, dev.speech())

    figures = _figures(iteration, dev, after, examples)
    check = no_worse_on_dev(
        dev.references(), after, before, dev.clips["recording"].to_pylist(), settings.guards
    )
    write_checks(run.out, no_worse_on_dev=check)
    if not check.passed and settings.guards.end_refinement:
        cause = f"Round {iteration} ended refinement. {check.finding}"
        return _pass_through(run, iteration, cause) | {"rejected_dev_cer": figures["dev_cer"]}
    zipformer.save(run.out)
    write_ending(run.out, None)
    return figures


def choose_round(run: Run) -> Figures:
    """Of rounds that tie on dev, the latest."""
    settings = run.settings.refinement
    rounds = [read_figures(run.input(f"zipformer_iter{number}")) for number in range(settings.rounds, -1, -1)]
    best = min(rounds, key=lambda figures: figures["dev_cer"]) if settings.encoder == "best" else rounds[0]
    chosen = int(best["iteration"])
    ZipformerRecogniser.load(run.input(f"zipformer_iter{chosen}")).save(run.out)
    write_labels_after(run, chosen, labels := run.out / "labels.parquet")
    return {"iteration": chosen, "dev_cer": best["dev_cer"]} | last_pass(run, labels, best["dev_cer"])


def _examples(run: Run, iteration: int) -> Examples:
    return weighted_examples(run, run.input(labels_of_round(iteration)), run.settings.seed + iteration)


def _pass_through(run: Run, iteration: int, cause: str) -> Figures:
    teacher = run.input(f"zipformer_iter{iteration - 1}")
    ZipformerRecogniser.load(teacher).save(run.out)
    write_ending(run.out, cause)
    figures = read_figures(teacher)
    return {"iteration": figures["iteration"], "dev_cer": figures["dev_cer"]}


def _figures(iteration: int, dev: Split, heard: list[str], examples: Examples) -> Figures:
    """`iteration` is the round that trained these weights."""
    return {
        "iteration": iteration,
        "dev_cer": score(dev.references(), heard).cer,
        "training_hours": float(examples.speech.seconds.sum()) / 3600,
    }
