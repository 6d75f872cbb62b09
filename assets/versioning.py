"""Says whether a stage is up to date, and records what it wrote, in DVC's own files.

`dvc repro` would start a new Python for each stage. These are the steps that it takes around one,
in an order that a kill may cut anywhere.
"""

import json
import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any

from dvc.dvcfile import load_file
from dvc.exceptions import DvcException
from dvc.repo import Repo, lock_repo
from dvc.stage.loader import StageLoader
from dvc.stage.serialize import to_single_stage_lockfile

from assets.dvc_cache import DvcCache, files_in
from assets.dvc_records import (
    Record,
    RunCache,
    clear_stale_claims,
    hashes,
    parsed,
    plain,
    read_lock,
    recipe,
    recipe_hash,
    write_lock,
)
from ml.errors import UserError
from ml.files import written_whole
from ml.stages.workspace import ARTIFACTS, Workspace


class Versions:
    """A workspace's DVC repository. Whoever changes it holds `locked`."""

    def __init__(self, workspace: Workspace, repo: Any) -> None:
        self.workspace, self.repo = workspace, repo
        self.cache, self.runs = DvcCache(repo), RunCache(repo)

    @contextmanager
    def locked(self) -> Iterator[None]:
        with lock_repo(self.repo):
            clear_stale_claims(self.repo)
            yield

    def outputs(self, record: Record) -> list[tuple[str, Path]]:
        return [(md5, self.workspace.root / path) for path, md5 in hashes(record).items()]

    def is_in_place(self, record: Record, reread: bool = False) -> bool:
        return all([self.cache.secure(*output, reread) for output in self.outputs(record)])  # noqa: C419

    def check_out(self, record: Record) -> bool:
        """Changes nothing unless every byte is at hand."""
        lacking = [output for output in self.outputs(record) if not self.cache.secure(*output, reread=True)]
        if not all(self.cache.holds(md5, reread=True) for md5, _ in lacking):
            return False
        for output in lacking:
            self.cache.check_out(*output)
        return True

    def share(self, record: Record) -> None:
        for output in self.outputs(record):
            self.cache.share(*output)

    def rescue(self, record: Record) -> None:
        """Before outputs are replaced: stores them, or sets aside their files that no run wrote."""
        for md5, output in self.outputs(record):
            if output.exists() and not self.cache.secure(md5, output, reread=True):
                written = self.cache.parts(md5)
                for file in files_in(output):
                    found = self.cache.hash_of_file(file)
                    if found in written:
                        self.cache.store(file)
                    elif not self.cache.path(found).exists():
                        name, kept = file.relative_to(self.workspace.root), self.workspace.set_aside(file)
                        print(f"{name} is damaged or was edited. It is now {kept}.", file=sys.stderr)


class VersionedStage:
    def __init__(self, versions: Versions, name: str) -> None:
        self.versions, self.workspace, self.name = versions, versions.workspace, name
        path = self.workspace.root / "dvc.yaml"
        described = plain(parsed(path.read_bytes())["stages"].get(name))
        if not described:
            raise UserError(f"dvc.yaml has no stage {name}. Run `ethai run` first.")
        described["deps"] = [dep.replace(r"\${", "${") for dep in described["deps"]]
        self.stage = StageLoader.load_stage(load_file(versions.repo, str(path)), name, described)
        for item in (*self.stage.deps, *self.stage.outs):
            if item not in self.stage.params:
                item.hash_name = "md5"  # or DVC first hashes everything as its version 2 did
        self._receipt = self.workspace.scratch / "unrecorded" / name

    def is_fresh(self) -> bool:
        with self.versions.locked():
            self.note_inputs()
            record = self._locked()
            if not (record and self._fits(record) and self.versions.is_in_place(record)):
                return False
            self.versions.share(record)
            return True

    def restore(self) -> bool:
        """Brings back the output of any earlier run with the same inputs, settings and code."""
        with self.versions.locked():
            self.note_inputs()
            if self._receipt.exists() and self._receipt.read_text() == self._state():
                self.record()
                return True
            locked = self._locked()
            self.versions.rescue(locked or {})
            for record in [*filter(None, [locked]), *self.versions.runs.like(self._record())]:
                if self._fits(record) and self.versions.check_out(record):
                    self._write_down(record)
                    return True
        return False

    def note_inputs(self) -> dict[str, str]:
        """Each file's hash. Taken before the stage runs, so that an edit meanwhile leaves it stale."""
        self.stage.save_deps()
        return hashes(self._record(), "deps")

    def require_sound(self, inputs: Iterable[str]) -> None:
        """Reads every byte of these paths in `artifacts`, which is quick beside running a stage on them."""
        cache, records = self.versions.cache, read_lock(self.workspace)
        for path in inputs:
            stage, _, part = path.partition("/")
            md5 = hashes(records.get(stage, {})).get(f"{ARTIFACTS}/{stage}")
            for name, expected in ((md5 and cache.listing(md5)) or {}).items():
                file = self.workspace.artifact(stage) / name
                if Path(name).is_relative_to(part) and (
                    not file.is_file() or cache.hash_of_file(file, reread=True) != expected
                ):
                    raise UserError(
                        f"{ARTIFACTS}/{stage}/{name}, which {self.name} reads, is damaged or was edited. "
                        "Run `ethai run`, which mends it."
                    )

    def recipe_hash(self) -> str:
        """Of the inputs, settings and code, as they were last noted."""
        return recipe_hash(self._record())

    def output_hash(self) -> str:
        return str(self.stage.outs[0].get_hash().value)

    def record(self) -> None:
        """Hashing and storing take a while. If they are cut short, the receipt saves running it again."""
        with written_whole(self._receipt) as partial:
            partial.write_text(self._state())
        with self.versions.locked():
            self.stage.save_outs()
            for out in self.stage.outs:
                self.versions.cache.store(Path(out.fs_path))
            self._write_down(self._record())
        self._receipt.unlink()

    def _write_down(self, record: Record) -> None:
        self.versions.runs.add(record)
        write_lock(self.workspace, read_lock(self.workspace) | {self.name: record})
        self.versions.share(record)

    def _locked(self) -> Record | None:
        return read_lock(self.workspace).get(self.name)

    def _record(self) -> Record:
        record: Record = plain(to_single_stage_lockfile(self.stage))
        return record

    def _fits(self, record: Record) -> bool:
        return recipe(record) == recipe(self._record())

    def _state(self) -> str:
        files = (file for out in self.stage.outs for file in files_in(Path(out.fs_path)))
        stats = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        return json.dumps([self.recipe_hash(), stats])


@contextmanager
def open_versions(workspace: Workspace) -> Iterator[Versions]:
    logging.getLogger("dvc").setLevel(logging.ERROR)  # which also hides its progress bars
    try:
        # DVC counts some paths from the current folder.
        with chdir(workspace.root), Repo(str(workspace.root), _wait_for_lock=True) as repo:
            yield Versions(workspace, repo)
    except DvcException as error:
        raise UserError(f"DVC failed: {error}") from error


@contextmanager
def versioned(workspace: Workspace, name: str) -> Iterator[VersionedStage]:
    with open_versions(workspace) as versions:
        yield VersionedStage(versions, name)
