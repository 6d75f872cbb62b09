"""Wall time of `ethai run` in a finished workspace, where there is nothing to do. It fails past 20 seconds.

python benchmarks/rerun.py WORKSPACE
"""

import argparse
import re
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path

LIMIT_SECONDS = 20


def rerun(workspace: Path) -> tuple[float, float]:
    """Wall and CPU seconds."""
    started, used = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command = [Path(sys.executable).with_name("ethai"), "run"]
    done = subprocess.run(command, cwd=workspace, capture_output=True, text=True)
    if done.returncode or re.search(r": (computed|restored)", done.stderr):
        sys.exit(f"{done.stderr}\nThat run had work to do, or failed.")
    return time.perf_counter() - started, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    wall, cpu = zip(*(rerun(options.workspace) for _ in range(options.runs)), strict=True)
    print(
        f"ethai run: median {statistics.median(wall):.1f} s ({statistics.median(cpu):.1f} s of CPU), "
        f"slowest {max(wall):.1f} s of {options.runs} runs"
    )
    sys.exit(statistics.median(wall) > LIMIT_SECONDS)


if __name__ == "__main__":
    main()
