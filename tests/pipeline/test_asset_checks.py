"""The checks and previews that Dagster shows."""

import subprocess
import sys

import pandas as pd
import pytest

from assets.checks import advice_on, as_plain_text
from assets.previews import preview
from ml.files import write_json
from ml.stages.workspace import LIBRARY, Workspace

EARLIER = {
    "zipformer_iter0/figures.json": {"dev_cer": 0.2},
    "aligned_adapter/figures.json": {"dev_cer": 0.2},
    "raw_corpora/corpora.json": {
        "corpora": [{"role": "dev", "utterances": 100}, {"role": "weak", "utterances": 900}]
    },
}


def summary(baseline):
    systems = {"anchor": {"test": 0.0}, "theirs": {"dev": baseline}, "lora": {"dev": 0.2}}
    return {"systems": systems, "final_system": "lora", "baselines": ["theirs"]}


@pytest.mark.parametrize(
    ("check", "file", "good", "bad"),
    [
        ("few_rows_rejected", "raw_corpora/figures.json", *({"clips": 95, "rejected": n} for n in (5, 6))),
        (
            "covers_its_clips",
            "anchor_transcripts/figures.json",
            *({"clips": 9, "unheard_clips": n} for n in (0, 1)),
        ),
        ("has_learnt", "compressed_model/figures.json", {"dev_cer": 0.4}, {"dev_cer": 0.6}),
        ("seldom_breaks_down", "lora_model/figures.json", {"dev_loops": 5}, {"dev_loops": 6}),
        ("no_worse_than_round_0", "best_zipformer/figures.json", {"dev_cer": 0.2}, {"dev_cer": 0.21}),
        ("no_worse_than_stage_1", "lora_model/figures.json", {"dev_cer": 0.2}, {"dev_cer": 0.21}),
        (
            "a_theta_holds_accuracy",
            "theta_sweep_report/sweep.json",
            *({"sweep": [{"holds_accuracy": one}]} for one in (True, False)),
        ),
        ("beats_the_rivals", "evaluation_report/summary.json", summary(0.3), summary(0.1)),
    ],
)
def test_each_check_passes_and_fails(tmp_path, check, file, good, bad):
    workspace, asset = Workspace(tmp_path), file.partition("/")[0]
    for content, expected in ((good, True), (bad, False)):
        for name, value in (EARLIER | {file: content}).items():
            workspace.artifact(name).parent.mkdir(parents=True, exist_ok=True)
            write_json(workspace.artifact(name), value)
        assert advice_on(asset)[check].judge(workspace, asset)[0] is expected


def test_a_finding_is_not_read_as_markdown():
    finding = "![a](b) <i>\n# _x_ `y` min_kept_share"
    assert as_plain_text(finding) == r"!\[a\](b) \<i\> \# \_x\_ \`y\` min_kept_share"


def test_a_rounds_preview_has_the_users_text_as_it_is(tmp_path):
    decisions = {
        "key": ["a", "b"],
        "given": ["ก", "![x](y) | <b>"],
        "label": ["ก", None],
        "decision": ["kept", "dropped"],
    }
    pd.DataFrame(decisions).to_parquet(tmp_path / "decisions.parquet")
    (record,) = preview(tmp_path)["first_not_kept"].records
    assert record.data == {"decision": "dropped", "given": "![x](y) | <b>", "label": "–", "key": "b"}


def test_the_ui_loads_without_the_heavy_libraries():
    script = (
        "import sys; from ethai_dagster.definitions import defs; defs();"
        "print(*{'torch', 'mlflow', 'dvc'} & sys.modules.keys(), end='')"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=LIBRARY.parent) == b""
