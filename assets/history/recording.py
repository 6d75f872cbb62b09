"""Adds to the history as stages finish."""

import io
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from assets.dvc_cache import DvcCache
from assets.dvc_records import Record, hashes, lineage, read_lock
from assets.history.results import PARAMS, History, Kind, Result, name_of, new_id
from assets.versioning import Versions, open_versions
from ml.corpora.hub import PINS_FOLDER
from ml.errors import UserError
from ml.files import read_json
from ml.stages.dvc_files import write_starting_files
from ml.stages.running import FIGURES
from ml.stages.table import stage_table
from ml.stages.workspace import ARTIFACTS, Workspace

_REPORT = "evaluation_report"

Files = dict[str, bytes]
"""By path, which counts from the workspace."""


@contextmanager
def opened_history(workspace: Workspace) -> Iterator[Versions]:
    """For commands, which work even while params.yaml is half edited."""
    write_starting_files(workspace)
    with open_versions(workspace) as versions:
        begin_history(versions)
        yield versions


def written_files(workspace: Workspace, others: Iterable[str] = ()) -> Files:
    """What the user has written: the settings, corrections and spellings."""
    paths = [PARAMS, *others]
    with suppress(UserError):  # settings that are half edited are worth keeping too
        paths += stage_table(workspace.settings())["review"].sources
    return _contents(workspace, (workspace.root / Path(path).expanduser() for path in paths))


def note_stage(versions: Versions, name: str, files: Files) -> None:
    """Adds a stage to the result that it belongs to. `files` are from before it ran."""
    history, stages = History(versions.workspace), lineage(read_lock(versions.workspace), name)
    files = files | _pins(versions.workspace)
    names = _names(files)
    results = [result for result in reversed(history.results()) if result.kind == "run"]
    if growing := next((result for result in results if result.agrees_with(stages, names)), None):
        if not growing.holds(stages, names):
            stages = growing.stages | stages
            grown = {
                "files": growing.files | names,
                "stages": stages,
                "cer": _error_rates(versions.cache, stages, growing.cer),
            }
            _write(history, growing.model_copy(update=grown), files)
    elif not any(result.holds(stages) for result in results):
        cer = _error_rates(versions.cache, stages, {})
        _write(history, _new("run", stages, files, cer=cer), files)


def begin_history(versions: Versions) -> None:
    """A workspace from before there was a history starts it with what its `dvc.lock` has."""
    workspace, history = versions.workspace, History(versions.workspace)
    if history.is_empty() and (records := read_lock(workspace)):
        stages = lineage(records, _REPORT) or records
        files = written_files(workspace) | _pins(workspace)
        with suppress(UserError):
            workspace.settings()
            files[PARAMS] = _as_they_were_run(files[PARAMS], stages.values())
        time = datetime.fromtimestamp(workspace.dvc_lock.stat().st_mtime, UTC)
        cer = _error_rates(versions.cache, stages, {})
        _write(history, _new("run", stages, files, time=time, cer=cer), files)


def save_present(versions: Versions, others: Iterable[str] = ()) -> Result:
    """The result that brings back the workspace as it stands, with the files `others`."""
    workspace, history = versions.workspace, History(versions.workspace)
    files = written_files(workspace, others) | _pins(workspace)
    if not (result := present_result(history.results(), read_lock(workspace), files)):
        result = _new("saved", read_lock(workspace), files)
    _write(history, result, files)
    return result


def present_result(results: list[Result], records: Mapping[str, Record], files: Files) -> Result | None:
    """It may lack outputs that are left over from another result, such as a further round's."""
    names = _names(files)
    for result in reversed(results):
        if result.holds({}, names) and result.stages.items() <= records.items():
            others = ({name: records[name]} for name in records.keys() - result.stages.keys())
            if all(any(one.holds(stage) for one in results) for stage in others):
                return result
    return None


def _new(kind: Kind, stages: dict[str, Record], files: Files, **fields: Any) -> Result:
    names = _names(files)
    return Result(id=new_id(kind, stages, names), kind=kind, stages=stages, files=names, **fields)


def _write(history: History, result: Result, files: Files) -> None:
    for content in files.values():
        history.keep(content)
    history.write(result)


def _names(files: Files) -> dict[str, str]:
    return {path: name_of(content) for path, content in files.items()}


def _pins(workspace: Workspace) -> Files:
    return _contents(workspace, (workspace.root / PINS_FOLDER).glob("[!.]*"))


def _contents(workspace: Workspace, paths: Iterable[Path]) -> Files:
    prefix = f"{workspace.root}/"
    return {str(path).removeprefix(prefix): path.read_bytes() for path in paths if path.is_file()}


def _as_they_were_run(params: bytes, records: Iterable[Record]) -> bytes:
    """Undoes the edits since the last run, so far as `dvc.lock` knows the values."""
    yaml, edited = YAML(), False
    settings = yaml.load(params)
    for record in records:
        for key, value in record.get("params", {}).get(PARAMS, {}).items():
            *parents, last = key.split(".")
            section = settings
            for parent in parents:
                section = section[parent]
            if section.get(last) != value:
                section[last], edited = value, True
    yaml.dump(settings, text := io.BytesIO())
    return text.getvalue() if edited else params


def _error_rates(
    cache: DvcCache, stages: Mapping[str, Record], known: dict[str, dict[str, float]]
) -> dict[str, dict[str, float]]:
    """The report's, or else each model's on dev."""
    folders = {name: hashes(record).get(f"{ARTIFACTS}/{name}", "") for name, record in stages.items()}

    def stored(stage: str, file: str) -> Any:
        md5 = (cache.listing(folders[stage]) or {}).get(file)
        return read_json(cache.path(md5)) if md5 and cache.is_sound(md5, reread=True) else {}

    read = hashes(stages.get(_REPORT, {}), "deps")
    describes_these = all(read.get(f"{ARTIFACTS}/{name}", md5) == md5 for name, md5 in folders.items())
    if read and describes_these and (summary := stored(_REPORT, "summary.json")):
        rounds = {f"zipformer_iter{row['iteration']}": row["cer"] for row in summary["iterations"]}
        return {**rounds, **summary["systems"]}
    figures = {name: stored(name, FIGURES) for name in stages}
    return known | {name: {"dev": own["dev_cer"]} for name, own in figures.items() if "dev_cer" in own}
