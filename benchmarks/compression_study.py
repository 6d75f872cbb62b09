"""The `compression_study` job on three LLMs, with short trainings, in a copy of a finished workspace.

    python benchmarks/compression_study.py WORKSPACE DIR [--backbones NAME…] [--strategy NAME] [--every N]

It prints the job's table. θ keeps a quarter of dev's frames, or for `tokens` is the workspace's.
"""

import argparse
from pathlib import Path

import pandas as pd
from arms import branch

from assets.execution import bring_up_to_date
from ml.files import read_json
from ml.reports.tables import study_table
from ml.stages.workspace import Workspace

BACKBONES = {
    "SmolLM2-135M": {"kind": "pretrained", "name": "HuggingFaceTB/SmolLM2-135M-Instruct"},
    "distilgpt2": {"kind": "pretrained", "name": "distilbert/distilgpt2"},
    "tiny-Llama": {
        "kind": "tiny_llama",
        "text": "labels.txt",
        "shape": {"width": 128, "layers": 2, "heads": 4},
        "training": {"epochs": 15, "learning_rate": 0.002, "batch_seconds": 100},
    },
}
SHORT = {
    "speech_llm.stage1.epochs": 0,
    "speech_llm.stage2.epochs": 1,
    "compression.hours": 0.1,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--backbones", nargs="+", choices=BACKBONES, default=list(BACKBONES))
    parser.add_argument("--strategy", choices=["cosine", "merge", "tokens"], default="cosine")
    parser.add_argument("--every", type=int, default=2, help="train on one clip in so many")
    options = parser.parse_args()
    changes = {
        **SHORT,
        "study_backbones": {name: BACKBONES[name] for name in options.backbones},
        "compression.strategy": options.strategy,
        **(
            {}
            if options.strategy == "tokens"
            else {"compression.thetas": [], "compression.frame_shares": [0.25]}
        ),
    }
    workspace = branch(Workspace(options.workspace.resolve()), options.directory.resolve(), changes)
    labels = pd.read_parquet(Workspace(options.workspace).artifact("best_zipformer/labels.parquet"))
    labels[:: options.every].to_parquet(workspace.artifact("best_zipformer/labels.parquet"))
    (workspace.root / "labels.txt").write_text("\n".join(labels.text), encoding="utf-8")
    bring_up_to_date(workspace, "compression_study_report", {})
    print(study_table(read_json(workspace.reports / "compression_study.json")).to_string(index=False))


if __name__ == "__main__":
    main()
