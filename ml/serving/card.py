"""What the registry says about a version."""

from typing import Any

from ml.reports.tables import corpora_table, findings, systems_table


def model_card(summary: dict[str, Any]) -> str:
    """Markdown. The tables are indented, so that the names in them stay text."""
    tables = [table.to_string(index=False) for table in (systems_table(summary), corpora_table(summary))]
    scores, corpora = ("    " + table.replace("\n", "\n    ") for table in tables)
    return "\n\n".join(
        [
            "A speech LLM trained by EThai-ASR. It is the system `compressed` below.",
            scores,
            " ".join(findings(summary)),
            corpora,
            f"The strictest licence among its corpora: {summary['strictest_licence']}.",
        ]
    )
