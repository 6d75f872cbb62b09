"""Makes a workspace from a profile, which is only a starting `params.yaml`."""

import io
import unicodedata
from collections import Counter
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from ml.corpora.members import sources_with_roles
from ml.corpora.read import sample_labels
from ml.errors import UserError
from ml.stages.dvc_files import prepare
from ml.stages.params import validate_settings
from ml.stages.settings import Settings
from ml.stages.workspace import Workspace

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
_LANGUAGE_OF_SCRIPT = {"THAI": "th", "LATIN": "en", "LAO": "lo", "KHMER": "km", "MYANMAR": "my"}


def create_workspace(
    root: Path,
    profile: str,
    data: dict[str, Any],
    language: str | None = None,
    paper: bool = False,
    llm: bool = True,
) -> Settings:
    """Writes nothing unless the settings are valid and every corpus can be opened."""
    workspace = Workspace(root.resolve())
    for taken in (workspace.params, workspace.root / "dvc.yaml", workspace.artifact("")):
        if taken.exists():
            raise UserError(
                f"{taken} exists already. Choose another folder, or edit the workspace that is there."
            )
    yaml = YAML()
    yaml.width = 4096
    params = yaml.load(PROFILES / f"{profile}.yaml")
    if "demo" in params and data:
        raise UserError("The demo makes its own data. For yours, add --profile cpu.")
    if data or not params["data"]:
        params["data"] = _complete({**params["data"], **data})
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


def _complete(data: dict[str, Any]) -> dict[str, Any]:
    if not data.keys() & {"precise", "weak"}:
        raise UserError("There is nothing to train on. Name corpora with --precise and --weak.")
    if "dev" not in data:
        raise UserError("Every choice is made on a dev set. Name one with --dev.")
    return data


def _language(settings: Settings, root: Path, roles: list[str]) -> str | None:
    """From the script of the first labels of `roles`. Opening each shows a wrong path now."""
    labels = [
        label
        for source, role in sources_with_roles(settings.data)
        if role in roles
        for label in sample_labels(source, root, _SAMPLED_LABELS, role)
    ]
    if not labels:  # they are all on huggingface.co
        return settings.language
    letters = filter(str.isalpha, "".join(labels))
    scripts = Counter(unicodedata.name(letter, "?").split()[0] for letter in letters)
    return _LANGUAGE_OF_SCRIPT.get(max(scripts, key=scripts.__getitem__, default=""))
