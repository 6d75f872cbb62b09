import re
from types import SimpleNamespace

import httpx2
import pytest
import torch
from huggingface_hub.errors import GatedRepoError

from ml.planning.corpora import CorpusSurvey
from ml.planning.models import known_of
from ml.planning.paper import CLIP_SECONDS
from ml.stages.workspace import LIBRARY, Workspace


def test_a_plan_counts_the_data_and_estimates_each_stage(new_workspace):
    workspace = new_workspace()
    result = workspace.ethai("plan")
    assert result.exit_code == 0, result.output
    assert re.search(r"weak +weak +24 +0\.0\d +manifest", result.stdout)
    for stage in ("zipformer_iter0", "2 rounds", "lora_model", "all"):
        assert re.search(rf"{stage} +\d+\.\d min", result.stdout)
    assert [path.name for path in (workspace.root / "artifacts").iterdir()] == ["demo_corpus"]


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_the_paper_profile_names_all_that_it_lacks_at_once(nowhere, monkeypatch):
    def gated(name, **options):
        raise GatedRepoError(
            "gated", response=httpx2.Response(403, request=httpx2.Request("GET", "http://localhost"))
        )

    monkeypatch.setattr("ml.planning.models.model_info", gated)
    assert nowhere.ethai("init", ".", "--profile", "paper").exit_code == 0
    result = nowhere.ethai("plan")
    assert result.exit_code == 1
    for lack in (
        "corpora/msr86k/Thai does not exist",
        "https://huggingface.co/scb10x/llama3.1",
        "CUDA build",
    ):
        assert lack in result.stderr
    assert re.search(r"monsoon.*non-commercial", result.stdout)
    assert "CUDA build" in nowhere.ethai("run").stderr


def test_a_missing_mount_and_a_full_disk_are_named(copied, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda path: SimpleNamespace(free=1))
    (copied.root / "lost.jsonl").write_text(
        '{"audio_filepath": "gone/a.wav", "duration": 9000, "text": "มา"}\n'
    )
    (copied.root / "long.jsonl").write_text(
        '{"audio_filepath": "artifacts/demo_corpus/audio/weak-00000.flac", "duration": 9000, "text": "มา"}\n'
    )
    copied.set({"data.weak": ["lost.jsonl", "long.jsonl"]})
    problems = copied.ethai("plan").stderr
    assert re.search(r"corpus lost: .*gone/a\.wav", problems)
    assert "disk for the workspace: 0.1 GB are needed" in problems


def test_the_gpu_profile_needs_no_precise_clips(nowhere, finished):
    corpus = finished.root / "artifacts/demo_corpus"
    options = ["--profile", "gpu", "--weak", corpus / "weak.jsonl", "--dev", corpus / "dev.jsonl"]
    assert nowhere.ethai("init", ".", *options).exit_code == 0
    assert Workspace(nowhere.root).settings().needs_gpu


def test_the_page_on_cost_has_the_figures_that_the_plan_gives(nowhere, monkeypatch):
    page = (LIBRARY.parent / "docs/cost.md").read_text()
    hours = {
        name: float(amount.replace(",", ""))
        for name, amount in re.findall(r"\| `(\w+)` \| ([\d,]+) \|\n", page)
    }

    def survey(member, *rest):
        clips = round(3600 * hours[member.name] / CLIP_SECONDS)
        return CorpusSurvey(member.name, member.role, clips, hours[member.name], "manifest", "unknown")

    monkeypatch.setattr("ml.planning.plan.survey_corpus", survey)
    monkeypatch.setattr("ml.planning.plan.survey_model", lambda role, model, root: known_of(role, model))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 8)
    assert nowhere.ethai("init", ".", "--profile", "paper").exit_code == 0
    *_, room, times, note = nowhere.ethai("plan", "--no-trial").stdout.split("\n\n")[:5]
    assert "assumed" in note
    assert re.search(r"disk for the workspace +(\S+ GB)", room)[1] in page, room
    written = " ".join(re.sub(r"[|`]|---", " ", page).split())
    assert " ".join(times.split()) in written, times
