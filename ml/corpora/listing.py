"""What a layout is asked, and what it answers."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ml.corpora.paths import AudioFolder, absolute
from ml.corpora.rows import Row
from ml.corpora.settings import CorpusSource
from ml.errors import UserError

_SAME_SPLIT = {"dev": "validation", "validation": "dev"}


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

    def choose_split(self, splits: dict[str, Path], training: str = "train") -> Path:
        """The file that the path names, or the split that the settings or the corpus's role ask for."""
        wanted = self.source.split
        if self.path.is_file():
            return self.path
        if wanted is None and len(splits) == 1:
            return next(iter(splits.values()))
        if wanted is None and self.role is not None:
            wanted = self.role if self.role in ("dev", "test") else training
        for name in (wanted, _SAME_SPLIT.get(wanted or "")):
            if name in splits:
                return splits[name]
        problem = f"has no split {wanted!r}" if wanted else "has several splits"
        raise UserError(
            f"{self.path} {problem}. Name one's file, or choose with --split or `split:` in params.yaml: "
            f"{', '.join(sorted(splits))}."
        )


@dataclass(frozen=True)
class Listing:
    """A recognised corpus, of which no row has been read yet."""

    layout: str
    index_files: list[Path]  # the manifests
    rows: Callable[[], Iterator[Row]]
    licence: str | None = None
    other_files: Callable[[], Iterable[str | Path]] = tuple  # archives, or files found by walking
