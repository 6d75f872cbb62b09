import json

import pytest
from click.testing import CliRunner

from ethai_dagster.cli import main
from tests.corpora import samples
from tests.corpora.samples import CLIPS, write

REFERENCES = ["007\tไม่ ไป", "7\tnull", "NA\tน้ำ"]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    return CliRunner().invoke(main, ["score", *map(str, arguments)], catch_exceptions=False)


def scored(*arguments):
    result = run(*arguments, "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


@pytest.fixture
def references(tmp_path):
    return write(tmp_path / "ref.tsv", REFERENCES)


@pytest.mark.parametrize(
    "lines",
    [
        ["7\tnull", "007\tไม้ไป", "extra\tfile"],
        ["Results", "Text;ID", "null;7", "ไม้ไป;007", "file;extra"],
        ["7,null", '007,"ไม้, ไป"', "extra,"],
        ["7 null", "007 ไม้, ไป", "extra"],
        [{"id": 7, "text": "null"}, {"id": "007", "text": "ไม้ไป"}, {"id": "extra", "text": ""}],
    ],
)
def test_rows_pair_by_id_and_a_missing_one_is_all_deleted(lines, references, tmp_path):
    result = scored(references, write(tmp_path / "hyp.txt", lines))
    counts = [result[key] for key in ("edits", "ref_chars", "utterances", "missing", "unmatched")]
    assert (counts, result["cer"]) == ([4, 12, 3, 1, 1], 4 / 12)
    assert result["ci95"][0] < result["cer"] < result["ci95"][1]


@pytest.mark.parametrize("folder", ["corpus", "./corpus", "/another/machine"])
@pytest.mark.parametrize("as_json", [True, False])
@pytest.mark.parametrize("writer", [samples.common_voice_6, samples.table_csv, samples.gigaspeech2])
def test_transcribed_files_pair_with_a_corpus(writer, as_json, folder, tmp_path):
    corpus = writer(tmp_path / "corpus").parent
    paths = [f"{folder}/{path.relative_to(corpus)}" for path in sorted(corpus.rglob("*.wav"))]
    rows = [{"path": path, "text": f"{text}ก"} for path, (text, _) in zip(paths, CLIPS, strict=True)][::-1]
    output = write(tmp_path / "out/hyp", rows if as_json else ["\t".join(row.values()) for row in rows])
    result = scored(corpus, output)
    assert (result["edits"], result["missing"]) == (5, 0)


def test_files_of_the_same_name_are_told_apart_by_their_folders(tmp_path):
    references = write(tmp_path / "ref.tsv", ["a/1.wav\tกก", "b/1.wav\tขข", "c/2.wav\tค"])
    result = scored(
        references, write(tmp_path / "hyp.tsv", ["/x/b/1.wav\tขข", "/x/a/1.mp3\tกก", "/x/d/2.wav\tค"])
    )
    assert (result["edits"], result["missing"]) == (1, 1)


def test_rules_and_spelled_numbers(tmp_path):
    files = write(tmp_path / "ref.tsv", ["a\tน้ำ ห้า"]), write(tmp_path / "hyp.tsv", ["a\tน้ำ 5"])
    assert (scored(*files)["ref_chars"], scored(*files, "--rule", "gigaspeech2")["ref_chars"]) == (6, 7)
    assert (scored(*files)["edits"], scored(*files, "--spell-numbers")["edits"]) == (3, 0)


def test_two_systems_are_compared(references, tmp_path):
    silent = write(tmp_path / "silent.tsv", "")
    result = scored(references, references, "--against", silent)
    assert (result["cer"], result["against"]["missing"], result["paired"]["difference"]) == (0, 3, -1)
    assert "-100.00 points" in run(references, references, "--against", silent).stdout


def test_each_side_has_its_own_encoding(references, tmp_path):
    windows = write(tmp_path / "windows.tsv", references.read_text().encode("cp874"))
    assert scored(windows, windows, "--encoding", "cp874")["ref_chars"] == 12
    assert scored(windows, references, "--encoding", "cp874", "--hyp-encoding", "utf-8")["edits"] == 0


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["7\tก", "7\tข"], "hyp.tsv:2: duplicate id '7'"),
        (["7\tก", "007 ข"], "hyp.tsv:2: no tab"),
        (["7\tก", "NA\tข", "007\tค\t0.9"], "hyp.tsv:3: 3 cells"),
        (["```", "7\tก", "```"], "hyp.tsv:1: no tab"),
        (["x\tก"], "matches no clip"),
        ([{"id": "7", "text": "ก"}, '{"id": "0'], "hyp.tsv:2: not valid JSON"),
    ],
)
def test_a_doubtful_file_is_refused(lines, cause, references, tmp_path):
    result = run(references, write(tmp_path / "hyp.tsv", lines))
    assert result.exit_code == 1
    assert cause in result.stderr


def test_empty_references_are_pointed_out(tmp_path):
    some, none = write(tmp_path / "some.tsv", ["a\tก", "b\t"]), write(tmp_path / "none.tsv", ["a\t", "b\t"])
    assert "1 references are empty" in run(some, some, "--json").stderr
    assert "holds no transcripts" in run(none, some).stderr


def test_a_path_finds_a_clip_whose_id_is_something_else(tmp_path):
    corpus = samples.kaldi(tmp_path / "moved/corpus")
    result = scored(corpus, write(tmp_path / "out/hyp.tsv", ["corpus/เสียง พูด/2.wav\tnull"]))
    assert (result["missing"], result["ref_chars"] - result["edits"]) == (4, 4)
