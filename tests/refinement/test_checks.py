import pyarrow as pa
import pytest

from ml.errors import UserError
from ml.refinement.guards import no_worse_on_dev
from ml.refinement.settings import Guards
from ml.refinement.slices import kept_shares, slice_hours, slicings, starved
from ml.refinement.tallies import summed
from ml.reports.listening import differences
from ml.stages.review import read_spellings


@pytest.mark.parametrize(("worse", "passed"), [(0, True), (2, True), (12, False)])
def test_only_a_significant_loss_on_dev_fails(worse, passed):
    references, recordings = ["abc"] * 40, list(map(str, range(40)))
    flawed = ["abd"] * worse + references[worse:]
    assert no_worse_on_dev(references, flawed, references, recordings, Guards()).passed is passed
    assert no_worse_on_dev(references, references, flawed, recordings, Guards()).passed


def test_a_slice_loses_the_clips_that_are_dropped_and_those_that_are_respelt():
    given = ["ไป meeting"] * 30 + ["ชั้น ๒"] * 30
    labels = ["ไปมีตติ้ง"] * 13 + ["ไป m"] * 7 + [None] * 4 + given[24:]
    clips = pa.table({"given": given, "label": labels, "duration": [3.6] * 60, "c": ["a", "b"] * 30})
    slices = pa.concat_tables(
        kept_shares(summed(slice_hours(clips, one), ["slice"])) for one in slicings({"accent": "c"})
    )
    shares = {row["slice"]: row["kept_share"] for row in slices.to_pylist()}
    assert shares == pytest.approx(
        {"Latin script": 7 / 30, "digits": 1, "accent: a": 28 / 30, "accent: b": 28 / 30}
    )
    assert starved(slices, 56 / 60)["slice"].to_pylist() == ["Latin script"]


def test_a_diff_keeps_marks_on_their_letters():
    assert differences("ไม่น้ำ", "ไม้นำ") == [("same", "ไ"), ("extra", "ม่น้ำ"), ("missing", "ม้นำ")]


@pytest.mark.parametrize("separator", ["\t", ",", ";"])
def test_rows_of_spellings_that_share_one_are_joined(tmp_path, separator):
    rows = ["\ufeffE-mail", "อีเมล"], ["อีเมล์", "เมล"], [], ["", ""], ["อีเมล์", "อีเมล"], ["ok", "โอเค", ""]
    (tmp_path / "s.tsv").write_text("".join(separator.join(row) + "\r\n" for row in rows))
    spellings = read_spellings(tmp_path / "s.tsv")
    assert len({spellings[form] for form in ("email", "อีเมล", "อีเมล์", "เมล")}) == 1
    assert spellings["ok"] == spellings["โอเค"] != spellings["email"]


def test_spellings_with_no_separator_are_refused(tmp_path):
    (tmp_path / "s.tsv").write_text("ok\tโอเค\nemail อีเมล\n")
    with pytest.raises(UserError, match=r"s\.tsv:2 has one spelling"):
        read_spellings(tmp_path / "s.tsv")
