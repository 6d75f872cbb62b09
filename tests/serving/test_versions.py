"""What a registered version holds, and who can load it."""

import base64
import io
import json
import shutil
import subprocess
import sys
import zipfile
from importlib import metadata
from pathlib import Path

import httpx2
import pandas as pd
import pytest
import soundfile

from ml.errors import UserError
from ml.models import hub
from ml.models.voice import has_voice
from ml.planning.models import known_of
from ml.serving import registry
from ml.serving.card import model_card
from ml.serving.names import NAME
from ml.serving.registration import register_once
from ml.serving.store import connect, mlflow
from ml.serving.tracking import tracked
from ml.stages.settings import Pretrained
from ml.stages.workspace import LIBRARY


def predicted(model, clips):
    return list(model.predict(pd.DataFrame({"audio": [clip.path.read_bytes() for clip in clips]}))["text"])


def texts(clips):
    return [clip.text for clip in clips]


def test_versions_load_side_by_side_with_the_workspaces_data_gone(site, clips):
    assert site.register("llm") == "4"
    for folder in ("artifacts", "data"):
        shutil.rmtree(site.root / folder)
    good, bad, llm = (mlflow.pyfunc.load_model(f"models:/{NAME}/{number}") for number in (1, 2, 4))
    assert predicted(good, clips) == predicted(llm, clips) == texts(clips) != predicted(bad, clips)


def test_an_llm_that_was_named_by_its_folder_goes_into_the_version(site, models, clips):
    model = shutil.copytree(models["llm"], site.root / "model")
    llm = Path(shutil.move(model / "llm", site.root / "my llm"))
    hub.pin(str(llm), llm, site.root, model / "llm")
    number = site.register(model)
    shutil.rmtree(llm)
    assert predicted(mlflow.pyfunc.load_model(site.folder(number)), clips) == texts(clips)


def test_a_version_holds_no_transcript_and_a_synthetic_example(registered, all_clips):
    folder = registered.folder(1)
    held = {path.name for path in (folder / "artifacts").rglob("*") if path.is_file()}
    assert (registered.root / "artifacts/best_zipformer/labels.parquet").exists()
    assert held == {"model.json", "pieces.model", "weights.safetensors"}
    model = mlflow.pyfunc.load_model(folder)
    (audio,) = model.input_example["audio"]
    assert has_voice(soundfile.read(io.BytesIO(audio))[0])
    assert audio not in [clip.path.read_bytes() for clip in all_clips]
    assert list(model.predict(model.input_example)) == model.metadata.get_output_schema().input_names()


def test_the_wheel_installs_and_is_this_package(registered, tmp_path):
    folder = registered.folder(1)
    *pins, wheel = (folder / "requirements.txt").read_text().splitlines()
    assert {f"transformers=={metadata.version('transformers')}", f"av=={metadata.version('av')}"} <= set(pins)
    assert all("==" in pin and "+" not in pin and "pytest" not in pin for pin in pins)
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--no-compile"]
    subprocess.run([*pip, "--target", tmp_path, wheel], cwd=folder, check=True)
    assert (tmp_path / "bin/ethai").exists()
    for source in (*LIBRARY.rglob("*.py"), *LIBRARY.rglob("*.yaml"), *LIBRARY.rglob("*.html")):
        assert (tmp_path / source.relative_to(LIBRARY.parent)).read_bytes() == source.read_bytes()

    # An installed package, which has no pyproject.toml, builds the same wheel.
    build = "from ml.serving.wheel import *; assert LIBRARY.parent == Path.cwd(); build_wheel(Path('again'))"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True)
    again = tmp_path / "again" / Path(wheel).name
    assert zipfile.ZipFile(again).namelist() == zipfile.ZipFile(folder / wheel).namelist()


def test_the_same_model_is_registered_once(site):
    hashes = {"best_zipformer": site.version(1).tags["dvc.model"]}
    assert register_once(site.workspace, "best_zipformer", hashes, site.summary(), {}) == "1"
    assert registry.versions() == {"1", "2", "3"}


def test_a_version_of_the_first_release_loads_and_can_be_promoted(site, clips):
    """`format_1` is a folder as release 0.1.0 registered it, less its paths."""
    with tracked(site.workspace, "old", {}, {}) as run:
        mlflow.MlflowClient().log_artifacts(run.id, str(Path(__file__).with_name("format_1")), "model")
        mlflow.MlflowClient().create_model_version(NAME, f"{mlflow.get_run(run.id).info.artifact_uri}/model")
    assert predicted(mlflow.pyfunc.load_model(f"models:/{NAME}/4"), clips) == texts(clips)
    assert site.ethai("promote", 4).exit_code == 0
    assert site.ethai("transcribe", clips[0].path).stdout == f"{clips[0].text}\n"


def test_a_newer_format_asks_for_an_upgrade(site):
    described = site.folder(1) / "MLmodel"
    described.write_text(described.read_text().replace("format_version: 2", "format_version: 3"))
    with pytest.raises(UserError, match="Upgrade"):
        registry.load_registered(f"models:/{NAME}/1")


def test_the_card_is_the_description_and_travels_with_the_version(registered):
    card = registered.version(1).description
    assert card == (registered.folder(1) / "README.md").read_text()
    for fact in ("12.5% (10.0%–15.0%)", "34 s", "θ: none", "5eed5eed", "commit: ", "calls"):
        assert fact in card
    assert "commercial" not in card


def test_the_card_names_non_commercial_terms_and_keeps_names_as_text(registered):
    summary = registered.summary()
    summary["corpora"][0] |= {"layout": "msr86k", "licence": "CC-BY-NC-ND-4.0", "name": "a\n# <b>"}
    card = model_card(summary, [], {})
    assert "MSR-86K is for non-commercial use" in card and "For non-commercial use only" in card
    assert all(line.startswith("    ") for line in card.splitlines() if "<b>" in line)

    anchor = known_of("anchor", Pretrained(name="scb10x/monsoon-whisper-medium-gigaspeech2"))
    card = model_card(registered.summary(), [anchor], {})
    assert "GigaSpeech 2 is for non-commercial use" in card and anchor.name in card


def test_the_variable_may_name_the_workspaces_own_database(site, monkeypatch):
    monkeypatch.chdir(site.root)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///mlflow.db")
    assert site.folder(1).is_relative_to(site.root)


def test_one_workspaces_store_is_not_taken_for_the_next_ones(registered, site):
    connect(registered.workspace)
    site.move_champion(1)
    assert "champion" not in registered.aliases()


def test_mlflow_models_serve_answers_the_documented_request(site, server, clips):
    site.move_champion(1)
    command = ("mlflow", "models", "serve", "-m", f"models:/{NAME}@champion", "--env-manager", "local")
    audio = base64.b64encode(clips[0].path.read_bytes()).decode()
    with server(*command, cwd=site.root) as (url, _), httpx2.Client(trust_env=False, timeout=60) as client:

        def post(body):
            return client.post(f"{url}/invocations", json=body)

        expected = {"predictions": [{"text": clips[0].text, "fell_back": False}]}
        assert post({"dataframe_records": [{"audio": audio}]}).json() == expected
        assert post({"inputs": {"audio": [audio]}}).json() == expected
        assert post(json.loads((site.folder(1) / "serving_input_example.json").read_text())).is_success
        for form in ("inputs", "dataframe_records"):
            assert post({form: [{"audio": str(clips[0].path)}]}).status_code == 400
