"""What DVC writes down about stages: `dvc.lock` and the run cache. Here each file is written whole."""

import functools
import json
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import psutil
import xxhash
from dvc.schema import COMPILED_LOCKFILE_SCHEMA
from dvc.stage.cache import _get_cache_hash
from dvc.utils.serialize import dump_yaml, loads_yaml
from ruamel.yaml import YAMLError
from voluptuous import Invalid

from ml.files import read_json, written_whole
from ml.stages.workspace import ARTIFACTS, Workspace

Record = dict[str, Any]
"""A stage as `dvc.lock` has it: its `cmd`, `deps`, `params` and `outs`."""


def hashes(record: Record, side: str = "outs") -> dict[str, str]:
    return {item["path"]: item.get("md5", "") for item in record.get(side, ())}


def recipe(record: Record) -> list[Any]:
    """All that decides the outputs."""
    return [record["cmd"], hashes(record, "deps"), record.get("params"), sorted(hashes(record))]


def recipe_hash(record: Record) -> str:
    return xxhash.xxh3_128_hexdigest(json.dumps(recipe(record), sort_keys=True).encode())


def lineage(records: Mapping[str, Record], name: str) -> dict[str, Record]:
    """A stage and all that it builds on, each after those that it reads."""
    found: dict[str, Record] = {}

    def visit(stage: str) -> None:
        if stage in records and stage not in found:
            for path in hashes(records[stage], "deps"):
                if path.startswith(f"{ARTIFACTS}/"):
                    visit(path.split("/")[1])
            found[stage] = records[stage]

    visit(name)
    return found


@functools.lru_cache(maxsize=8)
def parsed(text: bytes) -> Any:
    """Each stage asks for the same long files. Callers share the answer, and must not change it."""
    return loads_yaml(text)


def read_lock(workspace: Workspace) -> dict[str, Record]:
    """Nothing if the file is damaged: the run cache knows the same."""
    return _locked(workspace) or {}


def write_lock(workspace: Workspace, records: Mapping[str, Record]) -> None:
    if records != (present := _locked(workspace)):
        if present is None:
            kept = workspace.set_aside(workspace.dvc_lock)
            print(f"dvc.lock is damaged, and is written again. The old one is {kept}.", file=sys.stderr)
        _write(workspace.dvc_lock, {"schema": "2.0", "stages": records})


def _locked(workspace: Workspace) -> dict[str, Record] | None:
    if not workspace.dvc_lock.exists():
        return {}
    try:
        COMPILED_LOCKFILE_SCHEMA(lock := parsed(workspace.dvc_lock.read_bytes()))
    except (YAMLError, Invalid):
        return None
    return dict(lock.get("stages", {}))


class RunCache:
    """Every record so far, by its recipe."""

    def __init__(self, repo: Any) -> None:
        self.folder = Path(repo.stage_cache.cache_dir)

    def add(self, record: Record) -> None:
        _write(self._folder_of(record) / _get_cache_hash(record), record)

    def like(self, record: Record) -> Iterator[Record]:
        """Those with the same recipe, the latest first."""
        paths = sorted(self._folder_of(record).glob("*"), key=lambda path: -path.stat().st_mtime)
        for path in paths:
            if found := _read_record(path):
                yield found
            else:
                path.unlink()  # `dvc repro` would stop at it

    def all(self) -> Iterator[Record]:
        return filter(None, map(_read_record, self.folder.glob("*/*/*")))

    def _folder_of(self, record: Record) -> Path:
        key = str(_get_cache_hash(dict(record), key=True))
        return self.folder / key[:2] / key


def _read_record(path: Path) -> Record | None:
    """Its name is its hash, which a half-written one fails."""
    try:
        record: Record = loads_yaml(path.read_bytes())
        return record if _get_cache_hash(record) == path.name else None
    except (YAMLError, AttributeError, TypeError):
        return None


def _write(path: Path, value: Any) -> None:
    with written_whole(path) as partial:
        dump_yaml(partial, plain(value))


def plain(value: Any) -> Any:
    """Without shared parts, for which YAML would write aliases."""
    return json.loads(json.dumps(value))


def clear_stale_claims(repo: Any) -> None:
    """Removes DVC's list of busy paths if a kill left it behind. The caller holds DVC's lock.

    DVC clears it only if it is whole and its process ids are free, which after a restart they may not be.
    """
    path = Path(repo.tmp_dir, "rwlock")
    if not path.exists():
        return
    try:
        claims = read_json(path)
        readers = (one for several in claims.get("read", {}).values() for one in several)
        pids = {claim["pid"] for claim in (*claims.get("write", {}).values(), *readers)}
    except ValueError:
        pids = set()
    if not any(_ran_at(pid, path.stat().st_mtime) for pid in pids):
        path.unlink()


def _ran_at(pid: int, time: float) -> bool:
    try:
        return bool(psutil.Process(pid).create_time() <= time + 1)  # start times are known to a second
    except psutil.Error:
        return psutil.pid_exists(pid)
