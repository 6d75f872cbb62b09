"""A workspace's paths."""

import functools
import shutil
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from ml.errors import UserError
from ml.files import LIBRARY
from ml.stages.params import read_settings
from ml.stages.settings import Settings

ARTIFACTS = "artifacts"


@dataclass(frozen=True)
class Workspace:
    root: Path

    @classmethod
    def find(cls) -> "Workspace | None":
        """The workspace that the current folder is in. Other DVC projects have a params.yaml too."""
        here = Path.cwd().resolve()
        candidates = (cls(folder) for folder in (here, *here.parents))
        return next((one for one in candidates if one.params.is_file() and one.dagster_home.is_dir()), None)

    @classmethod
    def current(cls) -> "Workspace":
        if workspace := cls.find():
            return workspace
        raise UserError(f"{Path.cwd()} is not in a workspace. Go to one, or make one with `ethai init DIR`.")

    def settings(self) -> Settings:
        return _settings(self.params, self.params.read_bytes())

    @property
    def params(self) -> Path:
        return self.root / "params.yaml"

    @property
    def dvc_lock(self) -> Path:
        return self.root / "dvc.lock"

    @property
    def history(self) -> Path:
        return self.root / "history"

    @property
    def dagster_home(self) -> Path:
        return self.root / ".dagster"

    @property
    def scratch(self) -> Path:
        """Caches, locks and unfinished outputs: all of it can be deleted between runs."""
        return self.root / ".ethai"

    @property
    def cache(self) -> Path:
        return self.scratch / "cache"

    @property
    def corpora_cache(self) -> Path:
        """What is known of each recording, and unpacked archives."""
        return self.cache / "corpora"

    @property
    def recordings_cache(self) -> Path:
        """What tells that the long recordings and their subtitles are as they were."""
        return self.cache / "recordings"

    @property
    def library(self) -> Path:
        """The `ml` package, by a path inside the workspace, so that `dvc.yaml` is the same anywhere."""
        return LIBRARY if LIBRARY.parent == self.root else self.scratch / "ml"

    @property
    def reports(self) -> Path:
        return self.root / "reports"

    def artifact(self, name: str) -> Path:
        """An asset's folder, or a file in one."""
        return self.root / ARTIFACTS / name

    def made(self, name: str) -> Path:
        """As `artifact`, for one that must exist already."""
        if not self.artifact(name).exists():
            raise UserError(f"{name.partition('/')[0]} has not been made yet. Run `ethai run` first.")
        return self.artifact(name)

    def set_aside(self, file: Path) -> Path:
        """Moves a file that is about to be replaced and that nothing could bring back. Returns where to."""
        folder = self.history / "set-aside" / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}"
        kept = folder / file.relative_to(self.root)
        kept.parent.mkdir(parents=True)
        shutil.move(file, kept)
        return kept.relative_to(self.root)


@functools.lru_cache(maxsize=4)
def _settings(path: Path, text: bytes) -> Settings:
    """Every stage asks several times, so each text is parsed once."""
    return read_settings(path)
