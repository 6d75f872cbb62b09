"""Makes a workspace from a profile, which is only a starting `params.yaml`."""

import io
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from ml.corpora.members import sources_with_roles
from ml.corpora.read import sample_labels
from ml.errors import UserError
from ml.stages.dvc_files import prepare
from ml.stages.first_data import SPLITS, divide_checked, with_long_recordings_marked
from ml.stages.params import validate_settings
from ml.stages.settings import Settings
from ml.stages.workspace import Workspace
from ml.text.scripts import LANGUAGE_OF_SCRIPT, script_shares

PROFILES = Path(__file__).with_name("profiles")

_PINNED_BY_THE_PAPER = {
    "refinement": [
        "strategy",
        "threshold",
        "lazy_anchor",
        "relabel_precise",
        "read_numbers",
        "guards",
        "splice",
        "encoder",
    ],
    "speech_llm": ["hints", "warm_start", "alignment_weight", "draft_bonus"],
    "compression": ["strategy", "mode", "thetas", "frame_shares", "draft"],
}
_SAMPLED_LABELS = 200


def create_workspace(
    root: Path,
    profile: str,
    data: dict[str, Any],
    language: str | None = None,
    paper: bool = False,
    llm: bool = True,
    tell: Callable[[str], None] = print,
) -> Settings:
    """Leaves nothing unless the settings are valid and every corpus can be opened."""
    workspace = Workspace(root.resolve())
    splits = [workspace.root / SPLITS] if "precise" in data and "dev" not in data else []
    for taken in (workspace.params, workspace.root / "dvc.yaml", workspace.artifact(""), *splits):
        if taken.exists():
            raise UserError(
                f"{taken} exists already. Choose another folder, or edit the workspace that is there."
            )
    new = splits if workspace.root.exists() else [workspace.root]
    try:
        return _create(workspace, profile, data, language, paper, llm, tell)
    except BaseException:
        for folder in new:
            shutil.rmtree(folder, ignore_errors=True)
        raise


def _create(
    workspace: Workspace,
    profile: str,
    data: dict[str, Any],
    language: str | None,
    paper: bool,
    llm: bool,
    tell: Callable[[str], None],
) -> Settings:
    yaml = YAML()
    yaml.width = 4096
    params = yaml.load(PROFILES / f"{profile}.yaml")
    if "demo" in params and data:
        raise UserError("The demo makes its own data. For yours, add --profile cpu.")
    if data or not params["data"]:
        params["data"] = _complete(
            {**params["data"], **with_long_recordings_marked(data, workspace.root)}, workspace, tell
        )
        heard = _language(validate_settings(params, "the options"), workspace.root, list(data))
        if not (language := language or heard):
            raise UserError("The labels' script does not tell their language. Give its code with --language.")
    params["language"] = language or params["language"]
    if paper:
        pin_to_paper(params)
    if not llm:
        params["llm"] = None
    settings = validate_settings(params, "the options")

    text = io.StringIO()
    yaml.dump(params, text)
    workspace.root.mkdir(parents=True, exist_ok=True)
    workspace.params.write_text(text.getvalue(), encoding="utf-8")
    prepare(workspace)
    return settings


def pin_to_paper(params: dict[str, Any]) -> None:
    """Whatever the published method says, in place of a profile's own choices."""
    published = YAML().load(PROFILES / "paper.yaml")
    for section, keys in _PINNED_BY_THE_PAPER.items():
        params[section].update({key: published[section][key] for key in keys})


def _complete(data: dict[str, Any], workspace: Workspace, tell: Callable[[str], None]) -> dict[str, Any]:
    if not data.keys() & {"precise", "weak"}:
        raise UserError("There is nothing to train on. Name corpora with --precise and --weak.")
    if "dev" not in data:
        data, division = divide_checked(data, workspace)
        division.write(workspace.root / SPLITS, workspace.root)
        tell(division.describe())
    return data | {"hold_out": list(dict.fromkeys([*data.get("hold_out", ()), "recordings"]))}


def _language(settings: Settings, root: Path, roles: list[str]) -> str | None:
    """From the script of the first labels of `roles`. Opening each shows a wrong path now."""
    sampled = [
        (role == "weak" and source.segment, sample_labels(source, root, _SAMPLED_LABELS, role))
        for source, role in sources_with_roles(settings.data)
        if role in roles
    ]
    labels = [label for may_be_translated, some in sampled if not may_be_translated for label in some]
    if not labels:  # they are all on huggingface.co
        return settings.language
    return LANGUAGE_OF_SCRIPT.get(next(iter(script_shares("".join(labels))), ""))
