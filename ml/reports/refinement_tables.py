"""The tables of the refinement report."""

import pandas as pd

from ml.reports.tables import Summary, percent

_HOURS = ("hours", "kept", "changed", "dropped", "regained", "heard_by_anchor")


def corpora_table(report: Summary) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "round": one["iteration"],
            "corpus": corpus["name"],
            **{name.replace("_", " "): _hours(corpus[name]) for name in _HOURS},
            "label CER": percent(corpus["label_cer"]),
            "dev CER": percent(one["dev_cer"]),
        }
        for one in report["rounds"]
        for corpus in one["corpora"]
    )


def reasons_table(report: Summary) -> pd.DataFrame:
    return pd.DataFrame(row | {"hours": _hours(row["hours"])} for row in report["rounds"][-1]["reasons"])


def slices_table(report: Summary) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "slice": row["slice"],
            "clips": row["clips"],
            "hours": _hours(row["hours"]),
            "hours kept": percent(row["kept_share"]) + ", far less than the pool" * row["starved"],
            "label CER": percent(row["label_cer"]),
            "dev CER": percent(row["dev_cer"]),
        }
        for row in report["slices"]
    )


def _hours(hours: float) -> str:
    return f"{hours:.3f}" if hours < 10 else f"{hours:,.0f}"
