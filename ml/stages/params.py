"""Reads `params.yaml`, and says what is wrong with it."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML, YAMLError

from ml.errors import UserError
from ml.stages.settings import FORMAT_VERSION, Settings


def read_settings(path: Path) -> Settings:
    try:
        written = YAML(typ="safe", pure=True).load(path.read_text(encoding="utf-8-sig"))  # as DVC reads it
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8. Save it as UTF-8.") from None
    except YAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if hasattr(error, "problem_mark") else ""
        raise UserError(f"{path}{line} is not valid YAML: {getattr(error, 'problem', error)}.") from None
    return validate_settings(written, str(path))


def validate_settings(written: Any, origin: str) -> Settings:
    if isinstance(written, dict) and written.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
        raise UserError(f"{origin} is for another version of EThai-ASR. Upgrade to use it.")
    try:
        return Settings.model_validate(written)
    except ValidationError as error:
        faults = (_describe(fault, written) for fault in error.errors())
        raise UserError(f"{origin}: {'; '.join(faults)}. See docs/settings.md.") from None


def _describe(fault: Any, written: Any) -> str:
    key = []
    for part in fault["loc"]:
        if isinstance(written, dict) and part == written.get("kind"):
            continue  # pydantic's name for a union's member, which is no key of the file
        key.append(str(part))
        written = written.get(part) if isinstance(written, dict) else None
    unknown = fault["type"] in ("extra_forbidden", "unexpected_keyword_argument")
    return f"{'.'.join(key) or 'the file'}: {'unknown setting' if unknown else fault['msg']}"
