import pyarrow as pa

from ml.stages.keyed import lookup
from ml.stages.locating import locate
from ml.stages.settings import Pretrained


def test_a_workspace_stays_with_the_commit_that_it_first_fetched(tmp_path, monkeypatch):
    commits = iter(["a" * 40, "b" * 40])
    monkeypatch.setattr("ml.models.hub.download", lambda name, revision, patterns: tmp_path / next(commits))
    model = Pretrained(name="owner/model")
    assert locate(model, tmp_path) == locate(model, tmp_path) == ("owner/model", "a" * 40)
    assert locate(Pretrained(name="owner/model", revision="v2"), tmp_path) == ("owner/model", "b" * 40)


def test_a_folder_counts_from_the_workspace(tmp_path):
    (tmp_path / "owner/model").mkdir(parents=True)
    assert locate(Pretrained(name="owner/model"), tmp_path) == (str(tmp_path / "owner/model"), None)


def test_labels_can_pass_two_gibibytes():
    chunk = pa.array(["x" * 2**26])
    table = pa.table({"key": list(map(str, range(33))), "text": pa.chunked_array([chunk] * 33)})
    assert lookup(pa.chunked_array([["32", "absent"]]), table, "text").null_count == 1
