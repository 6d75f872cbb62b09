"""Files and folders: writing them whole, and telling them apart."""

import json
import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import xxhash

LIBRARY = Path(__file__).resolve().parent

_BLOCK_BYTES = 1 << 22


@contextmanager
def written_whole(path: Path, rename: Callable[[Path], str] | None = None) -> Iterator[Path]:
    """Yields a path to write to, which replaces `path` only if the writing succeeds.

    `rename` gives it another name, from what was written.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        yield partial
        flush(partial)
        partial.replace(path.with_name(rename(partial)) if rename else path)
    finally:
        partial.unlink(missing_ok=True)


def flush(path: Path) -> None:
    """Or a machine that loses power could keep a file's name and not its bytes."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_json(path: Path, value: Any) -> None:
    path.write_text(json.dumps(value, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def flattened(document: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value of a JSON or YAML file, under its dotted key."""
    for key, value in document.items():
        if isinstance(value, Mapping) and value:
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def digest(paths: Iterable[Path], pattern: str = "*") -> str:
    """A hash of the bytes of files, and of the files in folders that match `pattern` and are not hidden."""
    state = xxhash.xxh3_64()
    for path in paths:
        for file in _files_in(path, pattern) if path.is_dir() else [path]:
            with file.open("rb") as stream:
                while block := stream.read(_BLOCK_BYTES):
                    state.update(block)
    return state.hexdigest()


def code_digest(parts: Iterable[str] = (".",)) -> str:
    """A hash of some of this library's modules and packages."""
    return digest((LIBRARY / part for part in parts), "*.py")


def _files_in(folder: Path, pattern: str) -> Iterator[Path]:
    for path in sorted(folder.rglob(pattern)):
        if path.is_file() and not any(part.startswith(".") for part in path.relative_to(folder).parts):
            yield path
