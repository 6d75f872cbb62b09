"""The files that DVC and Dagster need in a workspace. `dvc.yaml` is derived from the stage table."""

import functools
import io
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from ml.corpora.members import sources_with_roles
from ml.corpora.read import index_files
from ml.corpora.settings import DataSettings
from ml.files import written_whole
from ml.stages.locating import locate, revision_note
from ml.stages.running import check_device
from ml.stages.settings import Pretrained, Settings
from ml.stages.stage import Stage
from ml.stages.table import stage_table
from ml.stages.workspace import ARTIFACTS, LIBRARY, Workspace

_HEADER = "# Written from ml/stages/table.py and params.yaml by each run. Edits are lost.\n"
_MAX_INDEX_FILES = 32  # of one corpus: DVC is slow on many small files
STARTING_FILES = {
    ".dvc/config": "[core]\n    no_scm = true\n    analytics = false\n    check_update = false\n",
    ".dvc/.gitignore": "/config.local\n/tmp\n/cache\n",
    ".dvcignore": "__pycache__\n.*venv/\n/.peers/\n/.dagster/\n/.ethai/cache/\n/mlartifacts/\n",
    ".dagster/dagster.yaml": "telemetry:\n  enabled: false\n",
    ".dagster/.gitignore": "*\n!.gitignore\n!dagster.yaml\n",
    ".gitignore": "/.ethai/\n/artifacts/\n/reports/\n/mlflow.db*\n/mlartifacts/\n",
}


def prepare(workspace: Workspace, look_at_corpora: bool = True) -> Settings:
    """Checks the settings, and writes whatever the workspace lacks or has out of date.

    Finding the corpora's manifests is slow. Unless `look_at_corpora`, those that were last found will do.
    """
    settings = workspace.settings()
    write_starting_files(workspace)
    if look_at_corpora:
        _manifests.cache_clear()
    if workspace.library.resolve() != LIBRARY:
        with written_whole(workspace.library) as partial:
            partial.symlink_to(LIBRARY, target_is_directory=True)
    path, text = workspace.root / "dvc.yaml", dvc_yaml(workspace, settings)
    if not path.exists() or path.read_text(encoding="utf-8") != text:
        with written_whole(path) as partial:
            partial.write_text(text, encoding="utf-8")
    return settings


def pin_models(workspace: Workspace, names: Iterable[str]) -> None:
    """Writes down the commits that these stages will load, so that `dvc.yaml` lists them before they run."""
    settings = workspace.settings()
    for stage in filter(None, map(stage_table(settings).get, names)):
        for model in _pretrained(stage, settings):
            if (note := revision_note(model, workspace.root)) and not note.exists():
                check_device(settings)  # before anything is fetched
            locate(model, workspace.root)


def write_starting_files(workspace: Workspace) -> None:
    for name, text in STARTING_FILES.items():
        if not (workspace.root / name).exists():
            with written_whole(workspace.root / name) as partial:
                partial.write_text(text, encoding="utf-8")


def dvc_yaml(workspace: Workspace, settings: Settings) -> str:
    versioned = (stage for stage in stage_table(settings).values() if stage.versioned)
    stages = {stage.name: _describe(stage, workspace, settings) for stage in versioned}
    return _HEADER + _as_yaml(json.dumps({"stages": stages}))


@functools.lru_cache(maxsize=1)
def _as_yaml(as_json: str) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.width = 4096
    yaml.dump(json.loads(as_json), text)
    return text.getvalue()


def _describe(stage: Stage, workspace: Workspace, settings: Settings) -> dict[str, Any]:
    library = workspace.library.relative_to(workspace.root)
    if stage.name in ("recordings", "raw_corpora"):
        sources = _manifests(workspace.root, settings.data.model_dump_json())
    else:
        sources = _present(stage, workspace, settings)
    # DVC needs each key to be in the file, and misses one that is taken out, unless the command changes.
    absent = [key for key in stage.settings if not settings.states(key)]
    entry = {
        "desc": stage.description,
        "cmd": f"ethai stage {stage.name}" + (f" --unset {','.join(absent)}" if absent else ""),
        "deps": [
            *(f"{ARTIFACTS}/{path}" for path in stage.inputs),
            *(path.replace("${", r"\${") for path in sources),  # DVC would fill it in
            *(f"{library.as_posix()}/{path}" for path in stage.all_code),
        ],
        "params": [key for key in stage.settings if key not in absent],
        "outs": [f"{ARTIFACTS}/{stage.name}", *(f"reports/{name}" for name in stage.published)],
    }
    return {key: value for key, value in entry.items() if value}


def _present(stage: Stage, workspace: Workspace, settings: Settings) -> list[str]:
    notes = (revision_note(model, workspace.root) for model in _pretrained(stage, settings))
    paths = [
        *(Path(source).expanduser() for source in stage.sources),
        *(note.relative_to(workspace.root) for note in notes if note),
    ]
    return sorted({str(path) for path in paths if (workspace.root / path).exists()})


def _pretrained(stage: Stage, settings: Settings) -> Iterator[Pretrained]:
    for section in (getattr(settings, key, None) for key in stage.settings):
        for model in section.values() if isinstance(section, dict) else [section]:
            if isinstance(model, Pretrained) and model.name in stage.sources:
                yield model


@functools.lru_cache(maxsize=1)
def _manifests(root: Path, data: str) -> list[str]:
    """The files that list the user's clips, so that `dvc repro` notices an edited label."""
    paths = []
    for source, role in sources_with_roles(DataSettings.model_validate_json(data)):
        if not source.path.startswith(f"{ARTIFACTS}/"):
            files = index_files(source, root, role)
            paths += files if len(files) <= _MAX_INDEX_FILES else []
    return sorted({str(path.relative_to(root) if path.is_relative_to(root) else path) for path in paths})
