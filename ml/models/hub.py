"""Pretrained models, named by a folder or by their place on huggingface.co."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from huggingface_hub import errors, is_offline_mode, list_repo_files, snapshot_download

from ml.errors import UserError
from ml.files import digest, read_json, write_json

SOURCE, CONFIG = "source.json", "config.json"
SMALL_FILES = ["*.json", "*.txt", "*.model", "*.jinja"]
SAFE_WEIGHTS, PICKLED_WEIGHTS = ["model.safetensors", "model-*.safetensors"], ["pytorch_model*.bin"]
# For `from_pretrained`, which would download and run kernels from the hub at revisions that nothing records.
INSTALLED_CODE_ONLY: dict[str, Any] = {"use_kernels": False}


@contextmanager
def plain_errors(name: str) -> Iterator[None]:
    try:
        yield
    except errors.GatedRepoError:
        raise UserError(
            f"{name} is gated. Ask for access at https://huggingface.co/{name}, then run `hf auth login`."
        ) from None
    except (
        errors.HTTPError,
        errors.HFValidationError,
        errors.LocalEntryNotFoundError,
        errors.OfflineModeIsEnabled,
    ) as error:
        raise UserError(
            f"The model {name} is not a folder here, and huggingface.co did not give it "
            f"({type(error).__name__}). Check its name, its revision and the network."
        ) from None


def list_files(name: str, revision: str | None) -> list[str]:
    """Under HF_HUB_OFFLINE, those that were downloaded before."""
    if is_offline_mode():
        folder = download(name, revision, [])
        return [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]
    with plain_errors(name):
        return list_repo_files(name, revision=revision)


def download(name: str, revision: str | None, patterns: list[str]) -> Path:
    """The folder of one commit, which is named after it."""
    with plain_errors(name):
        return Path(snapshot_download(name, revision=revision, allow_patterns=patterns))


def fetch(name: str, revision: str | None = None) -> Path:
    """The folder that holds a transformers model, downloaded if need be."""
    if Path(name).is_dir():
        return Path(name).resolve()
    folder = download(name, revision, [*SMALL_FILES, *SAFE_WEIGHTS])
    if not any(folder.glob("*.safetensors")):
        download(name, folder.name, PICKLED_WEIGHTS)
    return folder


def pin(name: str, found: Path, root: Path, folder: Path) -> None:
    """Makes `folder` stand for the model that was `found` under `name`, without a copy of its weights."""
    folder.mkdir(parents=True, exist_ok=True)
    if Path(name).is_dir():
        path = found.relative_to(root) if found.is_relative_to(root) else found  # it moves with the workspace
        write_json(folder / SOURCE, {"folder": str(path), "digest": digest([found])})
    else:
        write_json(folder / SOURCE, {"name": name, "revision": found.name})


def pinned(folder: Path) -> tuple[str, str | None]:
    """The name and revision that `folder` stands for: its own path, if it holds the weights itself."""
    if not (folder / SOURCE).exists():
        return str(folder), None
    source = read_json(folder / SOURCE)
    if "name" in source:
        return source["name"], source["revision"]
    # The workspace is above the saved model or, where MLflow has copied that away, around the current folder.
    roots = (*folder.resolve().parents, Path.cwd(), *Path.cwd().parents)
    for candidate in dict.fromkeys(root / source["folder"] for root in roots):
        if candidate.is_dir() and digest([candidate]) == source["digest"]:
            return str(candidate), None
    raise UserError(
        f"{source['folder']}, which this model builds on, is gone or has changed. "
        "Put it back, or run the pipeline again."
    )
