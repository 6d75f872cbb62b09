"""Writes the folder that is registered as a version: an MLflow pyfunc that needs no workspace."""

import shutil
import tempfile
from pathlib import Path

from ml.files import read_json
from ml.models import hub
from ml.serving.example import example_input
from ml.serving.predicting import FORMAT_VERSION
from ml.serving.store import mlflow
from ml.serving.wheel import build_wheel, pinned_requirements
from ml.stages.running import FIGURES

CARD = "README.md"

_NOT_THE_MODEL = ("*.parquet", FIGURES)  # tables hold the user's transcripts
_WHEELS = "wheels"


def write_bundle(model: Path, card: str, out: Path) -> None:
    types = mlflow.types
    signature = mlflow.models.ModelSignature(
        types.Schema([types.ColSpec("binary", "audio")]),
        types.Schema([types.ColSpec("string", "text"), types.ColSpec("boolean", "fell_back")]),
    )
    with tempfile.TemporaryDirectory(dir=out.parent) as scratch:
        weights, wheel = Path(scratch, "model"), build_wheel(Path(scratch, _WHEELS))
        _copy_weights(model, weights)
        mlflow.pyfunc.save_model(
            str(out),
            python_model=str(Path(__file__).with_name("pyfunc.py")),
            artifacts={"model": str(weights)},
            model_config={"format_version": FORMAT_VERSION, "precision": "auto"},
            signature=signature,
            input_example=example_input(),
            # MLflow installs these from within the version's folder.
            pip_requirements=[*pinned_requirements(_extra(model)), f"{_WHEELS}/{wheel.name}"],
        )
        shutil.move(wheel.parent, out / _WHEELS)
    (out / CARD).write_text(card, encoding="utf-8")


def _copy_weights(model: Path, out: Path) -> None:
    """An LLM from huggingface.co stays there, at its commit. One from a folder is taken along."""
    shutil.copytree(model, out, ignore=shutil.ignore_patterns(*_NOT_THE_MODEL), copy_function=shutil.copyfile)
    for source in model.rglob(hub.SOURCE):
        name, revision = hub.pinned(source.parent)
        if revision is None:
            folder, copy = Path(name), out / source.parent.relative_to(model)
            weights = hub.SAFE_WEIGHTS if any(folder.glob("*.safetensors")) else hub.PICKLED_WEIGHTS
            for pattern in (*hub.SMALL_FILES, *weights):
                for file in folder.glob(pattern):
                    shutil.copyfile(file, copy / file.name)
            (copy / hub.SOURCE).unlink()


def _extra(model: Path) -> str:
    """The package's optional dependencies that the model cannot load without."""
    return "four-bit" if any(read_json(path)["four_bit"] for path in model.glob("llm/memory.json")) else ""
