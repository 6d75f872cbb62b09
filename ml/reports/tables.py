"""The report's tables, for the page and for the terminal."""

import math
from typing import Any

import pandas as pd

from ml.text.spelling import displayed

Summary = dict[str, Any]


def rounds_table(summary: Summary) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "round": row["iteration"],
            "weak hours kept": _percent(row["kept_share"]),
            "label CER": _percent(row["label_cer"]),
            **{_heading(summary, name): _percent(cer) for name, cer in row["cer"].items()},
        }
        for row in summary["iterations"]
    )


def systems_table(summary: Summary) -> pd.DataFrame:
    return pd.DataFrame(
        {"system": system}
        | {
            _heading(summary, name): f"{score['cer']:.1%} ({score['ci95'][0]:.1%}–{score['ci95'][1]:.1%})"
            for name, score in sets.items()
        }
        for system, sets in summary["scores"].items()
    ).fillna("–")


def sweep_table(summary: Summary) -> pd.DataFrame:
    plain = {
        "theta": "off",
        "kept_frames": 1,
        "cer": summary["uncompressed_cer"],
        "retention": 1,
        "speedup": 1,
    }
    return pd.DataFrame(
        {
            "θ": row["theta"],
            "frames kept": _percent(row["kept_frames"]),
            "dev CER": _percent(row["cer"]),
            "retention": _percent(row["retention"]),
            "speed-up": f"{row['speedup']:.2f}×",
            "holds accuracy": {True: "yes", False: "no", None: ""}[row.get("holds_accuracy")],
        }
        for row in [plain, *summary["sweep"]]
    )


def errors_table(summary: Summary) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "set": name,
            "WER": _percent(score["wer"]),
            "tone marks' share of errors": _percent(score["tone_mark_share"]),
            "commonest confusions": ",  ".join(
                f"{displayed(pair['reference'])} → {displayed(pair['hypothesis'])} ({pair['count']})"
                for pair in score["confusions"][:5]
            ),
        }
        for name, score in summary["scores"]["compressed"].items()
    )


def corpora_table(summary: Summary) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "corpus": corpus["name"],
            "role": corpus["role"],
            "clips": corpus["utterances"],
            "hours": f"{corpus['seconds'] / 3600:.2f}",
            "rejected rows": corpus["rejected"],
            "licence": corpus["licence"],
        }
        for corpus in summary["corpora"]
    )


def findings(summary: Summary) -> list[str]:
    """What a reader should not have to work out from the tables."""
    dev = {system: rates.get("dev", math.inf) for system, rates in summary["systems"].items()}
    theta, notes = summary["chosen_theta"], []
    if summary["synthetic"]:
        notes.append("The demo's speech is synthetic: these figures say nothing about real speech.")
    notes.append(f"The speech LLM uses the encoder of round {summary['chosen_iteration']}.")
    if theta is None:
        notes.append("No θ held accuracy on dev, so compressed_model is the uncompressed model.")
    else:
        notes.append(
            f"compressed_model drops frames at θ = {theta}, the strongest that held accuracy on dev."
        )
    rivals = {name: f"The baseline {name}" for name in summary["baselines"]}
    for system, title in (
        rivals | {"anchor": "The anchor alone", "zipformer": "The Zipformer alone"}
    ).items():
        if dev[system] < dev["compressed"]:
            notes.append(
                f"{title} beats the final model on dev: {dev[system]:.1%} to {dev['compressed']:.1%}."
            )
    if loops := {system: count for system, count in summary["loops"].items() if count}:
        counts = ", ".join(f"{count} for {system}" for system, count in loops.items())
        notes.append(f"Dev and test clips where the LLM looped and the Zipformer's text stands in: {counts}.")
    return notes


def as_text(summary: Summary) -> str:
    tables = (rounds_table(summary), sweep_table(summary), systems_table(summary))
    return "\n\n".join([*(table.to_string(index=False) for table in tables), "\n".join(findings(summary))])


def _heading(summary: Summary, name: str) -> str:
    rejected = next(corpus["rejected"] for corpus in summary["corpora"] if corpus["name"] == name)
    return f"{name} CER, {rejected} rejected" if rejected else f"{name} CER"


def _percent(rate: float | None) -> str:
    return "–" if rate is None else f"{rate:.1%}"
