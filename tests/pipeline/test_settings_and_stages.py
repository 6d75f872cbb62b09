"""Each setting against the stages that it reruns, as DVC sees them in `dvc.yaml`. Nothing is trained."""

import copy
import functools

import pytest
from ruamel.yaml import YAML

from assets.execution import bring_up_to_date
from ml.stages.creation import PROFILES
from ml.stages.dvc_files import dvc_yaml
from ml.stages.settings import Settings
from ml.stages.workspace import Workspace

DEMO = YAML(typ="safe").load(PROFILES / "demo.yaml")
TRAINING = {"epochs": 9, "learning_rate": 0.1, "batch_seconds": 9}
OTHER_LLM = {"kind": "pretrained", "name": "owner/llm"}

LABELS = "refined_labels_iter1 refined_labels_iter2 refined_labels_iter3"
RETRAINED = "zipformer_iter1 zipformer_iter2 zipformer_iter3"
SWEEP = "theta_sweep_report"  # the demo's trains from scratch, and so reads all of speech_llm

# A setting, another value for it, and the stages that then run. A later one runs only if its input changes.
TABLE = {
    "seed": (
        1,
        f"demo_corpus anchor_model zipformer_iter0 {RETRAINED} base_llm aligned_adapter lora_model {SWEEP}",
    ),
    "language": ("lo", f"anchor_model {LABELS} baseline_models"),
    "needs_gpu": (True, ""),
    "cache_filterbanks": (False, ""),
    "checkpoint_seconds": (1, ""),
    "workers": (2, ""),
    "shard_seconds": (60, ""),
    "ray": ({"address": "auto"}, ""),
    "fsdp": (True, ""),
    "tracking_uri": ("sqlite:///other.db", ""),
    "promotion": ({"max_first_cer": 1}, ""),
    "study_backbones": ({"other": OTHER_LLM}, ""),
    "demo.voices": (41, "demo_corpus"),
    "data.truth": (None, "raw_corpora"),
    "segments": ({"max_seconds": 8}, ""),
    "aligner": (TRAINING, ""),
    "augmentation": (
        {"telephone": 0.5},
        f"anchor_model zipformer_iter0 {RETRAINED} aligned_adapter lora_model {SWEEP}",
    ),
    "last_pass": (TRAINING, "best_zipformer"),
    "zipformer.training": (TRAINING, "zipformer_iter0"),
    "anchor.training": (TRAINING, "anchor_model"),
    "llm": (OTHER_LLM, "base_llm"),
    "baselines": (
        {"other": {"kind": "pretrained", "name": "owner/asr"}},
        "baseline_models evaluation_report",
    ),
    "refinement.rounds": (
        4,
        "refined_labels_iter4 zipformer_iter4 best_zipformer refinement_report evaluation_report",
    ),
    "refinement.strategy": ("agreement", f"anchor_transcripts {LABELS} refinement_report"),
    "refinement.threshold": (0.2, f"{LABELS} refinement_report"),
    "refinement.lazy_anchor": ({"max_doubt": 0.1}, f"anchor_transcripts {LABELS}"),
    "refinement.relabel_precise": (True, f"anchor_transcripts {LABELS}"),
    "refinement.read_numbers": (False, LABELS),
    "refinement.spellings": ("spellings.tsv", "review"),
    "refinement.corrections": ("fixes.tsv", "review"),
    "refinement.guards": ({"significance": 0.1}, f"{LABELS} {RETRAINED}"),
    "refinement.training": (TRAINING, RETRAINED),
    "refinement.splice": (0.5, RETRAINED),
    "refinement.encoder": ("last", "best_zipformer"),
    "speech_llm.instruction": ("เขียน", f"base_llm aligned_adapter {SWEEP}"),
    "speech_llm.chat_template": (False, f"aligned_adapter {SWEEP}"),
    "speech_llm.adapter": ({"layers": 1}, f"aligned_adapter {SWEEP}"),
    "speech_llm.hints": (False, f"aligned_adapter {SWEEP}"),
    "speech_llm.warm_start": (TRAINING, f"aligned_adapter {SWEEP}"),
    "speech_llm.alignment_weight": (0.7, f"aligned_adapter lora_model {SWEEP}"),
    "speech_llm.stage1": (TRAINING, f"aligned_adapter {SWEEP}"),
    "speech_llm.lora": ({"rank": 2, "alpha": 2}, f"lora_model {SWEEP}"),
    "speech_llm.stage2": (TRAINING, f"lora_model {SWEEP}"),
    "speech_llm.draft_bonus": (0, f"lora_model {SWEEP}"),
    "compression.strategy": ("cosine", SWEEP),
    "compression.mode": ("inference", SWEEP),
    "compression.thetas": ([0.5], SWEEP),
    "compression.frame_shares": ([0.5], SWEEP),
    "compression.draft": (False, f"{SWEEP} evaluation_report"),
    "compression.hours": (1, SWEEP),
    "compression.training": (TRAINING, SWEEP),
}


def value_of(params, key):
    return functools.reduce(lambda section, part: section[part], key.split("."), params)


def with_setting(params, key, value):
    params, (parent, _, last) = copy.deepcopy(params), key.rpartition(".")
    (value_of(params, parent) if parent else params)[last] = value
    return params


def recipes(root, params):
    """What DVC compares for each stage."""
    stages = YAML(typ="safe").load(dvc_yaml(Workspace(root), Settings.model_validate(params)))["stages"]
    return {
        name: (stage["cmd"], stage["deps"], {key: value_of(params, key) for key in stage.get("params", ())})
        for name, stage in stages.items()
    }


@pytest.mark.parametrize("key", TABLE)
def test_a_setting_reruns_these_stages(key, tmp_path):
    value, stages = TABLE[key]
    params = with_setting(DEMO, "refinement.lazy_anchor", None) if key == "refinement.strategy" else DEMO
    before, after = recipes(tmp_path, params), recipes(tmp_path, with_setting(params, key, value))
    assert {name for name in after if after[name] != before.get(name)} == set(stages.split())


@pytest.mark.parametrize(
    ("key", "stages"),
    [("segments", "segments"), ("aligner", "aligner"), ("data.truth", "recordings raw_corpora")],
)
def test_with_long_recordings_a_setting_reruns_these_stages(key, stages, tmp_path):
    params = with_setting(DEMO, "data.weak", [{"path": "tv", "segment": True}])
    before, after = recipes(tmp_path, params), recipes(tmp_path, with_setting(params, key, TABLE[key][0]))
    assert {name for name in after if after[name] != before[name]} == set(stages.split())


def test_the_table_has_every_setting():
    settings = Settings.model_validate(DEMO).model_dump()
    assert {key.partition(".")[0] for key in TABLE} == settings.keys() - {"format_version"}
    for section in ("refinement", "speech_llm", "compression"):
        assert {f"{section}.{key}" for key in settings[section]} <= TABLE.keys()


def test_a_models_new_revision_is_noticed(new_workspace, tmp_path, monkeypatch):
    folder, branch = new_workspace(), {"main": "a" * 40}
    folder.set({"anchor": {"kind": "pretrained", "name": "owner/asr"}})
    workspace = Workspace(folder.root)
    monkeypatch.setattr(
        "ml.models.hub.download", lambda name, revision, _: tmp_path / branch[revision or "main"]
    )
    monkeypatch.setattr("ml.stages.anchor.pin_model", lambda name, commit, *rest: (rest[-1] / commit).touch())

    def run():
        how = bring_up_to_date(workspace, "anchor_model", {}).how
        return how, min(workspace.artifact("anchor_model").iterdir()).name[0]

    assert run() == ("computed", "a")
    branch["main"] = "b" * 40
    assert run() == ("up to date", "a")
    (workspace.root / "revisions/models--owner--asr@main").unlink()
    assert run() == ("computed", "b")
    folder.set({"anchor.revision": "c" * 40})
    assert run() == ("computed", "c")
