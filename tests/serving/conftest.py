"""Workspaces whose runs are made up of the tiny models, and real servers."""

import copy
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import httpx2
import numpy as np
import pytest
import soundfile
import torch
from click.testing import CliRunner

from ethai_dagster.cli import main
from ml.files import read_json
from ml.serving import registry
from ml.serving.names import NAME
from ml.serving.registration import register_once
from ml.serving.store import connect, mlflow
from ml.stages.corpora import read_corpora
from ml.stages.creation import create_workspace
from ml.stages.running import Run
from ml.stages.workspace import Workspace

BIN = Path(sys.executable).parent
FORMAT_1 = Path(__file__).with_name("format_1")
PRIVATE = "ความลับของลูกค้า"


class Clip(NamedTuple):
    path: Path
    text: str


@pytest.fixture(scope="package", autouse=True)
def no_teams_server():
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        yield


@pytest.fixture(scope="session")
def all_clips(tunes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    clips = [Clip(folder / f"{place:02}.wav", text) for place, text in enumerate(tunes.texts)]
    for clip, samples in zip(clips, tunes.speech.samples(), strict=True):
        soundfile.write(clip.path, samples, 16_000, "FLOAT")
    return clips


@pytest.fixture(scope="session")
def clips(all_clips):
    """The tunes that open on the lowest tone, which Silero takes for a voice."""
    return [clip for clip in all_clips if clip.text.startswith("มา")]


@pytest.fixture(scope="session")
def models(tune_reader, tmp_path_factory):
    """Folders: `good` hears the tunes, `bad` writes each word as another, and `llm` is a speech LLM."""
    folder, bad = tmp_path_factory.mktemp("models"), copy.deepcopy(tune_reader)
    tune_reader.save(folder / "good")
    head = bad.model.ctc_output[1]
    with torch.no_grad():
        for weights in (head.weight, head.bias):
            weights[2:] = weights[2:].roll(1, 0)
    bad.save(folder / "bad")
    return {"good": folder / "good", "bad": folder / "bad", "llm": FORMAT_1 / "artifacts/compressed_model"}


class Site:
    """A workspace, used as from a shell."""

    def __init__(self, root, models):
        self.root, self.models, self.workspace = root, models, Workspace(root)

    def ethai(self, *arguments):
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(self.root)
            return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)

    def limit(self, **limits):
        text = self.workspace.params.read_text().partition("\npromotion:")[0]
        self.workspace.params.write_text(f"{text}\npromotion: {json.dumps(limits)}\n")

    def summary(self):
        corpora = read_json(self.workspace.artifact("raw_corpora/corpora.json"))
        return {
            "synthetic": False,
            "final_system": "zipformer",
            "chosen_theta": None,
            "scores": {"zipformer": {"dev": {"cer": 0.125, "ci95": [0.1, 0.15]}}},
            "systems": {"zipformer": {"dev": 0.125}, "anchor": {"dev": 0.25}},
            "compute": {"zipformer": 34},
            "chosen_iteration": 0,
            "compression": None,
            "refinement_findings": [],
            "baselines": [],
            "loops": {},
            "corpora": corpora["corpora"],
            "strictest_licence": corpora["strictest_licence"],
        }

    def register(self, model):
        """A new version, as after a run whose final model is this one."""
        asset = self.workspace.artifact("best_zipformer")
        shutil.rmtree(asset, ignore_errors=True)
        shutil.copytree(self.models.get(model, model), asset)
        shutil.copy(self.workspace.artifact("raw_corpora/train/labels.parquet"), asset)
        hashes = {"best_zipformer": os.urandom(16).hex(), "raw_corpora": "5eed" * 8}
        return register_once(self.workspace, "best_zipformer", hashes, self.summary(), {})

    def aliases(self):
        connect(self.workspace)
        return registry.aliases()

    def move_champion(self, number):
        """With the call that MLflow's UI makes."""
        connect(self.workspace)
        mlflow.MlflowClient().set_registered_model_alias(NAME, "champion", number)

    def version(self, number):
        connect(self.workspace)
        return mlflow.MlflowClient().get_model_version(NAME, number)

    def history(self, number):
        return [text for key, text in sorted(self.version(number).tags.items()) if key.startswith("history.")]

    def folder(self, number):
        connect(self.workspace)
        return Path(registry.fetch(f"models:/{NAME}/{number}"))

    def copy(self, root):
        return Site(shutil.copytree(self.root, root, symlinks=True), self.models)


@pytest.fixture(scope="session")
def registered(all_clips, models, tmp_path_factory):
    """Versions 1 and 3 are good and 2 is bad. There is no champion. Tests that change it use `site`."""
    root = tmp_path_factory.mktemp("site") / "งาน"
    (root / "data").mkdir(parents=True)
    splits = {"precise": all_clips[:2], "dev": all_clips[2:14], "calls": all_clips[14:]}
    for name, chosen in splits.items():
        rows = [
            {"audio_filepath": str(clip.path), "text": PRIVATE if name == "precise" else clip.text}
            for clip in chosen
        ]
        (root / f"data/{name}.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    settings = create_workspace(root, "demo", {})
    data = {"precise": ["data/precise.jsonl"], "dev": "data/dev.jsonl", "test": {"calls": "data/calls.jsonl"}}
    settings = settings.model_copy(update={"data": type(settings.data).model_validate(data)})
    site = Site(root, models)
    (out := site.workspace.artifact("raw_corpora")).mkdir(parents=True)
    read_corpora(Run(site.workspace, settings, out, print))
    site.limit(max_slowdown=1000)  # the speed budget has a test of its own
    assert [site.register(model) for model in ("good", "bad", "good")] == ["1", "2", "3"]
    return site


@pytest.fixture
def site(registered, tmp_path):
    return registered.copy(tmp_path / "copy")


@pytest.fixture(scope="session")
def server():
    """Runs a command on a free port of loopback, and gives its URL once /health answers."""

    @contextmanager
    def run(*command, cwd, **variables):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        environment = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}", **variables}
        line = [BIN / command[0], *map(str, command[1:]), "--port", str(port)]
        process = subprocess.Popen(line, cwd=cwd, env=environment, start_new_session=True)
        try:
            url, deadline = f"http://127.0.0.1:{port}", time.monotonic() + 240
            while not _answers(f"{url}/health"):
                assert process.poll() is None and time.monotonic() < deadline, f"{command} did not start"
                time.sleep(0.3)
            yield url, process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    return run


def _answers(url):
    with suppress(httpx2.HTTPError):
        return httpx2.get(url, trust_env=False).is_success


@pytest.fixture(scope="session")
def noises():
    rng, time = np.random.default_rng(0), np.arange(48_000) / 16_000
    return {
        "silence": np.zeros(48_000),
        "hum": 0.2 * np.sin(2 * np.pi * 50 * time) + 0.1 * np.sin(2 * np.pi * 150 * time),
        "hiss": rng.normal(0, 0.1, 48_000),
        "a minute of hiss": rng.normal(0, 0.05, 1_200_000),
        "nothing": np.zeros(0),
    }
