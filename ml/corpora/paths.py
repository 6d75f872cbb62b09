"""Audio paths as manifests write them. These run once a row, so they work on strings."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from ml.corpora.rows import BadRow

_EXTENSIONS = "wav|wave|flac|mp3|ogg|oga|opus|m4a|aac|mp4|webm|mkv|mka|mov|aif|aiff|au|sph|wma|amr|caf"
AUDIO_SUFFIX = rf"(?i)\.(?:{_EXTENSIONS})$"
AUDIO_NAME = re.compile(rf"(?i)\.(?:{_EXTENSIONS})\b")
_AUDIO_SUFFIX = re.compile(AUDIO_SUFFIX)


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

    def find(self, name: str) -> str:
        if name[0] == "/":
            return name
        if len(self._prefixes) > 1:
            holding = [prefix for prefix in self._prefixes if Path(prefix + name).exists()]
            self._prefixes = holding[:1] or self._prefixes
        path = self._prefixes[0] + name
        if "./" in name:  # only the file system knows where `..` leads from a linked folder
            return str(Path(path).parent.resolve() / Path(path).name)
        return path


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
