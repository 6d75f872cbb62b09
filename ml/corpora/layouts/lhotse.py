"""Lhotse's manifests: cuts, or recordings with their supervisions. Only `file` sources are read."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa

from ml.corpora.json_blocks import Irregular
from ml.corpora.layouts.lhotse_blocks import mono_supervisions
from ml.corpora.listing import Listing, Request
from ml.corpora.paths import SHELL_COMMAND, tidy
from ml.corpora.rows import BadRow, Row, as_channel, as_name, as_text, required_seconds, to_table
from ml.corpora.textfiles import Record, convert_rows, head_records, parse_record, read_lines
from ml.errors import UserError

_NAME = re.compile(r"(.*?)(cuts|supervisions|recordings)(.*?)\.jsonl?(?:\.gz)?")
_SIGNS = {"cuts": ("supervisions", "tracks"), "supervisions": ("recording_id",), "recordings": ("sources",)}


# Each file with Lhotse's numbers for its channels, or else why the recording cannot be used.
# Plain tuples, since a million recordings may be held at once.
_Recording = tuple[tuple[str, tuple[int, ...]], ...] | str


def recognise(request: Request) -> Listing | None:
    path = request.path
    files = [path] if path.is_file() else [file for file in path.iterdir() if _NAME.fullmatch(file.name)]
    kinds = {file: kind for file in sorted(files) if (kind := _kind(file, request))}
    if not kinds:
        return None
    # Of a split's files, cuts say most and recordings least.
    ranked = sorted(kinds, key=lambda file: list(_SIGNS).index(kinds[file]), reverse=True)
    manifest = request.choose_file({_split(file): file for file in ranked})
    kind, reader = kinds[manifest], _Reader(manifest, request)
    if kind == "recordings" and (supervisions := _partner(manifest, "supervisions")):
        return reader.pair(supervisions, manifest)
    if kind != "supervisions":
        return Listing("lhotse", [manifest], lambda: reader.self_contained(manifest, kind))
    recordings = _partner(manifest, "recordings")
    if recordings is None and request.cache:
        raise UserError(f"{manifest} has no recordings file beside it. Copy that there, or name the cuts.")
    return reader.pair(manifest, recordings)


def _kind(file: Path, request: Request) -> str | None:
    for record in head_records(file, request.source.encoding):
        if "id" in record and not record.keys() & {"audio_filepath", "path"}:
            for kind, signs in _SIGNS.items():
                if record.keys() & signs:
                    return kind
    return None


def _split(file: Path) -> str:
    name = _NAME.fullmatch(file.name)
    return (name[3].strip("_-.") or name[1].strip("_-.") or "all") if name else file.name


def _partner(file: Path, kind: str) -> Path | None:
    name = _NAME.fullmatch(file.name)
    endings = (".jsonl.gz", ".jsonl", ".json.gz", ".json") if name else ()
    partners = [file.with_name(f"{name[1]}{kind}{name[3]}{ending}") for ending in endings if name]
    return next(filter(Path.is_file, partners), None)


class _Reader:
    def __init__(self, manifest: Path, request: Request) -> None:
        self._encoding = request.source.encoding
        # Recipes write paths from their own folder, which is usually two above `data/manifests`.
        self._audio = request.audio_folder(*manifest.parents[:3], request.root)

    def self_contained(self, manifest: Path, kind: str) -> Iterator[Row]:
        convert = self._cut if kind == "cuts" else self._whole_recording
        return convert_rows(manifest, read_lines(manifest, self._encoding), convert)

    def pair(self, supervisions: Path, recordings: Path | None) -> Listing:
        def blocks() -> Iterator[pa.Table]:
            if recordings:
                with suppress(Irregular):
                    yield mono_supervisions(supervisions, recordings, self._encoding, self._audio)
                    return
            yield to_table(self._supervised(supervisions, recordings))

        files = [supervisions, recordings] if recordings else [supervisions]
        return Listing("lhotse", files, lambda: self._supervised(supervisions, recordings), blocks=blocks)

    def _supervised(self, supervisions: Path, recordings: Path | None) -> Iterator[Row]:
        known: dict[str, _Recording] = {}
        absent = "no audio: its recording is not in the recordings file"

        def remember(file: str, line: int, text: str) -> tuple[()]:
            record = parse_record(text)
            if record["id"] in known:
                raise BadRow("duplicate id")
            known[record["id"]] = self._recording(record)
            return ()

        def convert(file: str, line: int, text: str) -> tuple[Row]:
            record = parse_record(text)
            return (_row(file, line, record, known.get(record["recording_id"], absent)),)

        if recordings:
            yield from convert_rows(recordings, read_lines(recordings, self._encoding), remember)
        yield from convert_rows(supervisions, read_lines(supervisions, self._encoding), convert)

    def _whole_recording(self, file: str, line: int, text: str) -> tuple[Row]:
        record = parse_record(text)
        return (_row(file, line, {**record, "start": 0.0}, self._recording(record)),)

    def _cut(self, file: str, line: int, text: str) -> list[Row]:
        cut = parse_record(text)
        if not cut.get("recording"):
            raise BadRow(f"a {cut.get('type', 'cut')} with no recording of its own")
        recording = self._recording(cut["recording"])
        if not cut["supervisions"]:
            return [_row(file, line, cut, recording)]
        offset = required_seconds(cut["start"], "the start")  # a supervision's start counts from the cut's
        return [_row(file, line, supervision, recording, offset) for supervision in cut["supervisions"]]

    def _recording(self, record: Record) -> _Recording:
        transforms = record.get("transforms")
        if transforms and any(transform["name"] != "Resample" for transform in transforms):
            return "a recording with transforms, which no longer matches its file"
        sources = []
        for source in record["sources"]:
            if source["type"] == "command":
                return SHELL_COMMAND
            if source["type"] != "file":
                return f"the audio is a {source['type']!r} source, not a file"
            sources.append((self._audio.find(tidy(source["source"])), tuple(source["channels"])))
        return tuple(sources)


def _row(file: str, line: int, span: Record, recording: _Recording, offset: float = 0.0) -> Row:
    path, channel, problem = _locate(recording, span.get("channel"))
    if not (clip := as_name(span["id"], "the id")):
        raise BadRow("an empty id")
    return Row(
        file,
        line,
        clip,
        path,
        as_text(span.get("text"), "the transcript"),
        as_name(span.get("speaker"), "the speaker"),
        offset + required_seconds(span["start"], "the start"),
        required_seconds(span["duration"], "the duration"),
        channel,
        problem,
    )


def _locate(recording: _Recording, wanted: Any) -> tuple[str | None, int | None, str | None]:
    """The file that holds these channels and their place in it (None for all of it), or else a problem."""
    if isinstance(recording, str):
        return None, None, recording
    if isinstance(wanted, str | float):
        wanted = as_channel(wanted)
    channels = [wanted] if isinstance(wanted, int) else wanted
    for path, held in recording:
        if channels is None or (len(channels) > 1 and set(channels) == set(held)):
            return path, None, None
        if len(channels) == 1 and channels[0] in held:
            return path, held.index(channels[0]), None
    return None, None, f"no file of the recording holds just channel {wanted}"
