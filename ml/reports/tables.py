"""The report's tables, for the page and for the terminal."""

import math
from typing import Any

import pandas as pd

from ml.text.spelling import displayed

Summary = dict[str, Any]

_YES_OR_NO = {True: "yes", False: "no", None: ""}


def rounds_table(summary: Summary) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "round": row["iteration"],
            "weak hours kept": percent(row["kept_share"]),
            "label CER": percent(row["label_cer"]),
            **{_heading(summary, name): percent(cer) for name, cer in row["cer"].items()},
        }
        for row in summary["iterations"]
    )


def systems_table(summary: Summary) -> pd.DataFrame:
    return pd.DataFrame(
        {"system": system}
        | {_heading(summary, name): _with_interval(score) for name, score in sets.items()}
        | {"work per audio hour": _duration(summary["compute"].get(system))}
        for system, sets in summary["scores"].items()
    ).fillna("–")


def sweep_table(summary: Summary) -> pd.DataFrame:
    plain = summary["uncompressed"] | {"theta": "off", "retention": 1}
    return pd.DataFrame(
        {
            "θ": _theta(row["theta"]),
            "frames kept": percent(row["kept_frames"]),
            "dev CER": _with_interval(row),
            "retention": percent(row["retention"]),
            "speed-up": f"{row['speedup']:.2f}×",
            "peak memory": f"{row['peak_memory_bytes'] / 1e6:,.1f} MB",
            "holds accuracy": _YES_OR_NO[row.get("holds_accuracy")],
        }
        for row in [plain, *summary["sweep"]]
    )


def study_table(study: Summary) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "backbone": row["backbone"],
            "mode": row["mode"],
            "θ": _theta(row["theta"]),
            "frames kept": percent(row["kept_frames"]),
            "training": _duration(row["training_seconds"]),
            "speed-up": f"{row['speedup']:.2f}×",
            "dev loops": percent(row["loops"]),
            "dev CER": percent(row["dev_cer"]),
            **{f"{name} CER": percent(cer) for name, cer in row["test_cer"].items()},
            "chosen": _YES_OR_NO[row["chosen"] if row["mode"] != "uncompressed" else None],
        }
        for row in study["rows"]
    )


def errors_table(summary: Summary) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "set": name,
            "WER": percent(score["wer"]),
            "tone marks' share of errors": percent(score["tone_mark_share"]),
            "commonest confusions": "    ".join(
                f"{displayed(pair['reference'])}\xa0→\xa0{displayed(pair['hypothesis'])}\xa0({pair['count']})"
                for pair in score["confusions"][:5]
            ),
        }
        for name, score in summary["scores"][summary["final_system"]].items()
    )


def segments_table(report: dict[str, Any]) -> pd.DataFrame:
    """Of the long recordings, the twenty whose text fits worst."""
    columns = ["recording", "text", "offset", "drift", "fit", "clips", "finding", "held_out"]
    return pd.DataFrame(report["recordings"]).sort_values(["finding", "held_out", "fit"])[columns].head(20)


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
    final, notes = summary["final_system"], []
    if summary["synthetic"]:
        notes.append("The demo's speech is synthetic: these figures say nothing about real speech.")
    notes += [
        *summary["refinement_findings"],
        f"The Zipformer is that of round {summary['chosen_iteration']}.",
    ]
    if chosen := summary["compression"]:
        theta = "" if summary["chosen_theta"] is None else f" at θ = {_theta(summary['chosen_theta'])}"
        notes.append(
            f"compressed_model has the compression {chosen['strategy']}{theta}, in {chosen['mode']} mode: "
            "the strongest that held accuracy on dev."
        )
    elif final == "compressed":
        notes.append("No θ held accuracy on dev, so compressed_model is the uncompressed model.")
    rivals = {name: f"The baseline {name}" for name in summary["baselines"]}
    for system, title in (
        rivals | {"anchor": "The anchor alone", "zipformer": "The Zipformer alone"}
    ).items():
        if dev[system] < dev[final]:
            notes.append(f"{title} beats the final model on dev: {dev[system]:.1%} to {dev[final]:.1%}.")
    if loops := {system: count for system, count in summary["loops"].items() if count}:
        counts = ", ".join(f"{count} for {system}" for system, count in loops.items())
        notes.append(
            f"Dev and test clips where the LLM broke down and the Zipformer's text stands in: {counts}."
        )
    return notes


def as_text(summary: Summary) -> str:
    tables = (
        rounds_table(summary),
        *([sweep_table(summary)] if summary["sweep"] else []),
        systems_table(summary),
    )
    return "\n\n".join([*(table.to_string(index=False) for table in tables), "\n".join(findings(summary))])


def _heading(summary: Summary, name: str) -> str:
    rejected = next(corpus["rejected"] for corpus in summary["corpora"] if corpus["name"] == name)
    return f"{name} CER, {rejected} rejected" if rejected else f"{name} CER"


def percent(rate: float | None) -> str:
    return "–" if rate is None else f"{rate:.1%}"


def _theta(theta: float | str | None) -> str:
    return f"{theta:.3g}" if isinstance(theta, int | float) else theta or "–"


def _with_interval(score: Summary) -> str:
    return f"{score['cer']:.1%} ({score['ci95'][0]:.1%}–{score['ci95'][1]:.1%})"


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return "–"
    return f"{seconds:.0f} s" if seconds < 600 else f"{seconds / 60:,.0f} min"
