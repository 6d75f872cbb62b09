"""A real `ethai serve`, under OpenAI's own client."""

import io
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import cycle

import httpx2
import numpy as np
import openai
import pytest
import soundfile
import srt
import webvtt

from ml.serving.batching import Batcher
from ml.serving.example import example_input
from ml.serving.recogniser import Recogniser
from ml.serving.utterances import Utterance

KEY, QUEUE, ROUTE = "s3cret", 20, "/v1/audio/transcriptions"


class Api:
    def __init__(self, url, key=KEY):
        self.url, self.http = url, httpx2.Client(base_url=url, trust_env=False, timeout=120)
        client = openai.OpenAI(base_url=f"{url}/v1", api_key=key, max_retries=0, http_client=self.http)
        self.transcriptions = client.audio.transcriptions

    def transcribe(self, file, **options):
        return self.transcriptions.create(model="ethai-asr", file=file, **options)

    def health(self):
        return self.http.get("/health").json()

    def wait_for(self, **expected):
        deadline = time.monotonic() + 120
        while not expected.items() <= (health := self.health()).items():
            assert time.monotonic() < deadline, health
            time.sleep(0.05)

    def begin_upload(self, length):
        """A connection that has sent only its headers."""
        connection = socket.create_connection(("127.0.0.1", httpx2.URL(self.url).port), timeout=60)
        headers = f"Host: 127.0.0.1\r\nAuthorization: Bearer {KEY}\r\nContent-Length: {length}\r\n"
        kind = "Content-Type: multipart/form-data; boundary=b\r\n"
        connection.sendall(f"POST {ROUTE} HTTP/1.1\r\n{headers}{kind}\r\n".encode())
        return connection


@pytest.fixture(scope="module")
def served_site(registered, tmp_path_factory):
    site = registered.copy(tmp_path_factory.mktemp("served") / "site")
    site.move_champion(1)
    return site


@pytest.fixture(scope="module")
def api(served_site, server):
    limits = ("--max-megabytes", 1, "--max-seconds", 30, "--max-queue", QUEUE, "--poll-seconds", 0.2)
    with server("ethai", "serve", *limits, cwd=served_site.root, ETHAI_API_KEY=KEY) as (url, _):
        yield Api(url)


def encoded(samples, rate=16_000, form="FLAC"):
    soundfile.write(file := io.BytesIO(), samples, rate, format=form)
    return file.getvalue()


def test_every_response_format(api, clips):
    clip = clips[2]
    assert api.transcribe(clip.path, language="th", prompt="Say yes.", temperature=0).text == clip.text
    assert api.transcribe(clip.path, response_format="text").strip() == clip.text
    assert [cue.content for cue in srt.parse(api.transcribe(clip.path, response_format="srt"))] == [clip.text]
    assert [cue.text for cue in webvtt.from_string(api.transcribe(clip.path, response_format="vtt"))] == [
        clip.text
    ]
    verbose, seconds = (
        api.transcribe(clip.path, response_format="verbose_json"),
        soundfile.info(clip.path).duration,
    )
    assert verbose.duration == seconds
    assert [(one.start, one.end, one.text) for one in verbose.segments] == [(0, seconds, clip.text)]


def test_a_long_upload_is_heard_as_the_python_api_hears_it(api, models, clips, noises):
    voice, tune = (soundfile.read(file)[0] for file in (io.BytesIO(example_input().audio[0]), clips[0].path))
    audio = encoded(np.concatenate([voice, tune, voice, np.zeros(32_000)] * 3))
    expected = Recogniser.load(models["good"]).transcribe(audio)
    segments = api.transcribe(audio, response_format="verbose_json").segments
    assert expected.seconds > 10 and len(expected.segments) > 1
    assert [(one.start, one.text) for one in segments] == [(one.start, one.text) for one in expected.segments]
    assert api.transcribe(encoded(noises["hiss"])).text == ""


def test_the_key_is_needed(api, clips):
    with pytest.raises(openai.AuthenticationError):
        Api(api.url, "wrong").transcribe(clips[0].path)
    assert api.http.post(ROUTE).status_code == 401


@pytest.mark.parametrize(
    ("audio", "options", "cause"),
    [
        (b"not audio", {}, "cannot be read"),
        (b"", {}, "empty audio"),
        (encoded(np.zeros(99), 1, "WAV"), {}, "sample rate"),
        (b"any", {"response_format": "diarized_json"}, "response_format"),
        (b"any", {"stream": True}, "streaming"),
        (b"any", {"timestamp_granularities": ["word"]}, "words"),
    ],
    ids=range(6),
)
def test_a_bad_request_is_explained(api, audio, options, cause):
    with pytest.raises(openai.BadRequestError, match=cause):
        api.transcribe(("call.wav", audio), **options)


def test_a_request_cannot_name_a_file(api, clips):
    path, signed = clips[0].path, {"Authorization": f"Bearer {KEY}"}
    for request in ({"data": {"file": str(path)}}, {"json": {"file": path.as_uri()}}):
        assert api.http.post(ROUTE, headers=signed, **request).status_code == 400
    playlist = f"ffconcat version 1.0\nfile '{path}'\n".encode()
    for upload in ((str(path), b""), ("list.ffconcat", playlist)):
        with pytest.raises(openai.BadRequestError):
            api.transcribe(upload)


def test_the_limits_on_size_and_duration(api):
    assert api.health()["limits"] == {"max_megabytes": 1, "max_seconds": 30, "max_queue": QUEUE}
    assert api.transcribe(encoded(np.zeros(30 * 16_000))).text == ""
    for audio, limit in ((encoded(np.zeros(31 * 16_000)), "30 s"), (bytes(2**21), "1 MB")):
        with pytest.raises(openai.APIStatusError, match=limit) as refused:
            api.transcribe(audio)
        assert refused.value.status_code == 413
    with api.begin_upload(10**10) as unsent:
        assert unsent.recv(100).startswith(b"HTTP/1.1 413")
    part = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'
    headers = {"Authorization": f"Bearer {KEY}", "Content-Type": "multipart/form-data; boundary=b"}
    assert api.http.post(ROUTE, headers=headers, content=iter([part, bytes(2**21)])).status_code == 413


def test_a_full_queue_refuses_and_recovers(api, clips):
    with ExitStack() as stalled:
        for _ in range(QUEUE):
            stalled.enter_context(api.begin_upload(100))
        api.wait_for(queued=QUEUE)
        with pytest.raises(openai.RateLimitError, match=str(QUEUE)):
            api.transcribe(clips[0].path)
    api.wait_for(queued=0)
    assert api.transcribe(clips[0].path).text == clips[0].text


def test_champions_change_under_load_and_no_request_is_lost(api, served_site, models, clips):
    expected = {"1": {clip: clip.text for clip in clips}}
    bad = Recogniser.load(models["bad"])
    expected["2"] = {clip: bad.transcribe(clip.path).text for clip in clips}
    answers, stop, before = [], threading.Event(), api.health()

    def client(turn):
        for clip in cycle(clips[turn:] + clips[:turn]):
            if stop.wait(0.2):
                return
            raw = api.transcriptions.with_raw_response.create(model="ethai-asr", file=clip.path)
            version = raw.headers["X-Model-Version"]
            assert raw.parse().text == expected[version][clip]
            answers.append(version)

    def wait_for_answers(version):
        api.wait_for(version=version, status="ok")
        deadline = time.monotonic() + 120
        while answers[-16:] != [version] * 16:
            assert time.monotonic() < deadline and not any(one.done() for one in clients)
            time.sleep(0.05)

    with ThreadPoolExecutor(16) as threads:
        clients = [threads.submit(client, turn) for turn in range(16)]
        try:
            wait_for_answers("1")
            assert served_site.ethai("promote", 2, "--force", "a drill").exit_code == 0
            wait_for_answers("2")
            assert served_site.ethai("rollback").exit_code == 0
            wait_for_answers("1")
            (served_site.folder(3) / "artifacts/model/weights.safetensors").write_bytes(b"cut")
            served_site.move_champion(3)
            api.wait_for(version="1", status="behind")
            served_site.move_champion(1)
            wait_for_answers("1")
        finally:
            stop.set()
            for one in clients:
                one.result()
    after = api.health()
    assert after["batches"] - before["batches"] < after["answered"] - before["answered"] == len(answers)


def test_without_a_key_it_answers_only_as_loopback_and_stops_cleanly(server, models, clips, tmp_path):
    with server("ethai", "serve", "--model", models["good"], cwd=tmp_path) as (url, process):
        api = Api(url, "unused")
        assert api.transcribe(clips[0].path).text == clips[0].text
        assert api.http.get("/health", headers={"Host": "pages.invalid"}).status_code == 400
        with api.begin_upload(7) as under_way:
            api.wait_for(queued=1)
            process.terminate()
            time.sleep(0.5)
            under_way.sendall(b"--b--\r\n")
            assert under_way.recv(100).startswith(b"HTTP/1.1 400")
        assert process.wait(60) == 0


def test_it_refuses_to_start_wrongly(site, monkeypatch):
    monkeypatch.delenv("ETHAI_API_KEY", raising=False)
    assert "has no champion" in site.ethai("serve", "--port", 0).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in site.ethai("serve", "--port", taken.getsockname()[1]).stderr
    monkeypatch.setattr(socket, "create_server", lambda *address, **options: pytest.fail("it listened"))
    assert "ETHAI_API_KEY" in site.ethai("serve", "--host", "0.0.0.0").stderr
    assert "ASCII" in site.ethai("serve", "--key", "กุญแจ").stderr


def test_one_requests_failure_is_not_its_batchs():
    class Fussy:
        max_seconds, sizes = 10, []

        def transcribe_batch(self, batch):
            self.sizes.append(len(batch.seconds))
            if 0.5 in batch.seconds:
                raise RuntimeError("too short")
            return [f"{seconds:g}" for seconds in batch.seconds]

    batcher, model, rng = Batcher(), Fussy(), np.random.default_rng(0)
    clips = [Utterance(0, rng.normal(0, 0.1, int(seconds * 16_000))) for seconds in (1, 2, 0.5, 3)]
    with ThreadPoolExecutor(4) as threads, batcher.busy:
        answers = []
        for clip in clips:  # the first is taken at once, and the others gather behind it
            answers.append(threads.submit(batcher.hear, model, [clip]))
            time.sleep(0.2)
    assert isinstance(answers.pop(2).exception(), RuntimeError)
    assert [answer.result()[0].text for answer in answers] == ["1", "2", "3"]
    assert max(model.sizes) > 1
