"""Every refinement strategy on one corpus, with the same epochs and settings for each.

    python benchmarks/refinement.py DIR --an4 ../shared/data/an4 [--seed N] [--arms ARM…]
    python benchmarks/refinement.py DIR --demo DAMAGE RATE [--arms ARM…]

Each arm is a workspace in DIR that ran the product's own stages. No guard ends refinement, so that all
train as long. The labels are the last round's, and the Zipformer is the best on dev. A finished arm is not
run again, so give changed code a new DIR. Several processes may share one.
It ends with a table of all the arms that DIR has for that corpus and seed.
"""

import argparse
import json
import time
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import pandas as pd
from arms import branch, change, make
from filelock import FileLock

from assets.execution import bring_up_to_date
from ml.audio.recorded import RecordedSpeech
from ml.corpora.store import load_clips
from ml.evaluation.cer import Score, score
from ml.evaluation.paired import compare
from ml.files import read_json, write_json
from ml.models.kinds import load_model
from ml.models.transcriber import transcribe
from ml.stages.creation import create_workspace
from ml.stages.workspace import Workspace
from ml.text.distance import edit_counts
from ml.text.thai_nlp import split_words


def strategy(name: str, **more: float) -> dict[str, Any]:
    return {
        f"refinement.{key}": value for key, value in {"strategy": name, "lazy_anchor": None, **more}.items()
    }


ARMS = {
    "none": strategy("given"),
    "confidence": strategy("confidence", threshold=0.1),
    "anchor": strategy("anchor"),
    "agreement": strategy("agreement", threshold=0.1),
    "default": {},
    "truth": strategy("given"),
}
DAMAGE = {
    "swapped": lambda words, other, rng: other,
    "truncated": lambda words, other, rng: words[: rng.randint(1, max(1, len(words) - 1))],
    "reworded": lambda words, other, rng: [
        rng.choice(other) if rng.random() < 0.3 else word for word in words
    ],
}


def new_workspace(root: Path, options: argparse.Namespace) -> Workspace:
    workspace = Workspace(root)
    if workspace.params.exists():
        return workspace
    if options.an4:
        path = {
            name: str(options.an4.resolve() / f"{name}.jsonl")
            for name in ("precise", "weak", "dev", "test", "train")
        }
        data = {
            "precise": [path["precise"]],
            "weak": [path["weak"]],
            "dev": path["dev"],
            "truth": path["train"],
        }
        create_workspace(root, "cpu", data | {"test": {"an4": path["test"]}})
    else:
        create_workspace(root, "demo", {})
    change(workspace, {"seed": options.seed, "refinement.guards": {"end_refinement": False}, **options.set})
    if options.demo:
        damage(workspace, options.demo[0], float(options.demo[1]), Random(options.seed))
    return workspace


def damage(workspace: Workspace, kind: str, rate: float, rng: Random) -> None:
    if kind == "subtitles":
        change(workspace, {"demo.damage_rate": rate})
        return
    make(workspace, "demo_corpus")
    rows = list(map(json.loads, workspace.artifact("demo_corpus/truth.jsonl").read_text().splitlines()))
    lines = []
    for row in rng.sample(rows, round(rate * len(rows))):
        words = DAMAGE[kind](split_words(row["text"]), split_words(rng.choice(rows)["text"]), rng)
        lines.append(f"{row['audio_filepath']}\t{''.join(words)}\n")
    (workspace.root / "damaged.tsv").write_text("".join(lines))
    weak = {"path": "artifacts/demo_corpus/truth.jsonl", "labels": "damaged.tsv"}
    change(workspace, {"data.weak": [weak]})


def run_arm(folder: Path, arm: str, options: argparse.Namespace) -> None:
    if arm == "truth":
        workspace = new_workspace(folder / arm, options)
        data = workspace.settings().data
        assert data.truth
        unused = {"kind": "transcripts", "file": data.truth.path}
        true_labels = {
            "data.weak": [{"path": data.weak[0].path, "labels": data.truth.path}],
            "anchor": unused,
        }
        change(workspace, ARMS[arm] | true_labels)
    else:
        with FileLock(folder / "base.lock"):
            make(base := new_workspace(folder / "base", options), "zipformer_iter0", "anchor_model")
            workspace = branch(base, folder / arm, ARMS[arm])
    make(workspace, "best_zipformer")
    result = {"labels": label_figures(last_round(workspace))}
    model = load_model(workspace.artifact("best_zipformer"))
    for name in ("dev", "test"):
        split = workspace.artifact(f"raw_corpora/{name}")
        heard = transcribe(model, RecordedSpeech.of(load_clips(split, workspace.root)))
        result[name] = {"references": list(pd.read_parquet(split / "labels.parquet").text), "heard": heard}
    if arm == "default":
        result["laziness"] = laziness(workspace, folder / "eager")
    write_json(folder / f"{arm}.json", result)


def last_round(workspace: Workspace) -> pd.DataFrame:
    """The weak clips' decisions, with their truth."""
    rounds = workspace.settings().refinement.rounds
    clips = pd.read_parquet(
        workspace.artifact("raw_corpora/train/clips.parquet"), columns=["key", "duration"]
    )
    truth = pd.read_parquet(workspace.artifact("raw_corpora/truth.parquet")).rename(columns={"text": "truth"})
    decisions = pd.read_parquet(workspace.artifact(f"refined_labels_iter{rounds}/decisions.parquet"))
    return truth.merge(clips).merge(decisions)


def label_figures(clips: pd.DataFrame) -> dict[str, Any]:
    kept = clips[clips.label.notna()]
    labels = score(list(kept.truth), list(kept.label))
    return {"kept": kept.duration.sum() / clips.duration.sum(), "cer": labels.cer, "ci95": labels.ci95}


def laziness(lazy: Workspace, root: Path) -> dict[str, Any]:
    """The last round again, with the same Zipformer and an anchor that has heard everything."""
    eager, rounds = branch(lazy, root, strategy("vote")), lazy.settings().refinement.rounds
    make(eager, "anchor_transcripts")
    bring_up_to_date(eager, f"refined_labels_iter{rounds}", {})
    asked, everything = last_round(lazy), last_round(eager)
    kept = asked.label.notna()

    clips = load_clips(lazy.artifact("raw_corpora/train"), lazy.root)
    speech, anchor, seconds = RecordedSpeech.of(clips), load_model(lazy.artifact("anchor_model")), []
    transcribe(anchor, speech.take(np.arange(1)))
    for keys in (asked.key[asked.anchor.notna()], asked.key):
        rows, start = np.flatnonzero(clips["key"].to_pandas().isin(keys)), time.process_time()
        transcribe(anchor, speech.take(rows))
        seconds.append(time.process_time() - start)
    return {
        "anchor_seconds": seconds,
        "eager": label_figures(everything),
        "anchor_cer_on_kept": score(list(asked.truth[kept]), list(everything.anchor[kept])).cer,
    }


def most_kept_by_agreement(clips: pd.DataFrame, label_cer: float) -> float:
    """The share of hours that the best threshold for that label CER keeps."""
    edits, lengths = edit_counts(list(clips.truth), list(clips.zipformer))
    sums = (
        clips.assign(edits=edits, lengths=lengths)
        .groupby("distance")[["edits", "lengths", "duration"]]
        .sum()
        .cumsum()
    )
    return float(
        np.max(sums.duration[sums.edits <= label_cer * sums.lengths].to_numpy(), initial=0)
        / clips.duration.sum()
    )


def interval(one: Score | dict[str, Any]) -> str:
    cer, (low, high) = (one["cer"], one["ci95"]) if isinstance(one, dict) else (one.cer, one.ci95)
    return f"{cer:.2%} ({low:.1%}–{high:.1%})"


def report(folder: Path) -> None:
    arms = {arm: read_json(folder / f"{arm}.json") for arm in ARMS if (folder / f"{arm}.json").exists()}
    scores = {
        arm: {name: score(*one[name].values()) for name in ("dev", "test")} for arm, one in arms.items()
    }
    rows = [
        {"arm": arm, "weak hours kept": f"{one['labels']['kept']:.1%}", "label CER": interval(one["labels"])}
        | {name: interval(result) for name, result in scores[arm].items()}
        for arm, one in arms.items()
    ]
    print(pd.DataFrame(rows).to_string(index=False))
    if not (default := arms.get("default")):
        return
    for arm in [arm for arm in arms if arm != "default"]:
        gap = compare(*default["test"].values(), arms[arm]["test"]["heard"])
        print(f"Test CER, default - {arm}: {gap.difference:+.1%} ({gap.ci95[0]:+.1%} to {gap.ci95[1]:+.1%})")
    (lazy, eager), more = default["laziness"]["anchor_seconds"], default["laziness"]
    print(f"The anchor's text on the default's kept clips: {more['anchor_cer_on_kept']:.2%}")
    print(f"The lazy anchor: {lazy:.1f} of {eager:.1f} CPU seconds, saving {1 - lazy / eager:.1%}")
    print(f"An eager anchor: {more['eager']['kept']:.1%} kept at {interval(more['eager'])}")
    if "agreement" in arms:
        kept = most_kept_by_agreement(last_round(Workspace(folder / "agreement")), default["labels"]["cer"])
        print(f"At the default's label CER, agreement keeps {kept:.1%}")
    if {"none", "truth"} <= arms.keys() and scores["none"]["test"].cer > scores["truth"]["test"].cer:
        none, own, truth = (scores[arm]["test"].cer for arm in ("none", "default", "truth"))
        print(f"Of the test gap from none to truth, it closes {(none - own) / (none - truth):.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directory", type=Path)
    corpus = parser.add_mutually_exclusive_group(required=True)
    corpus.add_argument("--an4", type=Path)
    corpus.add_argument("--demo", nargs=2, metavar=("DAMAGE", "RATE"), help=", ".join(["subtitles", *DAMAGE]))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--set", type=json.loads, default={}, help="JSON of dotted settings for all arms")
    parser.add_argument("--arms", nargs="*", choices=ARMS, default=list(ARMS))
    options = parser.parse_args()
    folder = options.directory.resolve() / "-".join([*(options.demo or ["an4"]), f"seed{options.seed}"])
    folder.mkdir(parents=True, exist_ok=True)
    for arm in options.arms:
        with FileLock(folder / f"{arm}.lock"):
            if not (folder / f"{arm}.json").exists():
                run_arm(folder, arm, options)
    report(folder)


if __name__ == "__main__":
    main()
