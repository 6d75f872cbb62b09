"""Files as people save them give the same clips as clean ones."""

import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ml.corpora.delimited import split_cells
from ml.errors import UserError
from tests.corpora import samples
from tests.corpora.samples import CLIPS, contents, read, rejections, wav, write

TEXT_WRITERS = [
    samples.common_voice_17,
    samples.gigaspeech2,
    samples.fleurs,
    samples.msr86k,
    samples.kaldi,
    samples.nemo,
    samples.audiofolder,
    samples.table_csv,
    samples.table_without_header,
]


@pytest.mark.parametrize("writer", TEXT_WRITERS)
def test_bom_crlf_and_blank_lines(writer, tmp_path):
    manifest = writer(tmp_path)
    write(manifest, "\ufeff" + manifest.read_text().replace("\n", "\r\n\r\n").rstrip("\r\n"))
    corpus = read(manifest, tmp_path)
    assert (contents(corpus), rejections(corpus)) == (CLIPS, [])


@pytest.mark.parametrize("encoding", ["cp874", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("writer", [samples.common_voice_17, samples.nemo, samples.table_csv])
def test_another_encoding_is_read_only_when_named(writer, encoding, tmp_path):
    manifest = writer(tmp_path)
    write(manifest, manifest.read_text().encode(encoding))
    with pytest.raises(UserError, match=r"not UTF-8.*--encoding"):
        read(manifest, tmp_path)
    assert contents(read(manifest, tmp_path, encoding=encoding)) == CLIPS


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("titles", [[], ["Audio"], ["Clips (.wav), 2567", "file", ""]])
def test_spreadsheet_exports(delimiter, titles, tmp_path):
    saved = io.StringIO()
    writer = csv.writer(saved, delimiter=delimiter)
    writer.writerows([title, "", ""] for title in titles)
    writer.writerow(["Notes", " TEXT ", "File Name", ""])
    for number, (text, seconds) in enumerate(CLIPS):
        wav(tmp_path / f"a b/{number}.wav", seconds)
        writer.writerows([["two\nlines", text, f"a b\\{number}.wav", ""], ["", "", "", ""]])
    corpus = read(write(tmp_path / "export.csv", saved.getvalue()), tmp_path)
    assert (contents(corpus), rejections(corpus)) == (CLIPS, [])


@pytest.mark.parametrize("delimiter", ",\t")
def test_unmatched_quotes_swallow_no_row(delimiter, tmp_path):
    texts = ['"เปิด', "กลาง", 'ปิด"', '"', '"ก" และ "ข"']
    rows = [f"{wav(tmp_path / f'{number}.wav').name}{delimiter}{text}" for number, text in enumerate(texts)]
    corpus = read(write(tmp_path / "a.csv", [f"path{delimiter}text", *rows]), tmp_path)
    assert corpus.clips["text"].to_pylist() == texts


def test_an_unquoted_comma_rejects_its_row_and_never_cuts_the_text(tmp_path):
    wav(tmp_path / "a.wav")
    corpus = read(write(tmp_path / "a.csv", ["path,text", "a.wav,ใช่, ครับ"]), tmp_path)
    assert not len(corpus.clips)
    assert "needs quotes" in rejections(corpus)[0][2]


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(st.text('กข a,;"', max_size=6), min_size=2, max_size=4), st.sampled_from(",;\t"))
def test_cells_agree_with_the_csv_module(cells, delimiter):
    line = io.StringIO()
    csv.writer(line, delimiter=delimiter, lineterminator="").writerow(cells)
    assert split_cells(line.getvalue(), delimiter) == cells


def test_a_quoted_tab_stays_in_its_cell(tmp_path):
    manifest = samples.common_voice_6(tmp_path)
    write(manifest, manifest.read_text().replace("สวัสดี ครับ", "สวัสดี\tครับ"))
    assert contents(read(manifest, tmp_path)) == [("สวัสดี\tครับ", 1.0), *CLIPS[1:]]


def test_spaces_after_separators_are_not_text(tmp_path):
    wav(tmp_path / "a.wav")
    assert contents(read(write(tmp_path / "a.csv", ["path, text", "a.wav, ดี มาก"]), tmp_path)) == [
        ("ดี มาก", 1)
    ]
