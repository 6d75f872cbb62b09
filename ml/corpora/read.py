"""Recognises a corpus from its path and reads its rows. No audio is opened here."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from ml.corpora import hub
from ml.corpora.layouts import (
    audiofolder,
    common_voice,
    fleurs,
    folder,
    gigaspeech2,
    kaldi,
    lhotse,
    msr86k,
    nemo,
    parquet,
    table,
)
from ml.corpora.layouts.subtitled import is_subtitles
from ml.corpora.licences import card_licence
from ml.corpora.listing import Listing, Request
from ml.corpora.paths import absolute, is_audio, without_suffix
from ml.corpora.settings import CorpusSource
from ml.errors import UserError

Recogniser = Callable[[Request], Listing | None]

# The most particular first.
LAYOUTS: dict[str, Recogniser] = {
    "kaldi": kaldi.recognise,
    "audiofolder": audiofolder.recognise,
    "parquet": parquet.recognise,
    "msr86k": msr86k.recognise,
    "common_voice": common_voice.recognise,
    "fleurs": fleurs.recognise,
    "gigaspeech2": gigaspeech2.recognise,
    "lhotse": lhotse.recognise,
    "nemo": nemo.recognise,
    "table": table.recognise,
    "folder": folder.recognise,
    "subtitles": folder.recognise,
}
_FOLDERS = ("folder", "subtitles")
_INNER_FOLDERS = ("th", "th_th", "Thai", "data", "parquet-data")  # where downloads keep their Thai part
_MAX_DEPTH = 3
_MANIFEST_ENDINGS = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".json.gz", ".jsonl.gz")
_CURES = {
    (".xlsx", ".xls", ".ods", ".numbers"): "is a spreadsheet. Save it as CSV UTF-8.",
    (".tar", ".tar.gz", ".tgz", ".zip", ".7z", ".rar"): "is an archive. Unpack it, or name its split's .tsv.",
}


def open_corpus(
    source: CorpusSource, root: Path, cache: Path | None = None, role: str | None = None
) -> Listing:
    if source.layout and source.layout not in LAYOUTS:
        raise UserError(f"There is no layout {source.layout!r}. Choose one of {', '.join(LAYOUTS)}.")
    if hub.is_remote(source):
        path = hub.download(source, root, role, with_audio=cache is not None)
    elif not (path := absolute(root, source.path)).exists():
        raise UserError(f"{path} does not exist. Check the path, and that its disk is mounted.")
    listing = _recognise(Request(path, source, root.resolve(), cache, role))
    if listing is None:
        raise UserError(f"{path} is in no known layout. {_what_is_needed(path, source)}")
    return listing if listing.licence else replace(listing, licence=card_licence(path))


def _what_is_needed(path: Path, source: CorpusSource) -> str:
    if source.layout:
        return f"It does not fit {source.layout}, which was asked for."
    if path.is_dir():
        return "A folder needs a manifest or audio files."
    if ".json" in path.name.lower():
        return "JSON needs one object a line, with a path or an id; `jq -c '.[]'` makes that of an array."
    return "A table needs a header that names its path (or id) and text columns, or only those two columns."


def _recognise(request: Request) -> Listing | None:
    path = request.path
    if path.is_dir():
        plain = request.source.layout in _FOLDERS
        return (None if plain else _in_folder(request, _MAX_DEPTH)) or _first(request, *_FOLDERS)
    if not path.is_file():
        raise UserError(f"{path} is a pipe or a device, and can be read only once. Save it to a file first.")
    for endings, cure in _CURES.items():
        if path.name.lower().endswith(endings):
            raise UserError(f"{path} {cure}")
    if is_audio(path.name) or is_subtitles(path.name):
        return _first(request, *_FOLDERS)
    return _first(request, *LAYOUTS) if path.stat().st_size else table.empty(path)


def _first(request: Request, *layouts: str) -> Listing | None:
    chosen = request.source.layout
    allowed = {chosen, "parquet"} if chosen == "fleurs" else {chosen}
    listings = (LAYOUTS[name](request) for name in layouts if chosen is None or name in allowed)
    return next(filter(None, listings), None)


def _in_folder(request: Request, depth: int) -> Listing | None:
    """A corpus with manifests, in this folder or in the one below it that a download would have made."""
    if listing := _first(request, *(name for name in LAYOUTS if name not in _FOLDERS)):
        return listing
    if folder.starts_with_a_pair(request.path):
        return None
    entries = [entry for entry in sorted(request.path.iterdir()) if not entry.name.startswith(".")]
    if manifests := dict(_loose_manifests(entries, request)):
        return request.choose_split(manifests)
    inner = entries if len(entries) == 1 else [request.path / name for name in _INNER_FOLDERS]
    listings = (
        _in_folder(replace(request, path=path), depth - 1) for path in inner if depth and path.is_dir()
    )
    return next(filter(None, listings), None)


def _loose_manifests(entries: list[Path], request: Request) -> Iterator[tuple[str, Listing]]:
    """A folder's tables and JSON lines, each taken as a split. A recording's own JSON is not one."""
    recordings = {without_suffix(entry.name) for entry in entries if is_audio(entry.name)}
    for entry in entries:
        name = entry.name.removesuffix(".gz").rpartition(".")[0].removesuffix(".info")
        if entry.name.lower().endswith(_MANIFEST_ENDINGS) and name not in recordings and entry.is_file():
            listing = _first(replace(request, path=entry), *LAYOUTS)
            yield from [(name, listing)] if listing else ()


def sample_labels(source: CorpusSource, root: Path, limit: int = 1000, role: str = "precise") -> list[str]:
    """The labels of the first rows; none for a remote corpus. `role` picks among a folder's splits."""
    source = source.labels or source
    if hub.is_remote(source):
        return []
    return [row.text for row in islice(open_corpus(source, root, role=role).rows(), limit) if row.text]


def index_files(source: CorpusSource, root: Path, role: str = "precise") -> list[Path]:
    """The local manifests and label files of a corpus; none where it cannot be read."""
    try:
        return [file for listing in _local_listings(source, root, role) for file in listing.index_files]
    except UserError:
        return []


def source_files(source: CorpusSource, root: Path, role: str) -> Iterator[str | Path]:
    """Every local file that decides a corpus's rows."""
    for listing in _local_listings(source, root, role):
        yield from listing.index_files
        yield from listing.other_files()


def _local_listings(source: CorpusSource, root: Path, role: str) -> list[Listing]:
    return [open_corpus(part, root, role=role) for part in source.parts() if not hub.is_remote(part)]
