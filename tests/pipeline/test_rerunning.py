"""A change recomputes what depends on it, and nothing else."""

import shutil

import numpy as np
import pandas as pd
import soundfile

from assets.execution import bring_up_to_date
from ml.audio import clip_cache
from ml.stages.workspace import Workspace


def test_a_second_run_recomputes_nothing(finished):
    assert finished.run() == (set(), set())


def test_a_copy_recomputes_nothing(copied):
    assert copied.run() == (set(), set())


def test_another_round_reuses_the_earlier_ones_and_going_back_restores(copied):
    copied.run("refinement")
    before = copied.files("artifacts/best_zipformer")
    copied.set({"refinement.rounds": 3, "refinement.encoder": "last"})
    assert copied.run("refinement") == (
        {"refined_labels_iter3", "zipformer_iter3", "best_zipformer", "refinement_report"},
        set(),
    )
    assert "zipformer_iter3" in (copied.root / "dvc.yaml").read_text()
    assert copied.files("artifacts/best_zipformer") != before

    copied.set({"refinement.rounds": 2, "refinement.encoder": "best"})
    assert copied.run() == (set(), {"best_zipformer", "refinement_report"})
    assert copied.files("artifacts/best_zipformer") == before


def test_the_truth_and_the_test_sets_reach_no_training(copied):
    copied.set({"data.truth": None, "data.test": {"ข่าว $x$ <b>": "artifacts/demo_corpus/test.jsonl"}})
    assert copied.run() == (
        {"raw_corpora", "baseline_models", "refinement_report", "evaluation_report"},
        set(),
    )
    assert "ข่าว $x$ &lt;b&gt;" in (copied.root / "reports/index.html").read_text()


def test_changed_audio_is_noticed(copied):
    shutil.copytree(copied.root / "artifacts/demo_corpus", copied.root / "mine")
    copied.set({"data.test": {"test": "mine/test.jsonl"}})
    copied.run("refinement")
    clip = copied.root / "mine/audio/test-00000.flac"
    soundfile.write(clip, np.flip(soundfile.read(clip)[0]), 16_000)
    assert copied.run("refinement") == ({"raw_corpora", "refinement_report"}, set())


def test_added_recordings_and_changed_labels_cost_no_other_clip_anything(copied, monkeypatch):
    def run():
        """The clips whose filterbanks were computed, and those that the anchor heard."""
        written = {"filterbanks": [], "transcripts": []}
        with monkeypatch.context() as patch:
            write = clip_cache.write_shard

            def note(fingerprints, values, folder):
                (kind,) = written.keys() & folder.parts
                written[kind] += fingerprints.to_pylist()
                return write(fingerprints, values, folder)

            patch.setattr(clip_cache, "write_shard", note)
            for stage in ("raw_corpora", "anchor_transcripts"):
                assert bring_up_to_date(Workspace(copied.root), stage, {}).how == "computed"
        return written["filterbanks"], written["transcripts"]

    copied.set({"refinement.lazy_anchor": None, "data.truth": None})
    assert len(run()[1]) < 24  # it has heard some in the rounds
    (added := copied.root / "added").mkdir()
    for name in ("0", "1"):
        clip = soundfile.read(copied.root / f"artifacts/demo_corpus/audio/weak-0000{name}.flac")[0]
        soundfile.write(added / f"{name}.flac", np.flip(clip), 16_000)
        (added / f"{name}.txt").write_text("มา")
    copied.set({"data.weak": ["artifacts/demo_corpus/weak.jsonl", "added"]})
    filterbanks, heard = run()
    clips = pd.read_parquet(copied.root / "artifacts/raw_corpora/clips.parquet")
    assert filterbanks == heard == list(clips.fingerprint[clips.corpus == "added"])

    (added / "0.txt").write_text("ม้า")
    assert run() == ([], [])


def test_lost_bytes_are_computed_again_exactly(copied):
    before = copied.files()
    for lost in ("artifacts/refined_labels_iter2", "artifacts/zipformer_iter2", "artifacts/lora_model"):
        shutil.rmtree(copied.root / lost)
    for cache in (".dvc/cache", ".ethai"):
        shutil.rmtree(copied.root / cache)
    assert "lora_model" in copied.run("speech_llm")[0]
    assert copied.files() == before


def test_a_failing_stage_leaves_the_last_result(copied):
    before = copied.files()
    copied.set({"speech_llm.stage2.learning_rate": 1e30})
    result = copied.ethai("run")
    assert result.exit_code == 1
    assert "Lower its learning_rate" in result.stderr
    assert copied.files() == before
