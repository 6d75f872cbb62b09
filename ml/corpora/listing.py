"""What a layout is asked, and what it answers."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import pyarrow as pa

from ml.corpora.paths import AudioFolder, absolute
from ml.corpora.rows import Row, to_table
from ml.corpora.settings import CorpusSource
from ml.errors import UserError

Split = TypeVar("Split")

SPLITS = ("train", "dev", "test")
_DEV_NAMES = ("validation", "valid", "val")


def split_family(split: str) -> str:
    """One name for a split, whatever a corpus calls it."""
    return "dev" if split.lower() in _DEV_NAMES else split.lower()


@dataclass(frozen=True)
class Request:
    path: Path
    source: CorpusSource
    root: Path
    cache: Path | None = None  # None where only labels are wanted: then nothing is unpacked
    role: str | None = None

    def audio_folder(self, *usual: Path) -> AudioFolder:
        return AudioFolder(*self.audio_folders(*usual))

    def audio_folders(self, *usual: Path) -> tuple[Path, ...]:
        if self.source.audio is None:
            return usual
        if not (folder := absolute(self.root, self.source.audio)).is_dir():
            raise UserError(f"The audio folder {folder} does not exist. Check the path, and its mount.")
        return (folder,)

    def files_named(self, names: Iterable[str]) -> list[Path]:
        """The file that the path names or, for a folder, those of `names` that it holds."""
        if self.path.is_file():
            return [self.path]
        return [file for name in names if (file := self.path / name).is_file()]

    def choose_file(self, splits: dict[str, Path], training: str = "train") -> Path:
        return self.path if self.path.is_file() else self.choose_split(splits, training)

    def choose_split(self, splits: dict[str, Split], training: str = "train") -> Split:
        """The only split, or the one that the settings or the corpus's role ask for."""
        wanted = self.source.split
        if wanted is None and len(splits) == 1:
            return next(iter(splits.values()))
        if wanted is None and self.role is not None:
            wanted = self.role if self.role in (*SPLITS, *splits) else training
        for name, split in splits.items():
            if wanted and split_family(name) == split_family(wanted):
                return split
        problem = f"has no split {wanted!r}" if wanted else "has several splits"
        raise UserError(
            f"{self.path} {problem}. Name one's file, or choose with --split or `split:` in params.yaml: "
            f"{', '.join(sorted(splits)[:20]) or 'it has none'}."
        )


@dataclass(frozen=True)
class Listing:
    """A recognised corpus, of which no row has been read yet."""

    layout: str
    index_files: list[Path]  # the manifests
    rows: Callable[[], Iterator[Row]]
    licence: str | None = None
    other_files: Callable[[], Iterable[str | Path]] = tuple  # archives, or files found by walking
    blocks: Callable[[], Iterator[pa.Table]] | None = None  # the same rows, by a faster way

    def table(self) -> pa.Table:
        return pa.concat_tables(self.blocks()) if self.blocks else to_table(self.rows())
