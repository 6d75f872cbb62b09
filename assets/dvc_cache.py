"""The bytes in DVC's cache. DVC trusts any read-only file there, so they are checked here before use."""

import json
import os
import shutil
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from dvc_data.hashfile.build import build
from dvc_data.hashfile.hash import hash_file
from dvc_objects.fs.utils import copyfile

from ml.files import written_whole

# A smaller file is copied, so that an edit of it cannot reach the cache.
LINKED_BYTES = 1 << 20

Listing = dict[str, str]
"""An output's files: the path within it, which is empty for a lone file → the hash."""


class DvcCache:
    def __init__(self, repo: Any) -> None:
        self.repo, self.objects = repo, repo.cache.local
        chosen = repo.config["cache"].get("type")
        self.may_link = not chosen or "hardlink" in chosen

    def path(self, md5: str) -> Path:
        return Path(self.objects.oid_to_path(md5))

    def listing(self, md5: str) -> Listing | None:
        if not md5.endswith(".dir"):
            return {"": md5}
        if not self.is_sound(md5, reread=True):
            return None
        return {file["relpath"]: file["md5"] for file in json.loads(self.path(md5).read_bytes())}

    def parts(self, md5: str) -> set[str]:
        """The hashes of all that an output is stored as, so far as they are known."""
        return {md5, *(self.listing(md5) or {}).values()}

    def lists(self, outputs: Iterable[str]) -> bool:
        """Whether every file of these is here. None is read."""
        return all(self.path(part).exists() for md5 in outputs for part in self.parts(md5))

    def holds(self, md5: str, reread: bool = False) -> bool:
        """Whether an output is whole. Unless `reread`, a file of unchanged size and time is trusted."""
        return all([self.is_sound(part, reread) for part in self.parts(md5)])  # noqa: C419 (finds each one)

    def is_sound(self, md5: str, reread: bool) -> bool:
        """A damaged file is removed, or it would stand in the way of a good copy."""
        path = self.path(md5)
        if not path.is_file():
            return False
        if self.hash_of_file(path, reread) == md5.removesuffix(".dir"):
            return True
        print(f"{os.path.relpath(path)} in DVC's cache is damaged, and is not used.", file=sys.stderr)
        path.unlink()
        return False

    def hash_of_file(self, path: Path, reread: bool = False) -> str:
        fs, state = self.repo.fs, self.repo.state
        _, found = hash_file(str(path), fs, "md5", None if reread else state)
        if reread:
            state.save(str(path), fs, found)
        return str(found.value).removesuffix(".dir")

    def hash_of(self, output: Path, reread: bool = False) -> str | None:
        if not output.exists():
            return None
        for file in files_in(output) if reread else ():
            self.hash_of_file(file, reread=True)
        return str(self._survey(output).oid)

    def store(self, output: Path) -> None:
        found = self._survey(output)
        is_folder = found.hash_info.isdir
        files = {"/".join(key): one.value for key, _, one in found} if is_folder else {"": found.oid}
        for name, md5 in files.items():
            if not self.is_sound(md5, reread=True):
                self.objects.makedirs(str(self.path(md5).parent))
                self._place(output / name, self.path(md5))
                self.objects.protect(str(self.path(md5)))
        if is_folder and not self.is_sound(found.oid, reread=True):
            self.objects.add_bytes(found.oid, found.as_bytes())
            self.objects.protect(str(self.path(found.oid)))

    def secure(self, md5: str, output: Path, reread: bool = False) -> bool:
        """Whether `output` has this hash. If so, the cache now holds it too."""
        if self.hash_of(output, reread) != md5:
            return False
        if not self.holds(md5, reread):
            # `dvc checkout` copies a damaged file, and remembers the hash that it should have had.
            if self.hash_of(output, reread=True) != md5:
                return False
            self.store(output)
        return True

    def check_out(self, md5: str, output: Path) -> None:
        """Replaces `output` whole. The caller has seen that the cache holds it."""
        new = output.with_name(f".{output.name}.new")
        remove(new)
        for name, part in (self.listing(md5) or {}).items():
            self._place(self.path(part), new / name)
        remove(output)
        new.rename(output)

    def share(self, md5: str, output: Path) -> None:
        """Turns each large file that is a copy of one in the cache into a link to that."""
        for name, part in (self.listing(md5) or {}).items():
            file, stored = output / name, self.path(part)
            if self._is_for_linking(file) and stored.exists() and not file.samefile(stored):
                link = output.with_name(f".{output.name}.link")
                link.unlink(missing_ok=True)
                with suppress(OSError):  # the cache is on another disk, or this one has no links
                    link.hardlink_to(stored)
                if link.exists() and self.is_sound(part, reread=True):
                    self.objects.protect(str(stored))
                    link.replace(file)
                link.unlink(missing_ok=True)

    def _place(self, source: Path, target: Path) -> None:
        with written_whole(target) as partial:
            if self._is_for_linking(source):
                with suppress(OSError):
                    partial.hardlink_to(source.resolve())
                    self.objects.protect(str(partial))
            if not partial.exists():
                copyfile(str(source), str(partial))

    def _is_for_linking(self, file: Path) -> bool:
        return self.may_link and file.stat().st_size >= LINKED_BYTES

    def _survey(self, output: Path) -> Any:
        repo = self.repo
        return build(self.objects, str(output), repo.fs, "md5", dry_run=True, ignore=repo.dvcignore)[2]


def files_in(path: Path) -> list[Path]:
    return [path] if path.is_file() else sorted(filter(Path.is_file, path.rglob("*")))


def remove(path: Path) -> None:
    """It disappears whole, even if this is cut short."""
    if path.is_dir() and not path.is_symlink():
        old = path.with_name(f".{path.name}.old")
        shutil.rmtree(old, ignore_errors=True)
        shutil.rmtree(path.rename(old))
    else:
        path.unlink(missing_ok=True)
