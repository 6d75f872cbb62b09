"""`ethai export labels` in a workspace whose artifacts are made by hand."""

import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from ruamel.yaml import YAML

from ethai_dagster.cli import main
from ml.corpora.pool import build_pool
from ml.stages.workspace import LIBRARY, Workspace
from tests.exporting.pool import noise, read_back


def read_corpora(workspace, **data):
    settings = YAML(typ="safe").load(LIBRARY / "stages/profiles/cpu.yaml")
    settings["data"] = {"precise": ["calls.tsv"], "dev": "dev.tsv", "max_rejected_share": 1, **data}
    YAML().dump(settings, workspace.params)
    pool = workspace.artifact("raw_corpora")
    (pool / "train").mkdir(parents=True, exist_ok=True)
    build_pool(workspace.settings().data, workspace.root, pool, workspace.corpora_cache)
    pq.write_table(pq.read_table(pool / "clips.parquet").slice(0, 2), pool / "train/clips.parquet")


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    workspace = Workspace(tmp_path)
    workspace.dagster_home.mkdir()
    for name in "abc":
        noise(tmp_path / f"{name}.wav", 1)
    (tmp_path / "calls.tsv").write_text("a.wav\tหนึ่ง\nb.wav\tสอง\n", "utf-8")
    (tmp_path / "dev.tsv").write_text("c.wav\tสาม\n", "utf-8")
    read_corpora(workspace)
    workspace.artifact("refined_labels_iter1").mkdir()
    labels = pa.table({"key": ["calls/b.wav"], "text": ["สี่"]})
    pq.write_table(labels, workspace.artifact("refined_labels_iter1/labels.parquet"))
    monkeypatch.chdir(tmp_path)
    return workspace


def export(*arguments):
    return CliRunner().invoke(main, ["export", "labels", "--iteration", "1", *arguments])


@pytest.mark.parametrize(("options", "layout"), [([], "nemo"), (["--layout", "parquet"], "parquet")])
def test_the_rounds_kept_clips_are_written_in_the_layout(options, layout, workspace):
    assert "Wrote 1 clips" in export(*options, "out").stderr
    corpus = read_back(workspace.root / "out")
    assert corpus.layout == layout
    assert corpus.clips.select(["id", "text"]).to_pylist() == [{"id": "calls/b.wav", "text": "สี่"}]
    assert "--force" in export(*options, "out").stderr
    assert export(*options, "--force", "out").exit_code == 0


@pytest.mark.parametrize("label", ["ห้า", ""], ids=["dev clip", "rejected row"])
def test_force_spares_source_audio_that_the_round_does_not_use(label, workspace):
    export("--layout", "parquet", "out")
    moved = shutil.copy(workspace.root / "c.wav", workspace.root / "out/data/d.wav")
    (workspace.root / "dev.tsv").write_text(f"c.wav\tสาม\nout/data/d.wav\t{label}\n", "utf-8")
    read_corpora(workspace)
    assert "would delete" in export("--layout", "kaldi", "--force", "out").stderr
    assert moved.exists()


def test_force_spares_an_export_that_the_settings_name_as_a_corpus(workspace):
    export("--layout", "parquet", "out")
    workspace.params.write_text(workspace.params.read_text().replace("calls.tsv", "out"))
    assert "would delete" in export("--layout", "parquet", "--force", "out").stderr
