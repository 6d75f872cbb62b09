"""Finds the result that a user names: by its id, an MLflow run or a model version."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from assets.history.results import History, Result
from ml.errors import UserError
from ml.serving.names import NAME
from ml.stages.workspace import Workspace

if TYPE_CHECKING:  # MLflow is slow to import, and an id needs none of it
    from ml.serving.provenance import Provenance

_RUN = re.compile(r"[0-9a-f]{32}")
_VERSION = re.compile(rf"(?:v|models:/{NAME}/)?([0-9]{{1,7}})|(?:models:/{NAME})?@([\w-]+)")


def find_result(workspace: Workspace, name: str) -> Result:
    results = History(workspace).results()
    if known := [result for result in results if result.id == name]:
        return known[0]
    if not (version := _VERSION.fullmatch(name)) and not _RUN.fullmatch(name):
        raise UserError(
            f"There is no result {name}. Give an id from `ethai history`, an MLflow run's id, "
            "or a model version such as v3 or @champion."
        )
    from ml.serving import provenance

    made = (
        provenance.of_version(workspace, version[1] or version[2])
        if version
        else provenance.of_run(workspace, name)
    )
    if result := result_of(made, results):
        return result
    raise UserError(
        f"The history has nothing that {name} made. It may have failed, be older than the history, "
        "or come from another workspace, whose results `ethai pull` brings."
    )


def result_of(made: "Provenance", results: Iterable[Result]) -> Result | None:
    """Of those with these outputs: the one most like that run, or else the fullest and first."""
    return max(
        (result for result in results if made.outputs and made.outputs <= result.outputs),
        key=lambda result: (
            result.kind == "run",
            len(made.hints & {*result.outputs, *result.recipes, *result.files.values()}),
            "evaluation_report" in result.stages,
        ),
        default=None,
    )
