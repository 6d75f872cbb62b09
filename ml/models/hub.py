"""Pretrained transformers models, named by a folder or by their place on huggingface.co."""

from pathlib import Path

from huggingface_hub import snapshot_download
from huggingface_hub.errors import GatedRepoError, HfHubHTTPError, HFValidationError, LocalEntryNotFoundError

from ml.errors import UserError
from ml.files import read_json, write_json

_SOURCE = "source.json"
_SMALL_FILES = ["*.json", "*.txt", "*.model", "*.jinja"]


def fetch(name: str, revision: str | None = None, weights: bool = True) -> Path:
    """The folder that holds a model, downloaded if need be."""
    if Path(name).is_dir():
        return Path(name).resolve()
    try:
        patterns = [*_SMALL_FILES, "model.safetensors", "model-*.safetensors"] if weights else _SMALL_FILES
        folder = Path(snapshot_download(name, revision=revision, allow_patterns=patterns))
        if weights and not any(folder.glob("*.safetensors")):
            snapshot_download(name, revision=folder.name, allow_patterns="pytorch_model*.bin")
    except GatedRepoError:
        raise UserError(
            f"{name} is gated. Ask for access at https://huggingface.co/{name}, then run `hf auth login`."
        ) from None
    except (HfHubHTTPError, HFValidationError, LocalEntryNotFoundError) as error:
        raise UserError(
            f"The model {name} is not a folder here, and huggingface.co did not give it "
            f"({type(error).__name__}). Check its name, its revision and the network."
        ) from None
    return folder


def pin(name: str, revision: str | None, folder: Path) -> None:
    """Makes `folder` stand for a pretrained model at one commit, without a copy of its weights."""
    found = fetch(name, revision)
    source = {"name": str(found)} if Path(name).is_dir() else {"name": name, "revision": found.name}
    folder.mkdir(parents=True, exist_ok=True)
    write_json(folder / _SOURCE, source)


def weights_folder(folder: Path) -> Path:
    """`folder` itself, or the pretrained model that it stands for."""
    source = folder / _SOURCE
    return fetch(**read_json(source)) if source.exists() else folder
