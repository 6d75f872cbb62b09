"""Reading the corpora, a round's bookkeeping and the wait for the first training batch, on a synthetic pool.

    python benchmarks/scale.py [--rows 13000000] [--folder DIR] [--only agreement|vote|raw_corpora]

Each rule runs on a tenth of the rows and on all of them, through the real stages, DVC and MLflow, in a new
process whose imports count. The transcripts and filterbanks are in their caches already. No model listens:
the vote's acoustic scores are stood in for by edit distances. It needs about 1 GB of disk for a million rows.
`raw_corpora` runs once, on all the rows, from manifests of segments whose recordings it has yet to decode.
The last line is JSON, and the status is 1 if a target is missed.
"""

import argparse
import json
import resource
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

MAX_SECONDS, MAX_GB, MAX_FIRST_BATCH_SECONDS, MAX_GROWTH = 600, 4, 60, 12
# The share of the clips that each of the three witnesses gets wrong. The vote settles each dispute in Python.
WRONG = {"agreement": 0.3, "vote": 0.003}
READING = "raw_corpora"
ROUND = ("refined_labels_iter1", "refinement_report", "listening_page")


class FirstBatch(Exception):
    pass


def scorers(job: Any, clips: Any, numbers: Any) -> Iterator[tuple[int, Any]]:
    import numpy as np
    from rapidfuzz.distance import Levenshtein

    for place, own in enumerate(clips["zipformer"].take(np.searchsorted(clips["clip"], numbers)).to_pylist()):

        def score(texts: Sequence[str], own: str = own) -> np.ndarray:
            return np.array([-2.0 - Levenshtein.distance(own, text) for text in texts])

        yield place, score


def work(root: Path, what: str) -> dict[str, Any]:
    """In the process that is measured."""
    import numpy as np

    from assets.execution import bring_up_to_date
    from ml.stages.running import read_figures
    from ml.stages.workspace import Workspace

    workspace, found = Workspace(root), {}
    if what == "first_batch":
        with patch("ml.training.curves.Curves.add", side_effect=FirstBatch), suppress(FirstBatch):
            bring_up_to_date(workspace, "zipformer_iter1", {})
            sys.exit("Nothing was trained.")
    elif what == READING:
        bring_up_to_date(workspace, READING, {})
        found = {name: read_figures(workspace.artifact(READING))[name] for name in ("clips", "rejected")}
    elif what == "nothing":
        assert {bring_up_to_date(workspace, name, {}).how for name in ROUND[:2]} == {"up to date"}
    else:
        with (
            patch("ml.stages.judging.Judging.scorers", scorers),
            patch("ml.stages.listening.read_clips", lambda clips: [np.zeros(16_000, "float32")] * len(clips)),
        ):
            for name in ROUND:
                start = time.monotonic()
                bring_up_to_date(workspace, name, {})
                found[name] = round(time.monotonic() - start, 1)
        found["kept_share"] = round(read_figures(workspace.artifact(ROUND[0]))["kept_share"], 3)
    usage = resource.getrusage(resource.RUSAGE_SELF)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 1),
        "peak_gb": round(peak / 1e9, 2),
        **found,
    }


def measure(root: Path, what: str) -> dict[str, Any]:
    start = time.monotonic()
    output = subprocess.check_output([sys.executable, __file__, "--work", what, "--folder", root])
    return {"seconds": round(time.monotonic() - start, 1), **json.loads(output.splitlines()[-1])}


def trial(folder: Path | None, rows: int, strategy: str, wrong: float, goes_on: bool) -> dict[str, Any]:
    with TemporaryDirectory(dir=folder) as root:
        build = ["--work", "build", "--rows", rows, "--only", strategy, "--wrong", wrong, "--folder", root]
        subprocess.check_call([sys.executable, __file__, *map(str, build)])
        found = {"strategy": strategy, "wrong": wrong, "rows": rows, **measure(Path(root), "round")}
        if goes_on:
            found |= {what: measure(Path(root), what) for what in ("nothing", "first_batch")}
    print(json.dumps(found), flush=True)
    return found


def reading(folder: Path | None, rows: int) -> None:
    with TemporaryDirectory(dir=folder) as root:
        subprocess.check_call(
            [sys.executable, __file__, "--work", "write", "--rows", str(rows), "--folder", root]
        )
        found = {"stage": READING, "rows": rows, **measure(Path(root), READING)}
    print(json.dumps(found), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=13_000_000)
    parser.add_argument("--folder", type=Path, help="where the pools are made")
    parser.add_argument("--only", choices=[*WRONG, READING])
    parser.add_argument("--wrong", type=float, help="the share of clips that each witness gets wrong")
    parser.add_argument("--work", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.work == "build":
        from synthetic_pool import build

        build(options.folder, options.rows, options.only, options.wrong)
        return
    if options.work == "write":
        from synthetic_pool import write_corpora

        write_corpora(options.folder.resolve(), options.rows)
        return
    if options.work:
        print(json.dumps(work(options.folder.resolve(), options.work)))
        return

    if options.only in (None, READING):
        reading(options.folder, options.rows)
    if options.only == READING:
        return
    results, growth = {}, {}
    for strategy in [options.only] if options.only else WRONG:
        tenth, results[strategy] = (
            trial(options.folder, rows, strategy, options.wrong or WRONG[strategy], rows == options.rows)
            for rows in (options.rows // 10, options.rows)
        )
        growth[strategy] = round(results[strategy]["seconds"] / tenth["seconds"], 1)
    whole = next(iter(results.values()))
    summary = {key: whole[key] for key in ("strategy", "rows", "seconds", "cpu_seconds", "peak_gb")}
    first = max(found["first_batch"]["seconds"] for found in results.values())
    missed = max(growth.values()) > MAX_GROWTH or first > MAX_FIRST_BATCH_SECONDS
    if "agreement" in results:
        missed |= whole["seconds"] > MAX_SECONDS or whole["peak_gb"] > MAX_GB
    print(json.dumps(summary | {"first_batch_seconds": first, "growth": growth}))
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
