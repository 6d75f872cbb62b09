import json
from datetime import timedelta

import numpy as np
import pytest
import soundfile
import srt
import webvtt
from click.testing import CliRunner

from ethai_dagster.cli import main
from ml.corpora.rolling import Caption, unrolled
from ml.corpora.subtitles import read_cues
from ml.text.captions import spoken_lines

SRT = "1\n00:00:01,000 --> 00:00:02,500\nสวัสดีครับ\n\n2\n00:00:03,000 --> 00:00:05,000\n2566\nปีนี้\n\n"
CUES = [("สวัสดีครับ", 1.5), ("2566 ปีนี้", 2.0)]


def inspect(path, *options):
    return CliRunner().invoke(main, ["inspect", str(path), *options], catch_exceptions=False)


def listed(path, *options):
    rows = map(json.loads, inspect(path, "--list", *options).stdout.splitlines())
    return [(row["text"], row["seconds"]) for row in rows]


@pytest.fixture
def folder(tmp_path):
    soundfile.write(tmp_path / "ตอน [1].wav", np.zeros(40 * 8000), 8000)
    return tmp_path


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ('<i>ไป</i><font color="#fff">ไหน</font>', "ไปไหน"),
        ("{\\an8}มา\\Nแล้ว", "มา แล้ว"),
        ("<v สมชาย>กิน<00:00:01.500><c>ข้าว</c>", "กินข้าว"),
        ("[เพลง]", ""),
        ("♪ รักเธอ\nเสมอ ♪", ""),
        ("(หัวเราะ) ดี [เสียง\nปรบมือ] มาก", "ดี มาก"),
        ("สมชาย: ไปไหม\n- คุณ แม่ : ไม่ไป", "ไปไหม ไม่ไป"),
        (">> JOHN (whispering): Tom &amp; Jerry", "Tom & Jerry"),
        ("[Anna]: yes", "yes"),
        *(
            (same, same)
            for same in ("เจอกัน 10:30 น.", "เขาบอกว่า: ไม่", "One more thing: go", "-5 องศา", "2 < 3")
        ),
    ],
)
def test_only_what_is_spoken_stays(written, spoken):
    assert " ".join(spoken_lines(written)) == spoken


def test_cues_are_those_that_other_libraries_read(tmp_path):
    rng = np.random.default_rng(0)
    times = np.sort(rng.integers(0, 40_000_000, 200)).reshape(-1, 2).tolist()
    texts = ["\n".join(rng.choice(["หนึ่ง", "12", "a b", "NOTE"], rng.integers(1, 4))) for _ in times]
    moments = ([timedelta(milliseconds=ms) for ms in pair] for pair in times)
    written = srt.compose(srt.Subtitle(1, *pair, text) for pair, text in zip(moments, texts, strict=True))
    (tmp_path / "a.srt").write_text(written, encoding="utf-8")
    webvtt.from_srt(str(tmp_path / "a.srt")).save(str(tmp_path / "a.vtt"))
    theirs = [
        ((one.start.total_seconds(), one.end.total_seconds()), one.content) for one in srt.parse(written)
    ]
    for name in ("a.srt", "a.vtt"):
        assert [(cue.times, "\n".join(cue.lines)) for cue in read_cues(tmp_path / name, None)] == theirs


@pytest.mark.parametrize(
    ("ending", "written"),
    [
        ("srt", "\ufeff" + SRT.replace("\n", "\r\n")),
        ("SRT", SRT.replace("\n", "\r")),
        ("th.srt", SRT.replace("\n", "\n\n")),
        ("wav.srt", SRT.replace("\n\n", "\n").replace(",", ".").strip()),
        ("srt", "ตอนที่ 1\n\n" + SRT.replace(" --> ", "-->").replace("00:00:", "0:00:")),
        (
            "vtt",
            "WEBVTT - a\nKind: captions\n\nSTYLE\n::cue { color: red }\n\n"
            "intro\n00:01.000 --> 00:02.500 line:0\n"
            "สวัสดีครับ\n\nNOTE checked\nby ก\n\n00:03.000 --> 00:05.000\n2566\nปีนี้\n\nNOTE end\n",
        ),
    ],
)
def test_subtitles_as_people_save_them_read_the_same(folder, ending, written):
    (file := folder / f"ตอน [1].{ending}").write_bytes(written.encode())
    assert listed(folder) == listed(file) == listed(folder / "ตอน [1].wav") == CUES


@pytest.mark.parametrize("encoding", ["cp874", "utf-16"])
def test_another_encoding_is_named_and_never_guessed(folder, encoding):
    (folder / "ตอน [1].srt").write_text(SRT, encoding=encoding)
    assert "--encoding" in inspect(folder).stderr
    assert listed(folder, "--encoding", encoding) == CUES


def test_a_damaged_cue_and_a_stray_file_are_reported_and_cost_no_other(folder):
    (folder / "ตอน [1].srt").write_text(SRT + "3\n00:00:0x,000 --> 00:00:09,000\nหาย\n", encoding="utf-8")
    (folder / "ตอน 2.srt").write_text(SRT, encoding="utf-8")
    summary = json.loads(inspect(folder, "--json").stdout)
    assert [row["where"].rpartition("/")[2] for row in summary["rejected"]] == [
        "ตอน [1].srt:11",
        "ตอน 2.srt:1",
    ]
    assert (summary["layout"], summary["segment"], listed(folder)) == ("subtitles", True, CUES)


def test_of_several_languages_thai_is_read_unless_another_is_named(folder):
    for tag in ("en", "lo"):
        (folder / f"ตอน [1].{tag}.srt").write_text(SRT.replace("สวัสดีครับ", tag), encoding="utf-8")
    assert "--subtitles" in inspect(folder).stderr
    (folder / "ตอน [1].th.srt").write_text(SRT, encoding="utf-8")
    assert listed(folder) == CUES
    assert listed(folder, "--subtitles", "en")[0][0] == "en"


def test_a_long_recording_with_a_transcript_or_none_is_not_too_long(folder):
    assert listed(folder) == [(None, 40)]
    (folder / "ตอน [1].txt").write_text("พิธีกร: สวัสดี\n[เพลง]\nแขก: ครับ\n", encoding="utf-8")
    assert listed(folder) == [("สวัสดี ครับ", 40)]
    assert "too long" in inspect(folder, "--no-segment").stderr


@pytest.mark.parametrize(
    ("shown", "gap", "said"),
    [
        (["a b", "a b", "a b|c d", "c d", "c d|e"], 0, ["a b", "c d", "e"]),  # as YouTube rolls
        (["ไป", "ไปกิน", "ไปกินข้าว", "ไปกินข้าวกัน"], 0, ["ไป", "กิน", "ข้าว", "กัน"]),
        (["a b c", "b c d", "c d e", "d e f"], 1, ["a b c", "d", "e", "f"]),
        (["x", "a|b", "b|c", "y", "z"], 1, ["x", "a b", "c", "y", "z"]),
        (["no", "no", "nothing", "go on", "on time", "x", "y"], 1, None),
        (["ไม่", "ไม่ใช่"], 0, None),
    ],
)
def test_what_rolls_is_said_once_and_what_is_said_again_stays(shown, gap, said):
    captions = [Caption(n, n * (2 + gap), n * (2 + gap) + 2, text.split("|")) for n, text in enumerate(shown)]
    assert [caption.text for caption in unrolled(captions)] == (said or shown)
