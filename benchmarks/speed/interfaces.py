"""Each command, a request and a materialisation, on small and large inputs. Start-up counts."""

import json
import os
import re
import shutil
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.serving import openai_request, send, serving
from benchmarks.speed.demo import workspace_of
from benchmarks.speed.inputs import ETHAI, Inputs
from benchmarks.speed.measuring import TURNS, seconds_of, spread
from ml.audio.decode import SAMPLE_RATE, read_audio

HEADER = "| What | Seconds | Imports PyTorch |\n| --- | --- | --- |"

_TORCH = re.compile(r"^import time:.*\| +torch$", re.MULTILINE)
_LAUNCH = """mutation {launchRun(executionParams: {selector: {
    repositoryLocationName: "ethai_dagster.definitions", repositoryName: "__repository__",
    jobName: "__ASSET_JOB", assetSelection: [{path: ["refinement_report"]}]}})
    {... on LaunchRunSuccess {run {id}}}}"""


def interfaces(inputs: Inputs) -> Iterator[str]:
    """It runs in the workspace that the `demo` row leaves."""
    workspace = workspace_of(inputs)
    with tempfile.TemporaryDirectory(dir=inputs.folder) as name:
        scratch = Path(name)
        clips = _clips(workspace, scratch)
        for what, arguments in _commands(inputs, workspace, scratch, clips):
            yield _timed(what, arguments, workspace, scratch / "out")
        yield from _requests(workspace, clips)
    yield from _materialisation(workspace)


def _commands(
    inputs: Inputs, workspace: Path, scratch: Path, clips: dict[int, Path]
) -> Iterator[tuple[str, list]]:
    out = scratch / "out"
    yield "`--help`", ["--help"]
    yield "`init`, the demo", ["init", out]
    for copies in (1, 10):
        corpus, count = _copied_an4(inputs, scratch / f"an4-{copies}", copies)
        dev = ["--dev", inputs.an4 / "dev.jsonl"]
        yield f"`init`, {count:,} clips", ["init", out, "--profile", "cpu", "--precise", corpus, *dev]
        yield f"`inspect`, {count:,} clips", ["inspect", corpus]
        yield f"`score`, {count:,} clips", ["score", corpus, corpus]
        yield f"`split`, {count:,} clips", ["split", corpus, out]
    for model, option in (("the demo's champion", []), ("a `large` Zipformer", ["--model", inputs.large])):
        for seconds, clip in clips.items():
            yield f"`transcribe`, {seconds} s, {model}", ["transcribe", clip, *option]
    yield "`transcribe`, 211 s in 50 files, a `large` Zipformer", ["transcribe", *inputs.thai_wavs, *option]
    yield "`plan --no-trial`", ["plan", "--no-trial"]
    yield "`run`, with nothing to do", ["run"]
    yield "`history`", ["history"]
    yield "`restore`", ["restore", "v1"]
    yield "`promote`", ["promote"]
    yield "`gc --dry-run`", ["gc", "--dry-run"]
    yield "`export labels`", ["export", "labels", "--iteration", "3", out / "labels.jsonl"]
    yield "`export onnx`", ["export", "onnx", out]


def _timed(what: str, arguments: list, workspace: Path, out: Path) -> str:
    def run(**variables: str) -> str:
        shutil.rmtree(out, ignore_errors=True)
        done = subprocess.run(
            [ETHAI, *arguments], cwd=workspace, env=os.environ | variables, capture_output=True
        )
        if done.returncode:
            raise RuntimeError(f"{what}: {done.stderr.decode()[-500:]}")
        return done.stderr.decode()

    imports_torch = _TORCH.search(run(PYTHONPROFILEIMPORTTIME="1"))  # which also warms the caches
    return (
        f"| {what} | {spread([seconds_of(run) for _ in range(TURNS)])} | {'Yes' if imports_torch else 'No'} |"
    )


def _clips(workspace: Path, scratch: Path) -> dict[int, Path]:
    corpus = workspace / "artifacts/demo_corpus"
    rows = map(json.loads, (corpus / "test.jsonl").read_bytes().splitlines()[:30])
    speech = np.concatenate([read_audio(corpus / row["audio_filepath"]) for row in rows])
    clips = {seconds: scratch / f"{seconds}.wav" for seconds in (1, 30)}
    for seconds, clip in clips.items():
        soundfile.write(clip, speech[: seconds * SAMPLE_RATE], SAMPLE_RATE)
    return clips


def _copied_an4(inputs: Inputs, folder: Path, copies: int) -> tuple[Path, int]:
    files, texts = inputs.an4_rows("train")
    folder.mkdir()
    rows = [
        {"audio_filepath": str(shutil.copy(file, folder / f"{copy}-{file.name}")), "text": text}
        for copy in range(copies)
        for file, text in zip(files, texts, strict=True)
    ]
    (folder / "all.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return folder / "all.jsonl", len(rows)


def _requests(workspace: Path, clips: dict[int, Path]) -> Iterator[str]:
    start = time.perf_counter()
    with serving(["ethai", "serve"], workspace, openai_request(clips[1])) as port:
        yield f"| `serve`, until its first answer | {time.perf_counter() - start:.1f} | Yes |"
        for seconds, clip in clips.items():
            answers = [send(port, openai_request(clip)) for _ in range(TURNS)]
            if any(text is None for text, _ in answers):
                raise RuntimeError(f"A request of {seconds} s failed.")
            yield f"| A request, {seconds} s | {spread([delay for _, delay in answers])} | |"


def _materialisation(workspace: Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        dagster, mlflow = (str(free.getsockname()[1]) for free in (one, other))

    def ask(query: str) -> dict:
        body, kind = json.dumps({"query": query}).encode(), {"Content-Type": "application/json"}
        with urllib.request.urlopen(
            urllib.request.Request(f"http://127.0.0.1:{dagster}/graphql", body, kind)
        ) as reply:
            return json.load(reply)["data"]

    def has_assets() -> bool:
        with suppress(OSError):
            return bool(ask("{assetNodes {opName}}")["assetNodes"])
        return False

    def materialise() -> None:
        query = f'{{runOrError(runId: "{ask(_LAUNCH)["launchRun"]["run"]["id"]}") {{... on Run {{status}}}}}}'
        _wait(lambda: ask(query)["runOrError"]["status"] == "SUCCESS")

    command = [ETHAI, "ui", "--dagster-port", dagster, "--mlflow-port", mlflow]
    with subprocess.Popen(command, cwd=workspace, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as ui:
        try:
            yield f"| `ui`, until it lists the assets | {seconds_of(partial(_wait, has_assets)):.1f} | |"
            times = spread([seconds_of(materialise) for _ in range(TURNS)])
            yield f"| Materialising `refinement_report` in the UI | {times} | |"
        finally:
            ui.terminate()


def _wait(is_so: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 120
    while not is_so():
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.25)
