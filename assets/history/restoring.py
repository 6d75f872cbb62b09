"""Brings a past result back."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from assets.dvc_cache import remove
from assets.dvc_records import hashes, read_lock, write_lock
from assets.history.recording import save_present
from assets.history.results import History, Result
from assets.versioning import VersionedStage, Versions
from ml.corpora.freshness import changed_clips
from ml.corpora.pool import build_pool
from ml.errors import UserError
from ml.files import written_whole
from ml.stages.dvc_files import prepare
from ml.stages.settings import Settings
from ml.stages.sources import as_clips
from ml.stages.table import stage_table
from ml.stages.workspace import ARTIFACTS, Workspace


@dataclass(frozen=True)
class Restored:
    before: Result  # what was there
    gone: list[str]  # stages whose bytes are not at hand
    left: dict[str, Path]  # files outside the workspace that have changed, and where each is as it was


def restore(versions: Versions, result: Result) -> Restored:
    """Needs neither the code that made the result nor settings that today's code accepts."""
    workspace, history = versions.workspace, History(versions.workspace)
    contents = {path: history.read(name) for path, name in result.files.items()}
    _require_own_outputs(result)
    root = workspace.root.resolve()
    # A file elsewhere may serve other workspaces too, and so may a link's target.
    inside = {path for path in contents if (root / path).resolve().is_relative_to(root)}
    with versions.locked():
        before = save_present(versions, inside)
        present = read_lock(workspace)
        for record in (result.stages | present).values():
            versions.rescue(record)

        changed = [path for path in contents if not _has(workspace.root / path, contents[path])]
        for path in inside.intersection(changed):
            with written_whole((workspace.root / path).resolve()) as partial:
                partial.write_bytes(contents[path])
        whole = {name: record for name, record in result.stages.items() if versions.check_out(record)}
        for record in whole.values():
            versions.runs.add(record)
        for name, record in (result.stages | present).items():
            for _, output in versions.outputs(record) if name not in whole else ():
                remove(output)  # it would pass for part of this result
        write_lock(workspace, whole)
    return Restored(
        before,
        [name for name in result.stages if name not in whole],
        {path: history.file(result.files[path]) for path in changed if path not in inside},
    )


def recompute(versions: Versions, result: Result, gone: list[str]) -> Iterator[tuple[str, bool]]:
    """Runs those stages with today's code. Yields each, and whether it came out identical."""
    from assets.execution import execute, find_stage

    workspace = versions.workspace
    settings = prepare(workspace)
    table, audio_is_checked = stage_table(settings), False
    if unknown := [name for name in gone if name not in table]:
        raise UserError(f"{unknown[0]} is gone, and these settings have no such stage to recompute it.")
    for name in sorted(gone, key=list(table).index):
        stage = find_stage(workspace, settings, name)
        if "raw_corpora" in stage.upstream and not audio_is_checked:
            _require_same_audio(workspace, settings)
            audio_is_checked = True
        execute(workspace, settings, stage, VersionedStage(versions, name), {})
        identical = hashes(read_lock(workspace)[name]) == hashes(result.stages[name])
        yield name, identical
        if name in ("recordings", "raw_corpora") and not identical:
            raise UserError(
                "The corpora are not those of this result, so no more of it is recomputed. "
                "Put them back, or use `ethai run` on today's data."
            )


def outdated(versions: Versions, result: Result) -> list[str]:
    """The stages whose code or sources are no longer those of the result."""
    table = stage_table(prepare(versions.workspace))
    made = [name for name in table if name in result.stages and table[name].versioned]
    return [name for name in made if not VersionedStage(versions, name).is_fresh()]


def _require_same_audio(workspace: Workspace, settings: Settings) -> None:
    """Otherwise new audio would be cached under the old one's fingerprints."""
    with TemporaryDirectory(dir=workspace.scratch) as today:
        build_pool(as_clips(settings.data), workspace.root, Path(today), workspace.corpora_cache)
        if changed := changed_clips(workspace.artifact("raw_corpora"), Path(today)):
            raise UserError(
                f"The rest cannot be recomputed: the audio of {len(changed)} clips, such as {changed[0]}, "
                "has changed or is gone. Put it back, or use `ethai run` on today's data."
            )


def _require_own_outputs(result: Result) -> None:
    for path in (path for record in result.stages.values() for path in hashes(record)):
        if ".." in Path(path).parts or not path.startswith((f"{ARTIFACTS}/", "reports/")):
            raise UserError(f"The result {result.id} names {path}, which is no output of a stage.")


def _has(path: Path, content: bytes) -> bool:
    return path.is_file() and path.read_bytes() == content
