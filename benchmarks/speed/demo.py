"""The demo from nothing, as `make run` runs it, and the share of that which is not a stage's own work."""

import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed.inputs import ETHAI, Inputs

HEADER = "| Whole run | Target | Orchestration and imports | Target | Slowest stages |\n" + "| --- " * 5 + "|"

_IMPORT_MICROSECONDS = re.compile(r"^import time:\s+(\d+)", re.MULTILINE)
_STAGE = re.compile(r"^begins (\w+)$(.*?)^took ([\d.]+)$", re.MULTILINE | re.DOTALL)
_TIMED_RUN = """
import sys, time
from assets import execution
from ethai_dagster.cli import main

def timed(stage, *arguments, run_stage=execution.run_stage):
    print("begins", stage.name, file=sys.stderr)
    start = time.perf_counter()
    figures = run_stage(stage, *arguments)
    print("took", time.perf_counter() - start, file=sys.stderr)
    return figures

execution.run_stage = timed
main(["run"])
"""


def workspace_of(inputs: Inputs) -> Path:
    return inputs.folder / "demo"


def demo(inputs: Inputs) -> Iterator[str]:
    workspace = workspace_of(inputs)
    shutil.rmtree(workspace, ignore_errors=True)
    subprocess.run([ETHAI, "init", workspace], check=True, capture_output=True)
    start = time.perf_counter()
    command = [sys.executable, "-X", "importtime", "-c", _TIMED_RUN]
    done = subprocess.run(command, cwd=workspace, check=True, capture_output=True, text=True)
    whole = time.perf_counter() - start
    work = {
        name: float(seconds) - sum(map(int, _IMPORT_MICROSECONDS.findall(log))) / 1e6
        for name, log, seconds in _STAGE.findall(done.stderr)
    }
    print(done.stdout, {name: round(seconds, 1) for name, seconds in work.items()}, file=sys.stderr)
    slowest = ", ".join(f"`{name}` {work[name]:.0f} s" for name in sorted(work, key=work.get)[:-4:-1])
    yield f"| {whole:.0f} s | 360 s | {1 - sum(work.values()) / whole:.0%} | 20% | {slowest} |"
