"""Wall time of `ethai --help`, which imports every command's module. It fails at half a second.

python benchmarks/startup.py
"""

import statistics
import subprocess
import sys
import time
from pathlib import Path

LIMIT_SECONDS = 0.5
RUNS = 9


def main() -> None:
    times = []
    for _ in range(RUNS):
        started = time.perf_counter()
        subprocess.run([Path(sys.executable).with_name("ethai"), "--help"], check=True, capture_output=True)
        times.append(time.perf_counter() - started)
    print(f"ethai --help: median {statistics.median(times):.3f} s, slowest {max(times):.3f} s of {RUNS} runs")
    sys.exit(statistics.median(times) >= LIMIT_SECONDS)


if __name__ == "__main__":
    main()
