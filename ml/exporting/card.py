"""The `README.md` of an export: who labelled it, how much it holds, and whose speech it is."""

import re
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from ml.corpora.licences import strictest
from ml.exporting.export import Export, one_line

_HUB_LICENCE = re.compile(r"cc0-1\.0|cc-by(-nc)?(-sa|-nd)?-4\.0|mit|apache-2\.0|unknown")
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~]")


def write_card(export: Export, folder: Path, **metadata: Any) -> None:
    sources = _sources(export)
    licence = strictest(source["licence"] for source in sources)
    front = {
        "language": [export.language],
        **_licence_metadata(licence),
        "task_categories": ["automatic-speech-recognition"],
        **metadata,
    }
    with (folder / "README.md").open("w", encoding="utf-8") as card:
        card.write("---\n")
        YAML().dump(front, card)
        card.write(f"---\n\n{_body(export.iteration, sources, licence)}\n")


def _sources(export: Export) -> list[dict[str, Any]]:
    """The corpora that have clips in the export, with the size of their part."""
    totals = export.clips.group_by("corpus").aggregate([("duration", "count"), ("duration", "sum")])
    parts = {
        total["corpus"]: {"clips": total["duration_count"], "hours": total["duration_sum"] / 3600}
        for total in totals.to_pylist()
    }
    return [{**corpus, **parts[corpus["name"]]} for corpus in export.corpora if corpus["name"] in parts]


def _licence_metadata(licence: str) -> dict[str, str]:
    """huggingface.co takes only the licences on its list, and others by a lower-case name."""
    if _HUB_LICENCE.fullmatch(name := licence.lower()):
        return {"license": name}
    return {"license": "other", "license_name": "-".join(re.findall(r"[a-z0-9.]+", name)) or "other"}


def _body(iteration: int, sources: list[dict[str, Any]], licence: str) -> str:
    clips, hours = (sum(source[figure] for source in sources) for figure in ("clips", "hours"))
    table = ["| Corpus | Layout | Role | Clips | Hours | Licence |", "| --- | --- | --- | --- | --- | --- |"]
    table += [
        f"| {_plain(source['name'])} | {_plain(source['layout'])} | {source['role']} "
        f"| {source['clips']:,} | {source['hours']:,.2f} | {_plain(source['licence'])} |"
        for source in sources
    ]
    return "\n\n".join(
        [
            f"# Speech labels, round {iteration}",
            f"{clips:,} clips, {hours:,.2f} hours.",
            _provenance(iteration),
            "## Sources",
            "The speech, and every label that no model replaced, is the work of these corpora's makers.",
            "\n".join(table),
            f"Each clip stays under its corpus's licence. The strictest is: {_plain(licence)}.",
        ]
    )


def _provenance(iteration: int) -> str:
    if not iteration:
        return "The labels are as they came with the source corpora. EThai-ASR has not refined them."
    return (
        f"The labels are model-labelled: they were refined by round {iteration} of EThai-ASR, in which "
        "speech recognisers relabel clips and drop the doubtful ones. No person has checked the result. "
        "Clips that the round did not judge keep their corpus's labels."
    )


def _plain(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", one_line(text))
