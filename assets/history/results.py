"""The folder `history`: a JSON file for each result, and each version of the files that a user writes."""

import functools
import json
import sys
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

import xxhash
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from assets.dvc_records import Record, hashes, recipe_hash
from ml.errors import UserError
from ml.files import written_whole
from ml.stages.workspace import Workspace

FORMAT_VERSION = 1
PARAMS = "params.yaml"
ID_CHARS = 8

Kind = Literal["run", "saved"]
"""`saved` is a workspace as it stood, whose settings may never have been run."""


class Result(BaseModel):
    """Outputs that belong together. It grows as further stages finish."""

    model_config = ConfigDict(frozen=True)

    format_version: Literal[1] = 1
    id: str = Field(pattern=rf"^[0-9a-f]{{{ID_CHARS}}}$")
    kind: Kind
    time: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))
    files: dict[str, str]  # path → name in `history/files`
    stages: dict[str, Record]
    cer: dict[str, dict[str, float]] = Field(default_factory=dict)  # by model and set; the final model last

    @property
    def outputs(self) -> set[str]:
        return {md5 for record in self.stages.values() for md5 in hashes(record).values()}

    @property
    def recipes(self) -> set[str]:
        return set(map(recipe_hash, self.stages.values()))

    def holds(self, stages: Mapping[str, Record], files: Mapping[str, str] | None = None) -> bool:
        return stages.items() <= self.stages.items() and (files or {}).items() <= self.files.items()

    def agrees_with(self, stages: Mapping[str, Record], files: Mapping[str, str]) -> bool:
        return _agree(self.stages, stages) and _agree(self.files, files)


def _agree(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> bool:
    return all(ours[key] == theirs[key] for key in ours.keys() & theirs.keys())


def name_of(content: bytes) -> str:
    return xxhash.xxh3_128_hexdigest(content)


def new_id(*contents: Any) -> str:
    return name_of(json.dumps(contents, sort_keys=True).encode())[:ID_CHARS]


class History:
    def __init__(self, workspace: Workspace) -> None:
        self.folder = workspace.history

    def results(self) -> list[Result]:
        """The oldest first."""
        found = (_read(path, path.stat().st_mtime_ns, path.stat().st_size) for path in self._paths())
        return sorted(filter(None, found), key=lambda result: result.time)

    def is_empty(self) -> bool:
        return not self._paths()

    def write(self, result: Result) -> None:
        self.folder.mkdir(exist_ok=True)
        (self.folder / ".gitignore").write_text("*\n")  # past settings may hold a password
        with written_whole(self.folder / f"{result.id}.json") as partial:
            partial.write_text(result.model_dump_json(indent=1) + "\n", encoding="utf-8")

    def file(self, name: str) -> Path:
        return self.folder / "files" / name

    def has(self, name: str) -> bool:
        return self.file(name).is_file() and name_of(self.file(name).read_bytes()) == name

    def read(self, name: str) -> bytes:
        if not self.has(name):
            raise UserError(f"{self.file(name)} is damaged or gone. `ethai pull` or a backup may have it.")
        return self.file(name).read_bytes()

    def keep(self, content: bytes) -> None:
        if not self.has(name := name_of(content)):
            with written_whole(self.file(name)) as partial:
                partial.write_bytes(content)

    def _paths(self) -> list[Path]:
        return list(self.folder.glob("[!.]*.json"))


def parse_result(text: bytes, origin: object) -> Result | None:
    try:
        written = json.loads(text)
        if written["format_version"] > FORMAT_VERSION:
            raise UserError(f"{origin} was written by a newer EThai-ASR. Upgrade to use it.")
        return Result.model_validate(written)
    except (ValueError, KeyError, TypeError):
        print(f"{origin} is damaged, and is left out of the history.", file=sys.stderr)
        return None


@functools.lru_cache(maxsize=4096)
def _read(path: Path, *stamp: int) -> Result | None:
    return parse_result(path.read_bytes(), path)
