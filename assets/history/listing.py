"""The history, as `ethai history` shows it."""

from typing import Any

from ruamel.yaml import YAML, YAMLError

from assets.dvc_records import read_lock
from assets.history.recording import present_result, written_files
from assets.history.results import PARAMS, History, Result
from assets.versioning import Versions
from ml.errors import UserError
from ml.files import flattened

_SHOWN_CHANGES = 4


def describe_results(versions: Versions) -> list[dict[str, Any]]:
    workspace, history = versions.workspace, History(versions.workspace)
    results, rows = history.results(), []
    present = present_result(results, read_lock(workspace), written_files(workspace))
    last_run: Result | None = None
    last_settings: dict[str, Any] = {}
    for result in results:
        settings = _settings(history, result)
        flat = dict(flattened(settings))
        changed = [key for key in flat | last_settings if flat.get(key) != last_settings.get(key)]
        rows.append(
            {
                "id": result.id,
                "time": result.time.isoformat(timespec="seconds"),
                "kind": result.kind,
                "present": result is present,
                "stored": versions.cache.lists(result.outputs),
                "final_model": next(reversed(result.cer), None),
                "cer": result.cer,
                "settings": settings,
                "changed_settings": {key: flat.get(key) for key in changed} if last_run else {},
                "changed_stages": [
                    name
                    for name, one in result.stages.items()
                    if last_run and not last_run.holds({name: one})
                ],
                "stages": list(result.stages),
            }
        )
        if result.kind == "run":
            last_run, last_settings = result, flat
    return rows


def as_text(rows: list[dict[str, Any]]) -> str:
    table = [("", "id", "time (UTC)", "model", "CER", "bytes", "changes"), *map(_cells, rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in table)


def _cells(row: dict[str, Any]) -> tuple[str, ...]:
    rates = row["cer"].get(row["final_model"], {})
    return (
        "*" if row["present"] else "",
        row["id"],
        row["time"][:16].replace("T", " "),
        row["final_model"] or "-",
        ", ".join(f"{name} {cer:.1%}" for name, cer in rates.items()) or "-",
        "stored" if row["stored"] else "not all here",
        _changes(row),
    )


def _changes(row: dict[str, Any]) -> str:
    changes = [f"{key}: {value}" for key, value in row["changed_settings"].items()]
    if len(changes) > _SHOWN_CHANGES:
        changes[_SHOWN_CHANGES:] = [f"and {len(changes) - _SHOWN_CHANGES} more"]
    if row["kind"] == "saved":
        return "; ".join(["saved as it stood", *changes])
    if not changes and row["changed_stages"]:
        return f"{row['changed_stages'][0]} was made again"
    return "; ".join(changes)


def _settings(history: History, result: Result) -> dict[str, Any]:
    """Nothing where the file was saved half edited."""
    try:
        settings = YAML(typ="safe", pure=True).load(history.read(result.files[PARAMS]))
    except (UserError, YAMLError):
        return {}
    return settings if isinstance(settings, dict) else {}
