import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from ruamel.yaml import YAML

from ethai_dagster.cli import main

BRIEF = {"epochs": 1, "learning_rate": 0.001, "batch_seconds": 30}
SMALL = {
    "demo": {
        "precise_clips": 24,
        "weak_clips": 24,
        "dev_clips": 4,
        "test_clips": 4,
        "voices": 4,
        "text_sentences": 60,
    },
    "zipformer.training": {"epochs": 14, "learning_rate": 0.05, "batch_seconds": 8, "augment": False},
    "anchor.training": {"epochs": 24, "learning_rate": 0.05, "batch_seconds": 8, "augment": False},
    "refinement.rounds": 2,
    "refinement.threshold": 0.9,  # models this small seldom come closer
    "refinement.training": BRIEF,
    "refinement.guards": {"end_refinement": False},  # four dev clips are too few to judge by
    "llm.shape": {"width": 32, "layers": 1, "heads": 2},
    "llm.training": BRIEF,
    "speech_llm.stage2": BRIEF,
    "compression.strategy": "cosine",
    "compression.mode": "fine_tuning",
    "compression.thetas": [],
    "compression.frame_shares": [0.6, 0.3],
    "promotion": {"max_first_cer": 100},  # any model, however small, is the first champion
}


class Folder:
    """A workspace, used as from a shell."""

    def __init__(self, root):
        self.root = Path(root)

    def ethai(self, *arguments):
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(self.root)
            return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)

    def run(self, job="full_pipeline"):
        """The stages that were computed, and those that were restored."""
        result = self.ethai("run", job)
        assert result.exit_code == 0, result.output
        lines = [line.rpartition("\r")[2].partition(": ") for line in result.stderr.split("\n")]
        return tuple(
            {name for name, _, how in lines if how.startswith(verb)} for verb in ("computed", "restored")
        )

    def set(self, changes):
        yaml = YAML()
        params = yaml.load(self.root / "params.yaml")
        for key, value in changes.items():
            *parents, last = key.split(".")
            section = params
            for parent in parents:
                section = section[parent]
            section[last] = value
        yaml.dump(params, self.root / "params.yaml")

    def files(self, folder="artifacts"):
        paths = filter(Path.is_file, (self.root / folder).rglob("*"))
        return {path.relative_to(self.root): path.read_bytes() for path in paths}


@pytest.fixture(scope="session")
def new_workspace(tmp_path_factory):
    def make(*options):
        parent = tmp_path_factory.mktemp("workspace")
        assert Folder(parent).ethai("init", "งาน ใหม่", *options).exit_code == 0
        workspace = Folder(parent / "งาน ใหม่")
        workspace.set(SMALL)
        return workspace

    return make


@pytest.fixture(scope="session")
def finished(new_workspace):
    """A small demo that has run through Dagster. Tests that change it use `copied`."""
    workspace = new_workspace()
    workspace.run()
    return workspace


@pytest.fixture
def copied(finished, tmp_path):
    return Folder(shutil.copytree(finished.root, tmp_path / "copy", symlinks=True))


@pytest.fixture
def nowhere(tmp_path):
    return Folder(tmp_path)
