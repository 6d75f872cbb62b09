"""Checks that read an output's figures. They only warn, so none is part of a stage or of its hash."""

import re
from collections.abc import Callable
from typing import NamedTuple

from ml.files import read_json
from ml.stages.running import read_figures
from ml.stages.workspace import Workspace

_MAX_REJECTED_SHARE = 0.05
_MAX_DEV_CER = 0.5
_MAX_LOOP_SHARE = 0.05

Verdict = tuple[bool, str]


class Advice(NamedTuple):
    description: str
    assets: tuple[str, ...]
    judge: Callable[[Workspace, str], Verdict]


def _few_rows_rejected(workspace: Workspace, asset: str) -> Verdict:
    figures = read_figures(workspace.artifact(asset))
    share = figures["rejected"] / (figures["rejected"] + figures["clips"])
    return share <= _MAX_REJECTED_SHARE, f"{share:.1%} of the rows are rejected. rejects.parquet says why."


def _covers_its_clips(workspace: Workspace, asset: str) -> Verdict:
    figures = read_figures(workspace.artifact(asset))
    return not figures[
        "unheard_clips"
    ], f"{figures['unheard_clips']:,} of {figures['clips']:,} clips lack one."


def _has_learnt(workspace: Workspace, asset: str) -> Verdict:
    return (cer := _dev_cer(workspace, asset)) < _MAX_DEV_CER, f"Dev CER is {cer:.1%}."


def _seldom_breaks_down(workspace: Workspace, asset: str) -> Verdict:
    loops = read_figures(workspace.artifact(asset))["dev_loops"]
    corpora = read_json(workspace.artifact("raw_corpora/corpora.json"))["corpora"]
    clips = sum(corpus["utterances"] for corpus in corpora if corpus["role"] == "dev")
    return (
        loops <= _MAX_LOOP_SHARE * clips,
        f"The Zipformer's text stands in for {loops} of {clips} dev clips.",
    )


def _no_worse_than(earlier: str) -> Callable[[Workspace, str], Verdict]:
    def judge(workspace: Workspace, asset: str) -> Verdict:
        after, before = _dev_cer(workspace, asset), _dev_cer(workspace, earlier)
        return after <= before, f"Dev CER is {after:.1%}, and that of {earlier} is {before:.1%}."

    return judge


def _a_theta_holds_accuracy(workspace: Workspace, asset: str) -> Verdict:
    held = [row["holds_accuracy"] for row in read_json(workspace.artifact(asset) / "sweep.json")["sweep"]]
    return any(held) or not held, f"{sum(held)} of {len(held)} candidates hold accuracy on dev."


def _beats_the_rivals(workspace: Workspace, asset: str) -> Verdict:
    summary = read_json(workspace.artifact(asset) / "summary.json")
    dev = {system: rates["dev"] for system, rates in summary["systems"].items() if "dev" in rates}
    final = dev[summary["final_system"]]
    best = min((dev[name] for name in ("anchor", *summary["baselines"]) if name in dev), default=None)
    if best is None:
        return True, "Neither the anchor nor a baseline covers dev."
    return final <= best, f"Dev CER is {final:.1%}, and the best rival's is {best:.1%}."


def _dev_cer(workspace: Workspace, asset: str) -> float:
    return read_figures(workspace.artifact(asset))["dev_cer"]


_ADVICE = {
    "few_rows_rejected": Advice(
        f"At most {_MAX_REJECTED_SHARE:.0%} of the corpora's rows are rejected.",
        ("raw_corpora",),
        _few_rows_rejected,
    ),
    "covers_its_clips": Advice(
        "The anchor has a transcript for each clip that it is asked about.",
        ("anchor_transcripts",),
        _covers_its_clips,
    ),
    "has_learnt": Advice(
        f"Dev CER is under {_MAX_DEV_CER:.0%}.",
        ("zipformer_iter0", "best_zipformer", "aligned_adapter", "lora_model", "compressed_model"),
        _has_learnt,
    ),
    "seldom_breaks_down": Advice(
        f"The LLM breaks down on at most {_MAX_LOOP_SHARE:.0%} of the dev clips.",
        ("aligned_adapter", "lora_model"),
        _seldom_breaks_down,
    ),
    "no_worse_than_round_0": Advice(
        "Refinement has not raised dev CER.", ("best_zipformer",), _no_worse_than("zipformer_iter0")
    ),
    "no_worse_than_stage_1": Advice(
        "LoRA has not raised dev CER.", ("lora_model",), _no_worse_than("aligned_adapter")
    ),
    "a_theta_holds_accuracy": Advice(
        "Some candidate holds accuracy on dev.", ("theta_sweep_report",), _a_theta_holds_accuracy
    ),
    "beats_the_rivals": Advice(
        "The final model is as good on dev as the anchor and each baseline.",
        ("evaluation_report",),
        _beats_the_rivals,
    ),
}


def as_plain_text(finding: str) -> str:
    """Dagster reads a check's finding as Markdown, and it may quote the user's names and paths."""
    return re.sub(r"[\\`*\[\]<>#~|&]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(finding.split()))


def advice_on(asset: str) -> dict[str, Advice]:
    return {name: advice for name, advice in _ADVICE.items() if asset in advice.assets}
