"""`ethai serve` beside `mlflow models serve`, on the same model, under 16 clients that send a clip at a time.

    python benchmarks/serving.py WORKSPACE_OR_MODEL ../shared/data/an4/test.jsonl

Both servers run with their defaults, one after the other, and get the clips' files as they are. It fails if
a request to `ethai serve` fails, or if its throughput is under twice MLflow's.
"""

import argparse
import base64
import http.client
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
from urllib3 import encode_multipart_formdata

from ml.serving.bundle import write_bundle
from ml.serving.names import CHAMPION_URI

BIN = Path(sys.executable).parent
CLIENTS, LEAST_GAIN = 16, 2.0

Request = tuple[str, bytes, str]  # the route, the body and its type


def openai_request(file: Path) -> Request:
    fields = {"model": "ethai-asr", "file": (file.name, file.read_bytes())}
    return "/v1/audio/transcriptions", *encode_multipart_formdata(fields)


def mlflow_request(file: Path) -> Request:
    body = {"dataframe_records": [{"audio": base64.b64encode(file.read_bytes()).decode()}]}
    return "/invocations", json.dumps(body).encode(), "application/json"


def send(port: int, request: Request) -> tuple[str | None, float]:
    """The text, or None for a failure, and the seconds it took."""
    (route, body, kind), started, text = request, time.perf_counter(), None
    with suppress(OSError, http.client.HTTPException), closing(connect(port)) as connection:
        connection.request("POST", route, body, {"Content-Type": kind})
        if (response := connection.getresponse()).status == 200:
            answer = json.load(response)
            text = answer.get("predictions", [answer])[0]["text"]
    return text, time.perf_counter() - started


def connect(port: int) -> http.client.HTTPConnection:
    return http.client.HTTPConnection("127.0.0.1", port, timeout=300)


@contextmanager
def serving(command: list[str], folder: Path, first: Request) -> Iterator[int]:
    """Yields the port once the server has answered."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryFile("w+") as log:
        server = subprocess.Popen(
            [*command, "--port", str(port)],
            cwd=folder,
            env=os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"},
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            deadline = time.monotonic() + 300
            while send(port, first)[0] is None:
                if server.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    sys.exit(log.read())
                time.sleep(0.5)
            yield port
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)
            server.wait()


def servers_cpu_seconds() -> float:
    return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True))


def measure(command: list[str], folder: Path, requests: list[Request], count: int) -> tuple[float, list]:
    """Requests answered a second, and each one's text."""
    with serving(command, folder, requests[0]) as port, ThreadPoolExecutor(CLIENTS) as clients:

        def send_all(number: int) -> list[tuple[str | None, float]]:
            return list(clients.map(lambda turn: send(port, requests[turn % len(requests)]), range(number)))

        send_all(CLIENTS)
        started, spent = time.perf_counter(), servers_cpu_seconds()
        texts, delays = zip(*send_all(count), strict=True)
        failed = texts.count(None)
        rate = (count - failed) / (time.perf_counter() - started)
        cpu = 1000 * (servers_cpu_seconds() - spent) / count
    median, slow = 1000 * np.percentile(delays, [50, 95])
    print(
        f"{command[0]:6}  {count:8}  {failed:6}  {rate:8.1f}  {median:9.0f}  {slow:7.0f}  {cpu:11.0f}",
        flush=True,
    )
    return rate, list(texts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a workspace, for its champion, or a model's folder")
    parser.add_argument("manifest", type=Path, help="NeMo JSON lines")
    parser.add_argument("--requests", type=int, default=1000)
    parser.add_argument("--mlflow-requests", type=int, default=260, help="fewer, to keep the run short")
    arguments = parser.parse_args()
    rows = map(json.loads, arguments.manifest.read_text().splitlines())
    files, model = (
        [arguments.manifest.parent / row["audio_filepath"] for row in rows],
        arguments.model.resolve(),
    )

    with tempfile.TemporaryDirectory() as scratch:
        ours = theirs = CHAMPION_URI
        if not (model / "params.yaml").exists():
            ours, theirs = str(model), f"{scratch}/version"
            write_bundle(model, "", Path(theirs))
        folder = model if ours == CHAMPION_URI else Path(scratch)
        print("server  requests  failed  a second  median ms  95th ms  CPU ms each")
        peer = ["mlflow", "models", "serve", "-m", theirs, "--env-manager", "local"]
        peer_rate, peer_texts = measure(
            peer, folder, list(map(mlflow_request, files)), arguments.mlflow_requests
        )
        own = ["ethai", "serve", "--model", ours]
        rate, texts = measure(own, folder, list(map(openai_request, files)), arguments.requests)
    same = [one == other for one, other in zip(texts, peer_texts, strict=False)]
    print(f"{rate / peer_rate:.2f}× MLflow's throughput. {sum(same)} of {len(same)} texts are the same.")
    sys.exit(None in texts or rate < LEAST_GAIN * peer_rate)


if __name__ == "__main__":
    main()
