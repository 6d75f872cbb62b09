"""Cache files that are known to be as they were written.

A file's name holds its hash and its time of modification. It is hashed again only once that time has changed.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ml.files import digest, written_whole


@contextmanager
def written_sealed(folder: Path, suffix: str) -> Iterator[Path]:
    """Yields a path to write to, which joins `folder` only if the writing succeeds."""
    with written_whole(folder / f"unsealed{suffix}", rename=lambda file: _name(file, suffix)) as partial:
        yield partial


def sound_files(folder: Path, suffix: str) -> list[Path]:
    """Oldest first. A damaged file is reported and deleted."""
    sound = []
    for path in list(folder.glob(f"[!.]*{suffix}")):
        written_at, _, written_hash = path.stem.partition("-")
        if written_at == str(path.stat().st_mtime_ns):
            sound.append(path)
        elif (name := _name(path, suffix)).endswith(f"-{written_hash}{suffix}"):  # it was only copied
            sound.append(path.replace(folder / name))
        else:
            print(f"The cache file {path} is damaged. What it held is computed again.", file=sys.stderr)
            path.unlink()
    return sorted(sound)


def _name(file: Path, suffix: str) -> str:
    return f"{file.stat().st_mtime_ns}-{digest([file])}{suffix}"
