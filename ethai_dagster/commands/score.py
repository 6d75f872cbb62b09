"""`ethai score`"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from ml.text.rules import RULES
from ml.text.spelling import displayed


@click.command()
@click.argument("ref")
@click.argument("hyp")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with rates as fractions.")
@click.option("--against", metavar="HYP2", help="A second system's output, for a paired test.")
@click.option("--rule", type=click.Choice(list(RULES)), default="default", help="How text is normalised.")
@click.option("--spell-numbers", is_flag=True, help="Write digits as Thai words on both sides first.")
@click.option("--encoding", help="The files' encoding, if not UTF-8. Thai Windows saves cp874.")
@click.option("--hyp-encoding", help="The systems' encoding, if it differs from REF's.")
@click.option("--split", help="The split of REF, where it has several.")
@click.option("--text-column", help="REF's column of transcripts, if it has an unusual name.")
@click.option("--hyp-column", help="The systems' column of transcripts, if it has an unusual name.")
def command(
    ref: str,
    hyp: str,
    as_json: bool,
    against: str | None,
    rule: str,
    spell_numbers: bool,
    hyp_encoding: str | None,
    hyp_column: str | None,
    **reading: Any,
) -> None:
    """Measure the character error rate of HYP against REF.

    Each is a file of id<TAB>text lines, a corpus, or the output of `ethai transcribe`.
    """
    from ml.corpora.settings import CorpusSource, from_options
    from ml.evaluation.cer import score
    from ml.evaluation.errors import error_profile
    from ml.evaluation.paired import compare
    from ml.evaluation.transcripts import References

    def system(path: str) -> CorpusSource:
        encoding = hyp_encoding or reading["encoding"]
        return from_options(CorpusSource, path=path, encoding=encoding, text_column=hyp_column)

    references = References(from_options(CorpusSource, path=ref, **reading), Path.cwd(), spell_numbers)
    hypotheses, unmatched = references.hypotheses(system(hyp))
    result = {
        **asdict(score(references.texts, hypotheses, references.recordings, RULES[rule])),
        **asdict(error_profile(references.texts, hypotheses, RULES[rule])),
        "rule": rule,
        "unmatched": unmatched,
        "unlabelled": references.unlabelled,
    }
    if against:
        others, _ = references.hypotheses(system(against))
        comparison = compare(references.texts, hypotheses, others, references.recordings, RULES[rule])
        result["against"] = asdict(score(references.texts, others, references.recordings, RULES[rule]))
        result["paired"] = asdict(comparison)
    click.echo(json.dumps(result, ensure_ascii=False) if as_json else "\n".join(_describe(result)))
    for count, doubt in (
        (result["missing"], "references have no hypothesis, and count as all deleted"),
        (unmatched, "hypotheses have no reference, and are ignored"),
        (references.unlabelled, "clips of REF have no transcript, and are left out"),
        (sum(not text.strip() for text in references.texts), "references are empty, and count as silence"),
    ):
        if count:
            click.echo(f"Warning: {count:,} {doubt}.", err=True)


def _describe(result: dict[str, Any]) -> list[str]:
    low, high = result["ci95"]
    lines = [
        f"CER         {result['cer']:.2%} (95% interval {low:.2%} to {high:.2%})",
        f"Edits       {result['edits']:,} in {result['ref_chars']:,} characters ({result['rule']} rule)",
        f"Utterances  {result['utterances']:,} ({result['missing']:,} missing)",
        f"WER         {result['wer']:.2%}",
        f"Tone marks  {result['tone_mark_share']:.1%} of the edits",
    ]
    if result["confusions"]:
        lines.append("Confusions  " + ", ".join(map(_confusion, result["confusions"])))
    if other := result.get("against"):
        paired = result["paired"]
        low, high = (100 * bound for bound in paired["ci95"])
        lines += [
            f"Against     CER {other['cer']:.2%} ({other['missing']:,} missing)",
            f"Difference  {100 * paired['difference']:+.2f} points "
            f"(95% interval {low:+.2f} to {high:+.2f}), p = {paired['p_value']:.4f}",
        ]
    return lines


def _confusion(confusion: dict[str, Any]) -> str:
    wanted, heard = (displayed(confusion[side]) for side in ("reference", "hypothesis"))
    return f"{wanted}→{heard} ×{confusion['count']}"
