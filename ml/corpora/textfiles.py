"""Lines and JSON records of text files."""

import gzip
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from pydantic_core import from_json

from ml.corpora.rows import BadRow, Row
from ml.errors import UserError

Record = dict[str, Any]
Lines = list[tuple[int, str]]

_HEAD_LINES = 30  # how much of a file tells its layout


@contextmanager
def open_text(path: Path, encoding: str | None) -> Iterator[TextIO]:
    opener: Callable[..., Any] = gzip.open if path.suffix == ".gz" else open
    try:
        with opener(path, "rt", encoding=encoding or "utf-8") as file:
            yield file
    except UnicodeError as error:
        raise UserError(
            f"{path} is not {encoding or 'UTF-8'} text. Name its encoding with --encoding, or `encoding:` "
            "in params.yaml (Thai Windows saves cp874; Excel's Unicode text is utf-16)."
        ) from error
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise UserError(f"{path} is a damaged or incomplete gzip file. Copy or download it again.") from error


def read_lines(path: Path, encoding: str | None) -> Iterator[tuple[int, str]]:
    """Numbered lines without their endings. Blank ones are skipped."""
    with open_text(path, encoding) as file:
        for number, raw in enumerate(file, 1):
            line = raw.rstrip("\n").lstrip("\ufeff")  # joined files have a BOM in mid-file too
            # UTF-16 can pass for UTF-8, with a NUL beside each Latin letter and a 0E beside each Thai one.
            if number == 1 and line.count("\0") + line.count("\x0e") > 1:
                raise UnicodeError
            if line and not line.isspace():
                yield number, line


def head(path: Path, encoding: str | None) -> Lines:
    return list(islice(read_lines(path, encoding), _HEAD_LINES))


def head_records(path: Path, encoding: str | None) -> list[Record]:
    """The JSON objects among a file's first lines."""
    records = []
    for _, line in head(path, encoding):
        with suppress(BadRow):
            records.append(parse_record(line))
    return records


def read_text(path: Path, encoding: str | None) -> str:
    return " ".join(line.strip() for _, line in read_lines(path, encoding))


def parse_record(line: str) -> Record:
    try:
        record = from_json(line, cache_strings="keys")
    except ValueError as error:
        raise BadRow(f"not valid JSON ({str(error).replace('line 1 ', '')})") from error
    if not isinstance(record, dict):
        raise BadRow("not a JSON object")
    return record


def convert_rows(
    path: Path, numbered: Iterable[tuple[int, Any]], convert: Callable[[str, int, Any], Iterable[Row]]
) -> Iterator[Row]:
    """Converts each item of a file. One that cannot be converted becomes a rejected row."""
    file = str(path)
    for line, item in numbered:
        try:
            yield from convert(file, line, item)
        except BadRow as error:
            yield Row(file, line, reason=str(error))
        except KeyError as error:
            yield Row(file, line, reason=f"no {error} field")
        except (TypeError, AttributeError, IndexError) as error:
            yield Row(file, line, reason=f"a field has the wrong form ({error})")
