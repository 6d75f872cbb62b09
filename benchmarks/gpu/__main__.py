"""Prints the GPU's tables of docs/speed.md and docs/cost.md.

    PYTHONPATH=.peers python -m benchmarks.gpu [--only PART ...] [--tiny]

The weights are random and the audio is noise, so the figures are synthetic. `--tiny` rehearses it on a CPU.
"""

import argparse

import torch

from benchmarks.gpu import pace, rows
from benchmarks.gpu.stand_ins import StandIns
from benchmarks.speed.measuring import Row

PARTS = {
    part.__name__: part
    for part in (rows.relabelling, rows.training, rows.anchor, rows.llm_training, pace.pace)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--tiny", action="store_true")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    stand_ins = StandIns(arguments.tiny)
    device = torch.cuda.get_device_name() if torch.cuda.is_available() else "No GPU"
    print(f"{device}, PyTorch {torch.__version__}.\n\n{Row.HEADER}")
    for name in arguments.only:
        if name == "pace":
            print(f"\n{pace.HEADER}")
        for row in PARTS[name](stand_ins):
            print(row, flush=True)


if __name__ == "__main__":
    main()
