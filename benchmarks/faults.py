"""Kills the demo at seeded random moments, restarts it each time, and compares it with a clean run.

    python benchmarks/faults.py DIR [--kills 20] [--seed 0]

The moments are drawn evenly over the clean run's time. Lost training is read off the progress bars, which
move once a second. It exits with 1 if the results differ or too much was lost.
"""

import argparse
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from threading import Thread

from ml.files import digest
from ml.stages.creation import create_workspace
from ml.stages.workspace import Workspace

_STAGE = re.compile(r"(\w+): (computed|restored|up to date|written|version)\b")
_BAR = re.compile(r"(\w+): +\d+%\|.*\| (\d+)/(\d+) .*step")
_BAR_SECONDS = 2  # by which the bars may overstate a loss
_RESULTS = ("*.safetensors", "*.model", "labels.parquet", "decisions.parquet", "heard.parquet")


@dataclass
class Life:
    """One `ethai run`, as its standard error shows it."""

    started: float = field(default_factory=time.monotonic)
    lines: list[str] = field(default_factory=list)
    # Each stage that ended, when and how.
    stages: dict[str, tuple[float, str]] = field(default_factory=dict)
    # Each training's steps, and when they were shown. Its key is the stage before it, its name and length.
    steps: dict[tuple[str, str, str], list[tuple[int, float]]] = field(default_factory=dict)
    group: int = 0
    status: int = 0

    def hear(self, line: str) -> None:
        self.lines.append(line)
        if ended := _STAGE.match(line):
            self.stages[ended[1]] = time.monotonic(), ended[2]
        elif bar := _BAR.match(line):
            training = next(reversed(self.stages), ""), bar[1], bar[3]
            self.steps.setdefault(training, []).append((int(bar[2]), time.monotonic()))


def live(
    root: Path,
    stops: Callable[[Life], object] = lambda life: False,
    how: int = signal.SIGKILL,
    job: str = "full_pipeline",
) -> Life:
    """Runs until it ends, or until `stops` says so. The signal goes to all its processes."""
    environment = {name: value for name, value in os.environ.items() if name != "TQDM_DISABLE"}
    with subprocess.Popen(
        [Path(sys.executable).with_name("ethai"), "run", job],
        cwd=root,
        env=environment,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        life = Life(group=process.pid)
        reader = Thread(target=lambda: [life.hear(line) for line in process.stderr or ()])
        reader.start()
        while process.poll() is None and not stops(life):
            time.sleep(0.02)
        if process.poll() is None:
            os.killpg(process.pid, how)
        life.status = process.wait()
        reader.join()
    return life


def results(root: Path) -> dict[Path, str]:
    """The hash of every label, weight and transcript."""
    files = (file for pattern in _RESULTS for file in (root / "artifacts").rglob(pattern))
    return {file.relative_to(root): digest([file]) for file in files}


def lost_training_seconds(lives: list[Life]) -> Iterator[float]:
    """For each training that was started again, the time that had gone into the steps that it repeats."""
    earlier: dict[tuple[str, str, str], list[tuple[int, float]]] = {}
    for life in lives:
        for training, shown in life.steps.items():
            if before := earlier.get(training):
                kept = [when for step, when in before if step <= shown[0][0]]
                yield before[-1][1] - kept[-1] if kept else float("inf")
            earlier[training] = shown


def computed_twice(lives: list[Life]) -> set[str]:
    computed = [name for life in lives for name, (_, how) in life.stages.items() if how == "computed"]
    return {name for name in computed if computed.count(name) > 1}


def moments(clean: Life, kills: int, rng: Random) -> Iterator[tuple[str | None, float]]:
    """A stage, and how long after its end to strike. Time spent there before an earlier kill counts."""
    ends = [(clean.started, None), *((when, name) for name, (when, _) in clean.stages.items())]
    last = clean.started
    for moment in sorted(rng.uniform(clean.started, ends[-1][0]) for _ in range(kills)):
        when, stage = [end for end in ends if end[0] <= moment][-1]
        yield stage, moment - max(when, last)
        last = moment


def after(stage: str | None, seconds: float) -> Callable[[Life], bool]:
    def is_due(life: Life) -> bool:
        since = life.stages.get(stage, (float("inf"),))[0] if stage else life.started
        return time.monotonic() >= since + seconds

    return is_due


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    clean, killed = (options.directory.resolve() / name for name in ("clean", "killed"))
    for root in (clean, killed):
        create_workspace(root, "demo", {})
    whole, lives = live(clean), []
    print(
        f"The clean run took {time.monotonic() - whole.started:.0f} s, with status {whole.status}.",
        flush=True,
    )
    for stage, seconds in moments(whole, options.kills, Random(options.seed)):
        lives.append(live(killed, after(stage, seconds)))
        print(f"{seconds:5.1f} s after {stage or 'the start'}: status {lives[-1].status}", flush=True)
    kills = sum(life.status == -signal.SIGKILL for life in lives)
    lives.append(live(killed))
    (options.directory / "killed.log").write_text("\n".join("".join(life.lines) for life in lives))

    expected, found = results(clean), results(killed)
    different = [str(file) for file in expected | found if expected.get(file) != found.get(file)]
    losses, interval = list(lost_training_seconds(lives)), Workspace(killed).settings().checkpoint_seconds
    print(f"{kills} kills. The last run's status: {lives[-1].status}")
    print(f"Of {len(expected)} files of labels, weights and transcripts, these differ: {different}")
    print(f"Finished stages that were computed again: {sorted(computed_twice(lives))}")
    print(
        f"{len(losses)} trainings resumed, losing {max(losses, default=0):.1f} s at most, of {interval:g} s"
    )
    too_much = computed_twice(lives) or max(losses, default=float("inf")) > interval + _BAR_SECONDS
    sys.exit(bool(whole.status or lives[-1].status or kills < options.kills or different or too_much))


if __name__ == "__main__":
    main()
