"""A pilot is a setting, so that DVC, Dagster and the history all see what it was run on."""

from ruamel.yaml import YAML

from ml.errors import UserError
from ml.files import written_whole
from ml.stages.params import validate_settings
from ml.stages.workspace import Workspace


def set_pilot(workspace: Workspace, hours: float | None) -> None:
    """None ends a pilot. The file's comments and order stay."""
    data = workspace.settings().data
    if hours and not data.weak:
        raise UserError("--hours takes a sample of the weak corpora, and data.weak names none. Leave it out.")
    if data.pilot_hours == hours:
        return
    yaml = YAML()
    yaml.width, yaml.preserve_quotes = 4096, True
    params = yaml.load(workspace.params.read_text(encoding="utf-8-sig"))
    if hours is None:
        del params["data"]["pilot_hours"]
    else:
        params["data"].insert(0, "pilot_hours", hours)
    validate_settings(params, "--hours")
    with written_whole(workspace.params.resolve()) as partial:
        yaml.dump(params, partial)
