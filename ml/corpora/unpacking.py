"""Audio that arrives inside archives or Parquet files is written to the cache once."""

import os
import shutil
import tarfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import xxhash
from filelock import FileLock
from tqdm import tqdm

from ml.corpora.listing import Request
from ml.corpora.paths import is_audio
from ml.errors import UserError


def unpacked_folder(container: Path, request: Request) -> Path:
    """Named from within the workspace where possible, so that moving the workspace renames nothing."""
    assert request.cache is not None
    name = str(container).removeprefix(f"{request.root}/")
    return request.cache / "unpacked" / xxhash.xxh3_64_hexdigest(os.fsencode(name))


@contextmanager
def unpacking(container: Path, folder: Path) -> Iterator[bool]:
    """Yields whether `container` has yet to be written into `folder`, and records when it has been."""
    folder.mkdir(parents=True, exist_ok=True)
    status = container.stat()
    marker, version = folder / f".{container.name}.done", f"{status.st_size} {status.st_mtime_ns}"
    with FileLock(folder / ".lock"):
        needed = not marker.is_file() or marker.read_text() != version
        if needed and shutil.disk_usage(folder).free < status.st_size:
            raise UserError(
                f"There is no room in {folder} to unpack {container}. Free some space, "
                "or unpack the corpus on a larger disk and name that."
            )
        yield needed
        if needed:
            marker.write_text(version)


class ArchivedAudio:
    """Finds audio in a folder or, failing that, in its tar archives, which are unpacked at first need.

    Members are known by base name alone, and `place` says where in the folder such a name belongs.
    """

    def __init__(
        self, folder: Path, archives: Sequence[Path], request: Request, place: Callable[[str], str] = str
    ) -> None:
        self._folder, self._request, self._place = folder, request, place
        self._archives = archives if request.cache else ()
        self._unpacked: Path | None = None

    def find(self, name: str) -> str:
        place = self._place(name)
        path = f"{self._folder}/{place}"
        if not self._archives or os.access(path, os.F_OK):
            return path
        if self._unpacked is None:
            self._unpacked = unpacked_folder(self._folder, self._request)
            for archive in tqdm(self._archives, desc="Unpacking", unit="archive", delay=2, disable=None):
                with unpacking(archive, self._unpacked) as needed:
                    if needed:
                        self._unpack(archive, self._unpacked)
        return f"{self._unpacked}/{place}"

    def _unpack(self, archive: Path, folder: Path) -> None:
        try:
            with tarfile.open(archive, "r|*") as members:
                for member in members:
                    name = member.name.rpartition("/")[2]
                    if member.isfile() and is_audio(name) and not name.startswith("."):
                        members.extract(member.replace(name=self._place(name)), folder, filter="data")
        except (tarfile.TarError, EOFError, zlib.error) as error:
            raise UserError(f"{archive} is damaged or incomplete ({error}). Download it again.") from error
