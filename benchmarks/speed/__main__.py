"""Runs each row beside its peer, and writes the tables of docs/speed.md.

    python -m benchmarks.speed FOLDER PEER_SCRIPT AN4 THAI_CLIPS [--only PART ...]

FOLDER keeps the models that the first run trains. `--only` leaves the other tables as they are.
"""

import argparse
import re
from pathlib import Path

import torch

from benchmarks.speed import accuracy, demo, interfaces
from benchmarks.speed.anchor import tuned_anchor, untuned_anchor
from benchmarks.speed.filterbanks import filterbanks
from benchmarks.speed.inputs import Inputs
from benchmarks.speed.measuring import Row
from benchmarks.speed.speech_llm import llm_training
from benchmarks.speed.zipformer import relabelling, zipformer_training
from ml.files import written_whole

PAGE = Path(__file__).resolve().parents[2] / "docs/speed.md"
TABLES = {
    "zipformer": (Row.HEADER, [relabelling, zipformer_training]),
    "llm": (Row.HEADER, [llm_training]),
    "anchor": (Row.HEADER, [tuned_anchor, untuned_anchor]),
    "filterbanks": (Row.HEADER, [filterbanks]),
    "accuracy": (accuracy.HEADER, [accuracy.accuracy]),
    "demo": (demo.HEADER, [demo.demo]),
    "interfaces": (interfaces.HEADER, [interfaces.interfaces]),
}


def machine() -> str:
    found = torch.cpu.get_capabilities()
    features = [
        name.upper() for name in ("avx2", "avx512_vnni", "avx512_bf16", "amx_bf16") if found.get(name)
    ]
    return f"{found['cpu_name']} ({', '.join(features)}), {torch.get_num_threads()} cores."


def write(name: str, table: str) -> None:
    before, _, after = re.split(
        rf"(?<=<!-- {name} -->\n)(.*?)(?=<!-- end -->)", PAGE.read_text("utf-8"), maxsplit=1, flags=re.DOTALL
    )
    with written_whole(PAGE) as partial:
        partial.write_text(f"{before}{machine()}\n\n{table}\n{after}", "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("paths", type=Path, nargs=4)
    parser.add_argument("--only", nargs="+", choices=TABLES, default=TABLES)
    arguments = parser.parse_args()
    inputs = Inputs(*(path.resolve() for path in arguments.paths))
    inputs.folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.only:
        header, parts = TABLES[name]
        lines = [header]
        for row in (row for part in parts for row in part(inputs)):
            print(row, flush=True)
            lines.append(str(row))
        write(name, "\n".join(lines))


if __name__ == "__main__":
    main()
