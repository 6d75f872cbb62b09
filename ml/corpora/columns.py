"""The names that manifests give to their fields."""

import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from ml.corpora.textfiles import Record
from ml.errors import UserError

NO_TEXT = "none"  # as a text column: the corpus has no labels

# In order of preference, as `plain_name` spells them.
_NAMES = {
    "path": "audiofilepath audiofilename path filename filepath audiopath audiofile wavfilename wavpath "
    "audio wav file ไฟล์ ชื่อไฟล์ ไฟล์เสียง",
    "text": "text sentence transcription transcript rawtranscription normalizedtext label "
    "reference ref hypothesis hyp prediction predtext ข้อความ ประโยค",
    "text_file": "textfilepath",
    "id": "id uttid utteranceid clipid segmentid utt key",
    "speaker": "speaker speakerid clientid spk ผู้พูด",
    "start": "offset start starttime begin begintime",
    "end": "end endtime",
    "duration": "duration",
    "channel": "channel channelselector",
    "split": "split",
}
_NEVER_TEXT = {"", "lang", "language", "locale", "gender", "age", "samplerate", "samplingrate", "seconds"}


class MissingColumn(UserError):
    pass


def plain_name(name: str) -> str:
    return re.sub(r"[\s_.\-\"']", "", name).casefold()


@lru_cache(maxsize=256)
def find_columns(names: tuple[str, ...], text_column: str | None = None) -> dict[str, str]:
    """Maps each known field to the name that it has here."""
    written = {plain_name(name): name for name in reversed(names)}
    wanted = {field: aliases.split() for field, aliases in _NAMES.items()}
    wanted["path"] += [name for name in written if name.endswith("filename")]
    if text_column:
        wanted["text"] = [plain_name(text_column)]
    return {
        field: written[present[0]]
        for field, aliases in wanted.items()
        if (present := [alias for alias in aliases if alias in written])
    }


def known_fields(record: Record, text_column: str | None) -> Record:
    return {field: record[name] for field, name in find_columns(tuple(record), text_column).items()}


def require_text_column(manifest: Path, names: Iterable[str], text_column: str | None) -> None:
    """A transcript under a name that we do not know must not pass for a corpus without labels."""
    names = tuple(dict.fromkeys(names))
    found = find_columns(names, text_column)
    if text_column == NO_TEXT or found.keys() & {"text", "text_file"}:
        return
    if text_column or any(plain_name(name) not in _NEVER_TEXT for name in set(names) - set(found.values())):
        raise MissingColumn(
            f"{manifest} has no column {text_column or 'of transcripts'} among {', '.join(names)[:200]}.\n"
            f"Name it with --text-column, or `text_column:` in params.yaml ({NO_TEXT!r} if there is none)."
        )
