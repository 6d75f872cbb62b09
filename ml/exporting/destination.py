"""What an export may replace, and how a folder takes its place whole."""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from ml.errors import UserError

_MARKER = ".ethai-export"  # lists what the export put at its top level


def require_replaceable(out: Path, is_folder: bool, force: bool) -> None:
    if not out.exists():
        return
    if not is_folder and not out.is_file():
        raise UserError(f"{out} is not a file, and this layout is one. Name a file.")
    if is_folder and not (out / _MARKER).is_file():
        raise UserError(f"{out} exists and is not an earlier export's folder. Name a new folder.")
    if not force:
        raise UserError(f"{out} exists. Name another {'folder' if is_folder else 'file'}, or add --force.")
    if is_folder and (added := _visible(out) - set((out / _MARKER).read_text("utf-8").splitlines())):
        raise UserError(f"{out} holds {min(added)}, which no export wrote. Move it, or name a new folder.")


def require_no_source(out: Path, sources: Iterable[str]) -> None:
    """Refuses a resolved `out` that is or holds a source, whatever links lead to it."""
    if not out.exists():
        return
    real_folder, inside = lru_cache(maxsize=4096)(os.path.realpath), f"{out}/"
    for source in sources:  # as strings, since there are millions
        folder, _, name = source.rpartition("/")
        places = [source, f"{real_folder(folder)}/{name}"]
        if os.path.islink(source):  # noqa: PTH114
            places.append(os.path.realpath(source))
        if any(f"{place}/".startswith(inside) for place in places):
            raise UserError(f"Replacing {out} would delete the source {source}. Export to another path.")


@contextmanager
def folder_written_whole(out: Path) -> Iterator[Path]:
    """Yields a folder to fill, which replaces `out` only if the filling succeeds."""
    partial, earlier = (out.with_name(f".{out.name}.{uuid.uuid4().hex}") for _ in range(2))
    partial.mkdir(parents=True)
    try:
        yield partial
        (partial / _MARKER).write_text("".join(f"{name}\n" for name in sorted(_visible(partial))), "utf-8")
        if out.exists():
            out.rename(earlier)
        partial.rename(out)
    finally:
        if earlier.exists() and not out.exists():
            earlier.rename(out)
        for leftover in filter(Path.exists, (partial, earlier)):
            shutil.rmtree(leftover)


def _visible(folder: Path) -> set[str]:
    """File managers leave hidden files, which are no loss. A repository's history would be."""
    return {entry.name for entry in folder.iterdir() if entry.is_dir() or not entry.name.startswith(".")}
