"""Pretrained models, named by a folder or by their place on huggingface.co."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import errors, list_repo_files, snapshot_download

from ml.errors import UserError
from ml.files import digest, read_json, write_json

SOURCE = "source.json"
SMALL_FILES = ["*.json", "*.txt", "*.model", "*.jinja"]
SAFE_WEIGHTS, PICKLED_WEIGHTS = ["model.safetensors", "model-*.safetensors"], ["pytorch_model*.bin"]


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


def pin(name: str, found: Path, folder: Path) -> None:
    """Makes `folder` stand for the model that was `found` under `name`, without a copy of its weights."""
    folder.mkdir(parents=True, exist_ok=True)
    if Path(name).is_dir():  # the digest makes later stages stale when the user's files change
        write_json(folder / SOURCE, {"name": str(found), "revision": None, "digest": digest([found])})
    else:
        write_json(folder / SOURCE, {"name": name, "revision": found.name})


def pinned(folder: Path) -> tuple[str, str | None]:
    """The name and revision that `folder` stands for: its own path, if it holds the weights itself."""
    if not (folder / SOURCE).exists():
        return str(folder), None
    source = read_json(folder / SOURCE)
    return source["name"], source["revision"]
