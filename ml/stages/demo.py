"""The stage that makes the demo's data."""

from ml.corpora.demo.corpus import write_demo_corpus
from ml.stages.running import Figures, Run


def generate_demo(run: Run) -> Figures:
    assert run.settings.demo
    write_demo_corpus(run.settings.demo, run.settings.seed, run.out)
    return {"voices": run.settings.demo.voices}
