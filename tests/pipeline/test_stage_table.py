from pathlib import Path

import grimp
import pytest
from dagster import Definitions

from ethai_dagster.commands.run import JOBS
from ethai_dagster.definitions import workspace_definitions
from ml.corpora.settings import DataSettings
from ml.stages.creation import PROFILES
from ml.stages.dvc_files import STARTING_FILES, dvc_yaml
from ml.stages.params import read_settings
from ml.stages.pool import _FILTERBANK_CODE
from ml.stages.table import stage_table
from ml.stages.workspace import LIBRARY, Workspace

CHECKOUT = Workspace(LIBRARY.parent)
DEMO = read_settings(PROFILES / "demo.yaml")
WITH_RECORDINGS = DEMO.model_copy(update={"data": DataSettings(dev={"path": "talks", "segment": True})})

# They move bytes or hold settings, and shape no result.
PLUMBING = {
    "cores",
    "corpora.settings",
    "errors",
    "parallel.workers",
    "partial_work",
    "sealed",
    "files",
    "settings",
    "stages.names",
    "stages.running",
    "stages.settings",
    "stages.stage",
    "stages.table",
    "stages.workspace",
}
# A stage that loads one kind of model does not depend on the others, nor a later stage on the readers.
BORDERS = {"models.kinds", "corpora.store", "corpora.labels"}


def test_the_committed_files_are_those_that_the_demo_profile_gives():
    assert CHECKOUT.params.read_text() == (PROFILES / "demo.yaml").read_text()
    assert (CHECKOUT.root / "dvc.yaml").read_text() == dvc_yaml(CHECKOUT, DEMO)
    for name in STARTING_FILES.keys() - {".gitignore"}:
        assert (CHECKOUT.root / name).read_text() == STARTING_FILES[name]


@pytest.mark.parametrize("stage", stage_table(WITH_RECORDINGS).values(), ids=lambda stage: stage.name)
def test_a_stage_lists_all_the_code_that_it_imports(stage):
    graph = grimp.build_graph("ml", cache_dir=None)
    reached, waiting = set(), {f"stages.{stage.function.partition(':')[0]}"}
    while waiting:
        reached.add(module := waiting.pop())
        imported = {
            name.removeprefix("ml.") for name in graph.find_modules_directly_imported_by(f"ml.{module}")
        }
        waiting |= imported - reached - PLUMBING - BORDERS
    paths = [Path(module.replace(".", "/") + ".py") for module in reached]
    assert [path for path in paths if not any(map(path.is_relative_to, stage.all_code))] == []


def test_the_filterbank_cache_depends_on_all_the_audio_code_behind_it():
    behind = grimp.build_graph("ml", cache_dir=None).find_upstream_modules("ml.audio.recorded")
    audio = {name.removeprefix("ml.audio.") for name in behind if name.startswith("ml.audio.")}
    assert audio | {"recorded"} == set(_FILTERBANK_CODE)


def test_the_graph_is_the_designed_one():
    definitions = workspace_definitions(CHECKOUT)
    Definitions.validate_loadable(definitions)  # as the UI loads them
    graph = definitions.resolve_asset_graph()
    parents = {node.key.path[0]: {key.path[0] for key in node.parent_keys} for node in graph.asset_nodes}
    assert parents["refined_labels_iter3"] == {
        "zipformer_iter2",
        "anchor_model",
        "anchor_transcripts",
        "review",
        "raw_corpora",
        "refined_labels_iter1",
        "refined_labels_iter2",
    }
    assert parents["zipformer_iter3"] == {"zipformer_iter2", "refined_labels_iter3", "raw_corpora"}
    assert parents["aligned_adapter"] == {"best_zipformer", "base_llm", "raw_corpora"}
    assert parents["compressed_model"] == {"theta_sweep_report"}
    assert parents["registered_model"] == {"compressed_model", "evaluation_report"}
    assert [job.name for job in definitions.jobs] == JOBS
