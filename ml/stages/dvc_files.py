"""The files that DVC and Dagster need in a workspace. `dvc.yaml` is derived from the stage table."""

import io
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from ml.corpora.members import sources_with_roles
from ml.corpora.read import index_files
from ml.files import written_whole
from ml.stages.settings import Settings
from ml.stages.table import Stage, stage_table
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


def prepare(workspace: Workspace) -> Settings:
    """Checks the settings, and writes whatever the workspace lacks or has out of date."""
    settings = workspace.settings()
    for name, text in STARTING_FILES.items():
        if not (workspace.root / name).exists():
            with written_whole(workspace.root / name) as partial:
                partial.write_text(text, encoding="utf-8")
    if workspace.library.resolve() != LIBRARY:
        with written_whole(workspace.library) as partial:
            partial.symlink_to(LIBRARY, target_is_directory=True)
    path, text = workspace.root / "dvc.yaml", dvc_yaml(workspace, settings)
    if not path.exists() or path.read_text(encoding="utf-8") != text:
        with written_whole(path) as partial:
            partial.write_text(text, encoding="utf-8")
    return settings


def dvc_yaml(workspace: Workspace, settings: Settings) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.width = 4096
    versioned = (stage for stage in stage_table(settings).values() if stage.versioned)
    stages = {stage.name: _describe(stage, workspace, settings) for stage in versioned}
    yaml.dump({"stages": stages}, text)
    return _HEADER + text.getvalue()


def _describe(stage: Stage, workspace: Workspace, settings: Settings) -> dict[str, Any]:
    library = workspace.library.relative_to(workspace.root)
    sources = _manifests(workspace, settings) if stage.name == "raw_corpora" else _present(stage, workspace)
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


def _present(stage: Stage, workspace: Workspace) -> list[str]:
    paths = (Path(source).expanduser() for source in stage.sources)
    return sorted({str(path) for path in paths if (workspace.root / path).exists()})


def _manifests(workspace: Workspace, settings: Settings) -> list[str]:
    """The files that list the user's clips, so that `dvc repro` notices an edited label."""
    root, paths = workspace.root, []
    for source, role in sources_with_roles(settings.data):
        if not source.path.startswith(f"{ARTIFACTS}/"):
            files = index_files(source, root, role)
            paths += files if len(files) <= _MAX_INDEX_FILES else []
    return sorted({str(path.relative_to(root) if path.is_relative_to(root) else path) for path in paths})
