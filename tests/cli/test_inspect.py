import json
import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

from ethai_dagster.cli import main
from tests.corpora import samples
from tests.corpora.samples import CLIPS, write


def inspect(*arguments):
    return CliRunner().invoke(main, ["inspect", *map(str, arguments)], catch_exceptions=False)


def test_real_common_voice(shared):
    summary = json.loads(inspect(shared / "data/cv-th", "--json").stdout)
    assert (summary["layout"], summary["utterances"], summary["rejected"]) == ("common_voice", 50, [])
    assert summary["seconds"] == pytest.approx(211, abs=1)


def test_the_list_has_each_text_as_written(tmp_path):
    manifest = samples.gigaspeech2_archived(tmp_path)
    write(manifest, manifest.read_text().encode("cp874"))
    before = set(tmp_path.rglob("*"))
    lines = inspect(manifest, "--list", "--encoding", "cp874").stdout.splitlines()
    assert list(map(json.loads, lines)) == [
        {"id": f"7-70-1-{number}", "text": text, "seconds": seconds}
        for number, (text, seconds) in enumerate(CLIPS)
    ]
    assert set(tmp_path.rglob("*")) == before


def test_rejected_rows_are_shown_and_the_rest_goes_on(tmp_path):
    manifest = samples.table_without_header(tmp_path)
    (tmp_path / "2.wav").unlink()
    result = inspect(manifest, "--json")
    (rejected,) = json.loads(result.stdout)["rejected"]
    assert (result.exit_code, rejected["where"], rejected["reason"]) == (
        0,
        f"{manifest}:3",
        "missing audio file",
    )
    assert "20.0% is rejected" in result.stderr
    assert f"{manifest}:3: missing audio file" in inspect(manifest).stdout


@pytest.mark.parametrize(
    ("name", "content", "options", "cause"),
    [
        ("a.csv", "", [], "no rows"),
        ("a.csv", "path,text\n", [], "no rows"),
        ("a.csv", "path,text\nx.wav,ก\n", [], "missing audio file"),
        ("a.csv", "x,y,z\n1,2,3\n", [], "no known layout"),
        ("a.json", '[\n {\n  "path": "a.wav",\n  "text": "ก"\n }\n]\n', [], "one object a line"),
        ("a.xlsx", "PK", [], "Save it as CSV"),
        ("a.parquet", "PAR1", [], "damaged"),
        ("a.csv", "path,text\n", ["--encoding", "thai-windows"], "cp874"),
        ("a.csv", "path,text\n", ["--channel", "left"], "channel"),
        ("a.csv", "path,text\n", ["--layout", "csv"], "Choose one of"),
        ("a.csv", "path,text\n", ["--audio", "nowhere"], "does not exist"),
    ],
)
def test_a_mistake_gets_a_short_message(name, content, options, cause, tmp_path):
    result = inspect(write(tmp_path / name, content), *options)
    assert result.exit_code == 1
    assert cause in result.stderr
    assert len(result.stderr.splitlines()) <= 2


def test_reading_and_scoring_load_no_framework():
    code = (
        "import sys, ml.corpora.pool, ml.evaluation.transcripts, ml.evaluation.errors, ml.evaluation.paired;"
        "sys.exit(' '.join({'torch', 'dagster', 'dvc', 'mlflow'} & set(sys.modules)) or 0)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere file names are always Unicode")
def test_a_thai_path_in_an_ascii_locale_gets_a_message(tmp_path):
    command = [sys.executable, "-c", "from ethai_dagster.cli import main; main()", "inspect"]
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    result = subprocess.run(
        [*command, samples.table_csv(tmp_path)], env=os.environ | locale, capture_output=True
    )
    (message,) = result.stderr.decode().splitlines()
    assert "PYTHONUTF8=1" in message
