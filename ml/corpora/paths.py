"""Audio paths as manifests write them. These run once a row, so they work on strings."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from ml.corpora.rows import BadRow
from ml.errors import UserError

_VIDEO = "mp4|m4v|webm|mkv|mov|avi|mpg|ts"
_EXTENSIONS = f"wav|wave|flac|mp3|ogg|oga|opus|m4a|aac|mka|aif|aiff|au|sph|wma|amr|caf|{_VIDEO}"
AUDIO_SUFFIX = rf"(?i)\.(?:{_EXTENSIONS})$"
AUDIO_NAME = re.compile(rf"(?i)[^\s(*]\.(?:{_EXTENSIONS})\b")
_AUDIO_SUFFIX = re.compile(AUDIO_SUFFIX)

SHELL_COMMAND = "the audio is a shell command, which is never run; convert it to a file"


def is_audio(name: str) -> bool:
    return _AUDIO_SUFFIX.search(name) is not None


def without_suffix(name: str) -> str:
    return _AUDIO_SUFFIX.sub("", name)


def absolute(root: Path, path: str) -> Path:
    """Links are kept, since a linked file's neighbours are beside the link."""
    return Path(os.path.normpath(root.resolve() / Path(path).expanduser()))


def tidy(written: object) -> str:
    """A row's path with forward slashes, and without padding or a leading `./`."""
    if not isinstance(written, str) or not (name := written.strip()):
        raise BadRow("no audio path")
    if "\0" in name:
        raise BadRow("the audio path holds a NUL character")
    return name.replace("\\", "/").removeprefix("./")


class AudioFolder:
    """Resolves a manifest's paths against the first of some folders that holds one of its files."""

    def __init__(self, *candidates: Path) -> None:
        self._prefixes = [f"{folder}/" for folder in dict.fromkeys(candidates)]
        self._real_folder = lru_cache(maxsize=4096)(os.path.realpath)

    def find(self, name: str) -> str:
        if name[0] == "/":
            return name
        if len(self._prefixes) > 1:
            holding = [prefix for prefix in self._prefixes if os.access(prefix + name, os.F_OK)]
            self._prefixes = holding[:1] or self._prefixes
        path = self._prefixes[0] + name
        if "./" in name:  # only the file system knows where `..` leads from a linked folder
            folder, _, file = path.rpartition("/")
            return f"{self._real_folder(folder)}/{file}"
        return path

    def find_all(self, names: pa.Array) -> pa.Array | None:
        """`find` for names without `..`; None if the first of them does not settle the folder."""
        is_absolute = pc.starts_with(names, "/")
        if is_absolute.false_count:
            self.find(names[pc.index(is_absolute, False).as_py()].as_py())
            if len(self._prefixes) > 1:
                return None
        return pc.if_else(is_absolute, names, pc.binary_replace_slice(names, 0, 0, self._prefixes[0]))


class AudioByStem:
    """The audio files below a folder, for manifests that give a name without its folder or extension."""

    def __init__(self, folder: Path) -> None:
        self._files: dict[str, list[str]] = {}
        for path in audio_files(folder):
            self._files.setdefault(without_suffix(path.rpartition("/")[2]), []).append(path)

    def find(self, name: str) -> tuple[str | None, str | None]:
        """The file, or the reason why there is none."""
        named = self._files.get(name.rpartition("/")[2], [])
        files = [path for path in named if without_suffix(path).endswith(f"/{name}")]
        if len(files) == 1:
            return files[0], None
        if files:
            return None, "several audio files have this name"
        return None, "missing audio file: none is named after this id"


@contextmanager
def explaining_locale() -> Iterator[None]:
    """Python cannot open a Thai path in a locale that has no Thai."""
    try:
        yield
    except UnicodeEncodeError as error:
        raise UserError(
            f"The path {error.object!r} cannot be written in {error.encoding}. "
            "Use a UTF-8 locale, or set PYTHONUTF8=1."
        ) from error


def printable(path: str) -> str:
    """A path that Arrow can hold, even where the file's name is not UTF-8."""
    return path.encode(errors="replace").decode()


def audio_files(folder: Path) -> Iterator[str]:
    return filter(is_audio, walk_files(folder))


def walk_files(folder: Path) -> Iterator[str]:
    """Every visible file below a folder, in the same order on any machine."""
    visited = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (f"{parent}/{name}" for name in sorted(names) if not name.startswith("."))
