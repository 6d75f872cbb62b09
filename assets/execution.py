"""Brings a stage up to date. Dagster and `dvc repro` both run stages through `execute`."""

from dataclasses import dataclass
from typing import Literal

from assets.history.recording import begin_history, note_stage, written_files
from assets.locking import exclusive
from assets.versioning import VersionedStage, versioned
from ml.corpora.freshness import sources_changed
from ml.errors import UserError
from ml.serving.names import INPUT_PREFIX, RECIPE_TAG
from ml.serving.tracking import tracked
from ml.stages.dvc_files import pin_models, prepare
from ml.stages.running import drop_partial_work, run_stage
from ml.stages.settings import Settings
from ml.stages.sources import as_clips, sampled
from ml.stages.stage import Stage
from ml.stages.table import stage_table
from ml.stages.workspace import ARTIFACTS, Workspace


@dataclass(frozen=True)
class Outcome:
    how: Literal["up to date", "restored", "computed", "written"]
    dvc_hash: str | None  # of a stage that DVC versions


def bring_up_to_date(workspace: Workspace, name: str, tags: dict[str, str]) -> Outcome:
    with exclusive(workspace):
        pin_models(workspace, [name])
        settings = prepare(workspace, look_at_corpora=name in ("recordings", "raw_corpora"))
        stage = find_stage(workspace, settings, name)
        if not stage.versioned:
            with tracked(workspace, name, settings.values_of(stage.settings), tags) as run:
                run_stage(stage, workspace, settings, run.log_curve)
            return Outcome("written", None)
        with versioned(workspace, name) as dvc:
            begin_history(dvc.versions)
            files, fresh = written_files(workspace), dvc.is_fresh()
            found = dvc.output_hash() if fresh or dvc.restore() else None
            if found and not _audio_changed(workspace, settings, stage):
                note_stage(dvc.versions, name, files)
                return Outcome("up to date" if fresh else "restored", found)
            execute(workspace, settings, stage, dvc, tags)
            if (made := dvc.output_hash()) != found:
                return Outcome("computed", made)
            # The audio was only copied or touched, which nothing but reading it could tell.
            return Outcome("up to date" if fresh else "restored", made)


def execute(
    workspace: Workspace, settings: Settings, stage: Stage, dvc: VersionedStage, tags: dict[str, str]
) -> None:
    """The output is recorded before MLflow hears of it, so that a lost server loses no work."""
    begin_history(dvc.versions)
    files, hashes = written_files(workspace), dvc.note_inputs()
    dvc.require_sound(stage.inputs)
    read = {f"{INPUT_PREFIX}{path}": hashes[f"{ARTIFACTS}/{path}"] for path in stage.inputs}
    read[RECIPE_TAG] = dvc.recipe_hash()
    with tracked(workspace, stage.name, settings.values_of(stage.settings), tags | read) as run:
        figures = run_stage(stage, workspace, settings, run.log_curve, read[RECIPE_TAG])
        dvc.record()
        note_stage(dvc.versions, stage.name, files)
        drop_partial_work(workspace, stage.name)
        run.log_output(figures, sorted(workspace.artifact(stage.name).glob("*.png")), dvc.output_hash())


def find_stage(workspace: Workspace, settings: Settings, name: str) -> Stage:
    """A stage whose inputs all exist."""
    stages = stage_table(settings)
    if name not in stages:
        raise UserError(f"params.yaml has no stage {name}. It has {', '.join(stages)}.")
    for path in stages[name].inputs:
        workspace.made(path)
    return stages[name]


def _audio_changed(workspace: Workspace, settings: Settings, stage: Stage) -> bool:
    """Recordings stay where the user keeps them, out of DVC's sight."""
    out = workspace.artifact(stage.name)
    if stage.name == "recordings":
        return sources_changed(sampled(settings.data), workspace.root, out, workspace.recordings_cache)
    return stage.name == "raw_corpora" and sources_changed(
        as_clips(settings.data), workspace.root, out, workspace.corpora_cache
    )
