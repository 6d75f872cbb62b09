"""What the registry says about a version."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import pandas as pd

from ml.corpora.licences import is_non_commercial
from ml.planning.models import ModelSurvey
from ml.reports.tables import Summary, corpora_table, findings, systems_table

_RELEASES = {"gigaspeech2": "GigaSpeech 2", "msr86k": "MSR-86K"}  # by layout


def model_card(summary: Summary, pretrained: Sequence[ModelSurvey], origin: Mapping[str, str]) -> str:
    """Markdown. Users' names appear only in indented blocks, where they stay text."""
    system, theta = summary["final_system"], summary["chosen_theta"]
    kind = "A Zipformer" if system == "zipformer" else "A speech LLM"
    parts = [
        f"{kind} trained by EThai-ASR. It is the system `{system}` below.",
        f"θ: {'none' if theta is None else theta}.",
        "## Terms",
        *_terms(summary, pretrained),
        "## Accuracy and speed",
        "CERs have 95% intervals. Work is timed on the machine of the run.",
        _table(systems_table(summary)),
        _block(findings(summary)),
        "## Origin",
        _block(f"{name}: {value}" for name, value in origin.items()),
    ]
    return "\n\n".join(parts) + "\n"


def _terms(summary: Summary, pretrained: Sequence[ModelSurvey]) -> Iterator[str]:
    """A test set shapes no model, so its licence binds none."""
    corpora = summary["corpora"]
    terms = [corpus["licence"] for corpus in corpora if corpus["role"] != "test"]
    terms += [text for model in pretrained for text in (model.licence, model.training_data)]
    if any(map(is_non_commercial, terms)):
        yield "**For non-commercial use only**, by the terms of some of what it was made from."
    for layout, release in _RELEASES.items():
        if any(corpus["layout"] == layout for corpus in corpora) or any(release in text for text in terms):
            yield f"{release} is for non-commercial use."
    yield _table(corpora_table(summary))
    if pretrained:
        rows = [(model.name, model.role, model.licence, model.training_data) for model in pretrained]
        yield _table(pd.DataFrame(rows, columns=["pretrained model", "role", "licence", "trained on"]))


def _table(table: pd.DataFrame) -> str:
    return _block([table.to_string(index=False)])


def _block(texts: Iterable[str]) -> str:
    return "\n".join(f"    {line}" for text in texts for line in text.splitlines())
