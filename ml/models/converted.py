"""Models in the format of a faster engine, kept in huggingface_hub's cache of assets."""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from filelock import FileLock
from huggingface_hub import cached_assets_path

_KEPT = 8  # each round of each run brings another model

Loaded = TypeVar("Loaded")


def converted(
    engine: str, version: str, key: str, write: Callable[[Path], object], load: Callable[[str], Loaded]
) -> Loaded:
    """`write` fills a folder, unless the one for `key` is still there. The least used ones are deleted."""
    cache = cached_assets_path("ethai-asr", engine, version)
    with FileLock(cache / ".lock"):
        if not (cache / key).exists():
            with tempfile.TemporaryDirectory(dir=cache) as scratch:
                (partial := Path(scratch, key)).mkdir()
                write(partial)
                partial.rename(cache / key)
        (cache / key).touch()
        folders = sorted(filter(Path.is_dir, cache.iterdir()), key=lambda folder: -folder.stat().st_mtime_ns)
        for unused in folders[_KEPT:]:
            shutil.rmtree(unused)
        return load(str(cache / key))
