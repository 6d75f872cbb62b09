"""Asks DVC whether a stage is up to date, and records what it wrote.

`dvc repro` would start a new Python for each stage. These are the steps that it takes around one.
"""

import logging
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from typing import Any

from dvc.exceptions import DvcException
from dvc.repo import Repo, lock_repo
from dvc.stage.cache import RunCacheNotFoundError

from ml.errors import UserError
from ml.stages.workspace import Workspace


class VersionedStage:
    def __init__(self, repo: Any, name: str) -> None:
        self.repo = repo
        self.stage = repo.stage.load_one(path=f"{repo.root_dir}/dvc.yaml", name=name)

    def is_fresh(self) -> bool:
        with lock_repo(self.repo):
            return not self.stage.changed()

    def restore(self) -> bool:
        """Brings back the output of any earlier run with the same inputs, settings and code."""
        with lock_repo(self.repo):
            try:
                self.repo.stage_cache.restore(self.stage)
            except RunCacheNotFoundError:
                return False
        self.note_inputs()
        self.record()
        return True

    def note_inputs(self) -> dict[str, str]:
        """Each file's hash. Taken before the stage runs, so that an edit meanwhile leaves it stale."""
        self.stage.save_deps()
        return {dep.def_path: dep.hash_info.value for dep in self.stage.deps if dep.hash_info.name == "md5"}

    def output_hash(self) -> str:
        return str(self.stage.outs[0].get_hash().value)

    def record(self) -> None:
        with lock_repo(self.repo):
            self.stage.save_outs()
            self.stage.md5 = self.stage.compute_md5()
            self.stage.commit()
            self.repo.stage_cache.save(self.stage)
            self.stage.dump(update_pipeline=False)


@contextmanager
def versioned(workspace: Workspace, name: str) -> Iterator[VersionedStage]:
    logging.getLogger("dvc").setLevel(logging.ERROR)  # which also hides its progress bars
    try:
        # Its run cache counts paths from the current folder.
        with chdir(workspace.root), Repo(str(workspace.root), _wait_for_lock=True) as repo:
            yield VersionedStage(repo, name)
    except DvcException as error:
        raise UserError(f"DVC cannot version {name}: {error}") from error
