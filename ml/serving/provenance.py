"""The outputs that an MLflow run or a registered version stands for, by their DVC hashes."""

from dataclasses import dataclass
from typing import Any

from ml.errors import UserError
from ml.serving.names import INPUT_PREFIX, MODEL_TAG, NAME, OUTCOME_TAG, OUTPUT_TAG, PARAMS_TAG, RECIPE_TAG
from ml.serving.store import connect, mlflow, store_errors
from ml.stages.workspace import Workspace

_ABSENT = ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE")


@dataclass(frozen=True)
class Provenance:
    outputs: frozenset[str]
    # The recipes, outputs and params.yaml of its pipeline run, which tell results apart.
    hints: frozenset[str]


@store_errors()
def of_run(workspace: Workspace, run_id: str) -> Provenance:
    """A stage's run, or the parent of several."""
    connect(workspace)
    if not (run := _run(run_id)):
        raise UserError(f"MLflow has no run {run_id}. Check the id, and tracking_uri in params.yaml.")
    children = _runs_tagged(run, "mlflow.parentRunId", run_id)
    # A run that stopped early may have reused stages that its result never came to hold.
    computed = [child for child in children if child.data.tags.get(OUTCOME_TAG) == "computed"]
    outputs = _values(computed, OUTPUT_TAG) or _values([run, *children], OUTPUT_TAG)
    if run.info.run_name == "registered_model":
        outputs |= _registered_inputs(run)
    return Provenance(frozenset(outputs), _hints(run, children))


@store_errors()
def of_version(workspace: Workspace, number_or_alias: str) -> Provenance:
    connect(workspace)
    client = mlflow.MlflowClient()
    find = client.get_model_version if number_or_alias.isdigit() else client.get_model_version_by_alias
    try:
        return _of_version(find(NAME, number_or_alias))
    except mlflow.MlflowException as error:
        if error.error_code not in _ABSENT:
            raise
        raise UserError(f"{NAME} has no version {number_or_alias}. `ethai ui` shows those it has.") from None


@store_errors()
def of_every_version(workspace: Workspace) -> list[Provenance]:
    connect(workspace)
    return [
        _of_version(version) for version in mlflow.search_model_versions(filter_string=f"name = '{NAME}'")
    ]


def _of_version(version: Any) -> Provenance:
    outputs = frozenset(value for tag, value in version.tags.items() if tag == MODEL_TAG)
    if version.run_id and (run := _run(version.run_id)):
        return Provenance(outputs | _registered_inputs(run), _hints(run, []))
    return Provenance(outputs, frozenset())


def _registered_inputs(run: Any) -> set[str]:
    return {value for tag, value in run.data.tags.items() if tag.startswith(INPUT_PREFIX)}


def _hints(run: Any, children: list[Any]) -> frozenset[str]:
    dagster_run = run.data.tags.get("dagster.run_id")
    runs = [run, *children, *(_runs_tagged(run, "dagster.run_id", dagster_run) if dagster_run else ())]
    return frozenset().union(*(_values(runs, tag) for tag in (OUTPUT_TAG, RECIPE_TAG, PARAMS_TAG)))


def _values(runs: list[Any], tag: str) -> set[str]:
    return {run.data.tags[tag] for run in runs if tag in run.data.tags}


def _runs_tagged(beside: Any, tag: str, value: str) -> list[Any]:
    return list(mlflow.MlflowClient().search_runs([beside.info.experiment_id], f"tags.`{tag}` = '{value}'"))


def _run(run_id: str) -> Any:
    try:
        return mlflow.MlflowClient().get_run(run_id)
    except mlflow.MlflowException as error:
        if error.error_code not in _ABSENT:
            raise
        return None
