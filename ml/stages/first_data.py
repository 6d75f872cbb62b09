"""What `ethai init` adds to the corpora: which are long recordings, and a dev set if none is given."""

from pathlib import Path
from typing import Any

from ml.corpora.hub import is_remote
from ml.corpora.settings import CorpusSource, from_options
from ml.corpora.split_files import DEFAULT_SHARE, Division, split_corpora
from ml.corpora.uncut import is_uncut
from ml.errors import UserError
from ml.stages.workspace import Workspace

SPLITS = "splits"

Data = dict[str, Any]
"""The `data` section, as it is written."""


def with_long_recordings_marked(data: Data, root: Path) -> Data:
    def marked(written: Any, role: str) -> Any:
        source = _source(written)
        return (
            source.model_dump(exclude_unset=True) | {"segment": True}
            if is_uncut(source, root, role)
            else written
        )

    found = {role: [marked(one, role) for one in data[role]] for role in ("precise", "weak") if role in data}
    return (
        data
        | found
        | ({"dev": marked(data["dev"], "dev")} if "dev" in data else {})
        | (
            {"test": {name: marked(one, "test") for name, one in data["test"].items()}}
            if "test" in data
            else {}
        )
    )


def divide_checked(data: Data, workspace: Workspace) -> tuple[Data, Division]:
    """Dev, and test if there is none, from the precise corpora. Their files have yet to be written."""
    sources = list(map(_source, data.get("precise", ())))
    if not sources or any(map(is_remote, sources)):
        why = "it is not split off a remote corpus" if sources else "it never comes from weak labels"
        raise UserError(
            f"Every choice is made on a dev set, and {why}. Name one with --dev, or add --precise."
        )
    shares = dict.fromkeys(["dev"] if data.get("test") else ["dev", "test"], DEFAULT_SHARE)
    division = split_corpora(sources, workspace.root, workspace.root / SPLITS / ".cache", shares)

    def written(name: str) -> Any:
        path = f"{SPLITS}/{name}.jsonl"
        return {"path": path, "segment": True} if any(source.segment for source in sources) else path

    return data | {
        "precise": [written("precise")],
        "dev": written("dev"),
        "test": data.get("test") or {"test": written("test")},
        # The weak corpora may hold the checked recordings too, and their speakers.
        "hold_out": ["clips", "recordings", *(["speakers"] if division.by == "speaker" else [])],
    }, division


def _source(written: Any) -> CorpusSource:
    return from_options(CorpusSource, **({"path": written} if isinstance(written, str) else written))
