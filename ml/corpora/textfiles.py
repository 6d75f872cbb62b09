"""Lines and JSON records of text files."""

import gzip
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from ml.corpora.rows import BadRow, Row
from ml.errors import UserError

Record = dict[str, Any]


class EncodingError(UserError):
    pass


def read_lines(path: Path, encoding: str | None) -> Iterator[tuple[int, str]]:
    """Numbered lines without their endings. Blank ones are skipped."""
    opener: Callable[..., Any] = gzip.open if path.suffix == ".gz" else open
    try:
        with opener(path, "rt", encoding=encoding or "utf-8") as file:
            for number, raw in enumerate(file, 1):
                line = raw.rstrip("\n").lstrip("\ufeff")  # joined files have a BOM in mid-file too
                if line and not line.isspace():
                    yield number, line
    except UnicodeError as error:
        raise EncodingError(
            f"{path} is not {encoding or 'UTF-8'} text. Name its encoding with --encoding, or `encoding:` "
            "in params.yaml (Thai Windows saves cp874; Excel's Unicode text is utf-16)."
        ) from error
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise UserError(f"{path} is a damaged or incomplete gzip file. Copy or download it again.") from error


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
