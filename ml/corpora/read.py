"""Recognises a corpus from its path and reads its rows. No audio is opened here."""

from itertools import islice
from pathlib import Path

from ml.corpora.layouts import common_voice, nemo
from ml.corpora.listing import Listing, Request
from ml.corpora.paths import absolute
from ml.corpora.settings import CorpusSource
from ml.errors import UserError

_LAYOUTS = (common_voice, nemo)


def open_corpus(
    source: CorpusSource, root: Path, cache: Path | None = None, role: str | None = None
) -> Listing:
    path = absolute(root, source.path)
    if not path.exists():
        raise UserError(f"{path} does not exist. Check the path, and that its disk is mounted.")
    request = Request(path, source, root.resolve(), cache, role)
    for layout in _LAYOUTS:
        if listing := layout.recognise(request):
            return listing
    raise UserError(f"{path} is in no known layout.")


def sample_labels(source: CorpusSource, root: Path, limit: int = 1000, role: str = "precise") -> list[str]:
    """The labels of the first rows. `role` picks the split of a folder that has several."""
    return [row.text for row in islice(open_corpus(source, root, role=role).rows(), limit) if row.text]


def index_files(source: CorpusSource, root: Path, role: str = "precise") -> list[Path]:
    try:
        return open_corpus(source, root, role=role).index_files
    except UserError:
        return []


def source_files(source: CorpusSource, root: Path, role: str) -> list[Path]:
    return open_corpus(source, root, role=role).index_files


def read_labels(source: CorpusSource, root: Path, role: str | None = None):
    from ml.corpora.rows import to_table

    return to_table(open_corpus(source, root, role=role).rows())
