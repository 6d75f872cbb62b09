"""The `model.json` that says what a saved model is, and in which version of the format."""

from pathlib import Path
from typing import Any

from ml.errors import UserError
from ml.files import read_json, write_json

FORMAT_VERSION = 2
DESCRIPTION = "model.json"


def write_description(folder: Path, kind: str, **fields: Any) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_json(folder / DESCRIPTION, {"format_version": FORMAT_VERSION, "kind": kind, **fields})


def is_described(folder: Path) -> bool:
    """Other tools write a `model.json` too."""
    path = folder / DESCRIPTION
    return path.is_file() and {"format_version", "kind"} <= set(read_json(path))


def read_description(folder: Path) -> dict[str, Any]:
    description: dict[str, Any] = read_json(folder / DESCRIPTION)
    if description["format_version"] > FORMAT_VERSION:
        raise UserError(f"{folder} was saved by a newer EThai-ASR. Upgrade to load it.")
    if description["format_version"] == 1 and description["kind"] == "speech_llm":
        theta = description.pop("theta")
        description |= {"compression": None if theta is None else {"strategy": "cosine", "theta": theta}}
        description |= {"hints": False, "draft": True, "draft_bonus": 0.0}
    return description
