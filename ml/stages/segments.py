"""The stage that cuts each long recording into clips, and writes a manifest for each corpus."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ml.audio.decode import MIX
from ml.corpora.corpus import total_seconds
from ml.corpora.licences import write_card
from ml.errors import UserError
from ml.files import code_digest, read_json, write_json
from ml.refinement.guards import Check
from ml.segmenting.segmenter import Segmenter
from ml.segmenting.tracks import MANIFEST, tracks
from ml.stages.aligner import trusted_aligner
from ml.stages.checks import write_checks
from ml.stages.running import Figures, Run
from ml.stages.sources import CLIPS

FORMAT_VERSION = 1
_CODE = ("segmenting", "audio", "models", "text", "zipformer", "serving/utterances.py")

Report = dict[str, Any]


def cut_recordings(run: Run) -> Figures:
    segmenter, rows, reports = _segmenter(run), pq.read_table(run.input("recordings/long.parquet")), []
    for corpus in read_json(run.input("recordings/corpora.json"))["corpora"]:
        name = corpus["name"]
        write_card(out := run.out / "corpora" / name, corpus["licence"])
        own = list(_cut_corpus(run, segmenter, name, rows.filter(pc.field("corpus") == name), out / CLIPS))
        if not any(report["clips"] for report in own):
            raise UserError(_why_nothing(own[0]))
        reports += own
    write_json(run.out / "segments.json", {"format_version": FORMAT_VERSION, "recordings": reports})
    write_checks(
        run.out,
        texts_fit_their_audio=_none_has(reports, "finding", "have their text set aside"),
        none_is_held_out=_none_has(reports, "held_out", "are left out of training"),
    )
    kinds = ("recorded", "labelled", "unlabelled")
    return {
        "clips": sum(report["clips"] for report in reports),
        **{f"{kind}_hours": sum(report[f"{kind}_seconds"] for report in reports) / 3600 for kind in kinds},
        "texts_set_aside": sum(bool(report["finding"]) for report in reports),
        "max_seconds": segmenter.max_seconds,
    }


def _segmenter(run: Run) -> Segmenter:
    cache = run.workspace.cache / "segments" / code_digest(_CODE)
    for outdated in set(cache.parent.glob("*")) - {cache}:
        shutil.rmtree(outdated)
    return Segmenter(
        run.workspace.root,
        cache,
        trusted_aligner(run.input("aligner")),
        pq.read_table(run.input("recordings/held_out.parquet")),
        run.settings.language,
        run.settings.segments,
        run.settings.data,
    )


def _cut_corpus(run: Run, segmenter: Segmenter, name: str, rows: pa.Table, out: Path) -> Iterator[Report]:
    count = len(rows.group_by(["recording", "channel"]).aggregate([]))
    results = run.workers.map(segmenter, tracks(rows), count, name)
    with pq.ParquetWriter(out, MANIFEST, compression="zstd") as manifest:
        for track, (cut, held_out) in zip(tracks(rows), results, strict=True):
            if len(clips := track.manifest(cut.clips, segmenter.limits)):
                manifest.write_table(clips)
            yield {
                "corpus": name,
                "recording": track.recording,
                "channel": None if track.channel == MIX else track.channel,
                "text": "none" if not track.texts else "subtitles" if track.timed else "untimed",
                "offset": round(cut.clock.offset, 2) if cut.clock else None,
                "drift": round(cut.clock.drift, 5) if cut.clock else None,
                "fit": cut.fit and round(cut.fit, 3),
                "finding": cut.finding,
                "held_out": held_out,
                "clips": len(clips),
                "recorded_seconds": round(track.seconds, 3),
                "labelled_seconds": total_seconds(clips.filter(clips["text"].is_valid())),
                "unlabelled_seconds": total_seconds(clips.filter(clips["text"].is_null())),
            }


def _none_has(reports: list[Report], key: str, what: str) -> Check:
    found = [report for report in reports if report[key]]
    count = f"{len(found)} of {len(reports)} recordings {what}"
    if not found:
        return Check(True, f"{count}.")
    return Check(
        False, f"{count}, such as {found[0]['recording']}: {found[0][key]}. See reports/segments.json."
    )


def _why_nothing(first: Report) -> str:
    cause = first["held_out"] or first["finding"] or "no voice is heard in it"
    cure = "Take dev and test from other recordings." if first["held_out"] else "See docs/recordings.md."
    return f"The corpus {first['corpus']} gives no clip. Of {first['recording']}: {cause}.\n{cure}"
