"""`ethai transcribe` and the Python API."""

import io
import json
import shutil
import sys
import tracemalloc
from itertools import pairwise
from random import Random

import av
import numpy as np
import pytest
import soundfile
import soxr
import srt
import torch
import webvtt
from click.testing import CliRunner

from ethai_dagster.cli import main
from ml.corpora.demo.grammar import draw_sentence
from ml.corpora.demo.synthesiser import synthesise
from ml.corpora.demo.voices import draw_voices
from ml.errors import UserError
from ml.serving.files import Job
from ml.serving.formats import as_record, as_srt, as_vtt
from ml.serving.recogniser import Recogniser
from ml.serving.transcript import Segment, Transcript
from ml.serving.utterances import utterances

RATE = 16_000


class Talkative:
    """Finds a word in anything."""

    max_seconds = 8.0

    def transcribe_batch(self, batch):
        return ["word"] * len(batch.seconds)


@pytest.fixture(scope="module")
def sentences():
    rng, texts = np.random.default_rng(0), Random(0)
    return [synthesise(draw_sentence(texts), voice, 40, rng) for voice in draw_voices("any", 12, rng)]


@pytest.fixture(scope="module")
def talk(sentences):
    """Over two minutes of sentences with pauses, and when each begins and ends."""
    parts = [part for sentence in sentences * 4 for part in (np.zeros(int(1.7 * RATE)), sentence)]
    ends = np.cumsum(list(map(len, parts))) / RATE
    return np.concatenate(parts).astype(np.float32), ends.reshape(-1, 2)


@pytest.fixture
def ethai(models):
    def run(*arguments, model="good"):
        line = ["transcribe", "--model", models[model], *arguments]
        return CliRunner().invoke(main, list(map(str, line)), catch_exceptions=False)

    return run


def test_a_long_recording_is_cut_between_its_sentences_whatever_its_form(talk, tmp_path):
    samples, times = talk
    transcript = Recogniser(Talkative()).transcribe(samples, RATE)
    assert transcript.seconds == pytest.approx(len(samples) / RATE, abs=1e-3) and transcript.seconds > 125
    np.testing.assert_allclose([(one.start, one.end) for one in transcript.segments], times, atol=0.45)
    soundfile.write(tmp_path / "talk.wav", samples, RATE, "FLOAT")
    assert Recogniser(Talkative(), batch_size=1).transcribe(tmp_path / "talk.wav") == transcript


def test_speech_without_pauses_is_heard_once_in_pieces_that_fit(sentences):
    samples = np.concatenate([one[RATE // 10 : -RATE // 10] for one in sentences] * 9).astype(np.float32)
    pieces = list(utterances(np.array_split(samples, 1000), 8.0))
    assert len(samples) > 130 * RATE
    assert max(len(piece.samples) for piece in pieces) <= 8 * RATE
    assert all(one.end <= after.start for one, after in pairwise(pieces))
    assert sum(len(piece.samples) for piece in pieces) > 0.99 * len(samples)
    for piece in pieces:
        np.testing.assert_array_equal(piece.samples, samples[piece.start : piece.end])


def test_memory_does_not_grow_with_the_recording(talk, tmp_path, monkeypatch):
    monkeypatch.setattr("ml.serving.recogniser._GROUP_SECONDS", 30)
    peaks = []
    for repeats in (1, 5):
        soundfile.write(tmp_path / "talk.wav", np.tile(talk[0], repeats), RATE)
        tracemalloc.start()
        assert len(Recogniser(Talkative()).transcribe(tmp_path / "talk.wav").segments) == repeats * len(
            talk[1]
        )
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


def test_a_short_clip_reaches_the_model_whole(sentences):
    samples = np.pad(sentences[0], RATE)
    (segment,) = Recogniser(Talkative()).transcribe(samples, RATE).segments
    assert (segment.start, segment.end) == (0, pytest.approx(len(samples) / RATE, abs=1e-3))


def test_silence_hum_and_noise_give_no_text(noises):
    transcripts = Recogniser(Talkative()).transcribe_all(noises.values(), RATE)
    assert dict(zip(noises, (one.text for one in transcripts), strict=True)) == dict.fromkeys(noises, "")


@pytest.mark.parametrize("model", ["good", "llm"])
def test_a_clips_text_is_the_same_in_any_company(models, clips, model):
    recogniser = Recogniser.load(models[model], precision="float32")
    together = list(recogniser.transcribe_all(clip.path for clip in clips))
    assert together == [recogniser.transcribe(clip.path) for clip in clips]
    assert [one.text for one in together] == [clip.text for clip in clips]


def test_arrays_bytes_and_folders(models, clips, tmp_path):
    recogniser, clip = Recogniser.load(models["good"]), clips[2]
    samples = soundfile.read(clip.path)[0]
    stereo = np.stack([soxr.resample(samples, RATE, 44_100)] * 2, axis=1)
    assert recogniser.transcribe(stereo, 44_100).text == clip.text
    assert recogniser.transcribe((samples * 2**15).astype(np.int16), RATE).text == clip.text
    assert recogniser.transcribe(clip.path.read_bytes()).text == clip.text
    copy = shutil.copy(clip.path, tmp_path)
    assert [(path, one.text) for path, one in recogniser.transcribe_folder(tmp_path)] == [(copy, clip.text)]


@pytest.mark.parametrize(
    ("audio", "rate", "cause"),
    [
        (np.zeros(100), None, "sample_rate"),
        (np.zeros(100), 16, "in hertz"),
        (np.zeros((2, 16_000)), RATE, "frames, channels"),
        (np.full(100, np.nan), RATE, "finite"),
        (np.zeros(100, np.int64), RATE, "int16"),
        (b"not audio", None, "cannot be read"),
    ],
)
def test_bad_audio_is_explained(audio, rate, cause):
    with pytest.raises(UserError, match=cause):
        Recogniser(Talkative()).transcribe(audio, rate)


def test_the_zipformers_text_is_marked_where_the_llm_breaks_down(models, clips):
    recogniser = Recogniser.load(models["llm"], precision="float32")
    assert not recogniser.transcribe(clips[0].path).fell_back
    backbone = recogniser.model.backbone
    favourite = torch.nn.functional.one_hot(torch.tensor(backbone.spell("หมา")[0]), len(backbone.tokeniser))
    backbone.llm.lm_head.register_forward_hook(lambda module, args, logits: logits + 1e4 * favourite)
    record = as_record(recogniser.transcribe(clips[0].path))
    assert (record["text"], record["fell_back"], record["segments"][0]["fell_back"]) == (
        clips[0].text,
        True,
        True,
    )


def test_decoding_options_reach_the_model(ethai, models, clips):
    model = Recogniser.load(models["llm"], compression="merge", theta=0.5, draft=False, beam=2).model
    assert (model.compression.strategy, model.compression.theta, model.draft, model.beam) == (
        "merge",
        0.5,
        False,
        2,
    )
    assert ethai("--no-draft", "--beam", 2, clips[0].path, model="llm").stdout == f"{clips[0].text}\n"
    for option, value in {"--theta": 0.9, "--compression": "cosine", "--beam": 2}.items():
        assert option in ethai(option, value, clips[0].path).stderr


def test_a_folder_finishes_despite_bad_files_and_score_reads_the_lines(ethai, clips, tmp_path):
    (folder := tmp_path / "calls/มกราคม").mkdir(parents=True)
    paths = [shutil.copy(clip.path, folder) for clip in clips]
    (folder / "0.wav").write_text("not audio")
    (folder / "notes.txt").write_text("not audio either")
    result = ethai("--format", "jsonl", tmp_path / "calls", tmp_path / "absent.wav")
    assert result.exit_code == 1
    assert ["0.wav" in result.stderr, "absent.wav" in result.stderr, "notes" in result.stderr] == [1, 1, 0]
    rows = list(map(json.loads, result.stdout.splitlines()))
    assert [(row["path"], row["text"]) for row in rows] == list(
        zip(paths, (c.text for c in clips), strict=True)
    )

    (tmp_path / "heard.jsonl").write_text(result.stdout)
    (tmp_path / "said.tsv").write_text(ethai(*paths).stdout)
    scored = CliRunner().invoke(main, ["score", f"{tmp_path}/said.tsv", f"{tmp_path}/heard.jsonl", "--json"])
    assert [json.loads(scored.stdout)[key] for key in ("cer", "missing", "utterances")] == [0, 0, len(clips)]


def test_subtitles_go_to_a_file_each_and_replace_nothing(ethai, clips, tmp_path):
    for name in ("a/call.1.wav", "a/deep/call.wav", "b/call.1.wav"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(clips[0].path, tmp_path / name)
    a, b, out = tmp_path / "a", tmp_path / "b", tmp_path / "out"
    assert "--out" in ethai("--format", "srt", a).stderr
    assert "would both be written" in ethai("--format", "srt", "--out", out, a, b).stderr
    assert ethai("--format", "srt", "--out", out, a).exit_code == 0
    for name in ("call.1.srt", "deep/call.srt"):
        assert [cue.content for cue in srt.parse((out / name).read_text())] == [clips[0].text]
    assert "--force" in ethai("--format", "srt", "--out", out, a).stderr
    assert ethai("--format", "srt", "--out", out, "--force", a).exit_code == 0
    assert "no audio files" in ethai(out).stderr
    assert [cue.text for cue in webvtt.from_string(ethai("--format", "vtt", b).stdout)] == [clips[0].text]


@pytest.mark.parametrize(("write", "suffix"), [(as_srt, "srt"), (as_vtt, "vtt")])
def test_ffmpeg_reads_the_subtitles_times_and_finds_no_markup(write, suffix, tmp_path):
    segments = (Segment(0.25, 59.999, "ไม้ <i>a</i> & <b>"), Segment(3599.5, 3723.004, "1 --> 2"))
    (path := tmp_path / f"cues.{suffix}").write_text(write(Transcript(segments, 4000)))
    with av.open(path) as container:
        cues = [
            (packet.pts / 1000, (packet.pts + packet.duration) / 1000, packet.decode()[0].ass.decode())
            for packet in container.demux()
            if packet.size
        ]
    shown = [(start, end, ass.split(",", 8)[8].replace("\u2060", "")) for start, end, ass in cues]
    assert shown == [(one.start, one.end, one.text) for one in segments]


def test_the_progress_bar_moves_within_a_recording(talk, tmp_path, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr("ml.serving.recogniser._GROUP_SECONDS", 30)
    soundfile.write(tmp_path / "talk.flac", talk[0], RATE)
    assert Job.plan([f"{tmp_path}/talk.flac"], "txt", None, False).run(Recogniser(Talkative()))
    assert any(f"0.{tenths}/1 files" in sys.stderr.getvalue() for tenths in range(2, 9))


def test_split_channels_are_heard_apart(sentences, tmp_path, capsys):
    left, right = np.zeros((2, 20 * RATE), np.float32)
    for side, start in ((left, 1), (right, 7), (left, 13)):
        side[start * RATE :][: len(sentences[0])] = sentences[0]
    soundfile.write(call := tmp_path / "call.wav", np.stack([left, right], 1), RATE)
    soundfile.write(mono := tmp_path / "mono.wav", right, RATE)

    def written(form, *paths):
        job = Job.plan(list(map(str, paths)), form, None, False, split_channels=True)
        return job.run(Recogniser(Talkative())), capsys.readouterr().out

    succeeded, out = written("jsonl", call, tmp_path / "absent.wav", mono)
    lines = [(one["path"], one["channel"], one["text"]) for one in map(json.loads, out.splitlines())]
    assert not succeeded and lines == [
        (str(call), 0, "word word"),
        (str(call), 1, "word"),
        (str(mono), 0, "word"),
    ]
    assert written("txt", call) == (True, f"{call}#0\tword word\n{call}#1\tword\n")
    assert [cue.content for cue in srt.parse(written("srt", call)[1])] == ["[0] word", "[1] word", "[0] word"]
