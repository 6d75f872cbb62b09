"""The real huggingface_hub client, against a server on loopback that serves local folders."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlparse

import pytest
from huggingface_hub import constants, hf_api

from ml.errors import UserError
from tests.corpora import samples
from tests.corpora.samples import CLIPS, contents, read, write

FIRST, SECOND = "a" * 40, "b" * 40
ADDRESS = "hf://datasets/owner/speech/data/th"


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, parts = self.server, unquote(urlparse(self.path).path).strip("/").split("/")
        if parts[0] != "api":
            return self.send_file(parts[4], "/".join(parts[5:]))
        if parts[4:5] == ["tree"]:
            folder = hub.folder / parts[5]
            files = [str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()]
            listed = [
                {
                    "type": "file",
                    "path": name,
                    "size": (folder / name).stat().st_size,
                    "oid": self.oid(folder / name),
                }
                for name in files
            ]
            return self.send(200, json.dumps(listed).encode())
        return self.send(200, json.dumps({"id": "owner/speech", "sha": hub.main}).encode())

    do_HEAD = do_GET

    def oid(self, path):
        return hashlib.sha1(path.read_bytes()).hexdigest()

    def send_file(self, commit, name):
        if self.server.gated:
            return self.send(403, b"", {"X-Error-Code": "GatedRepo"})
        path = self.server.folder / commit / name
        if self.command == "GET":
            self.server.downloads.append(name)
        return self.send(200, path.read_bytes(), {"ETag": self.oid(path), "X-Repo-Commit": commit})

    def send(self, status, body, headers=()):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.folder, server.main, server.gated, server.downloads = tmp_path / "hub", FIRST, False, []
        for commit in (FIRST, SECOND):
            folder = server.folder / commit / "data/th"
            samples.gigaspeech2_archived(folder)
            samples.gigaspeech2_archived(folder, "train_raw", "train/0.tar.gz")
            write(folder.parent / "vi/test.tsv", ["1-1-1\txin chào"])
        write(server.folder / SECOND / "data/th/test.tsv", ["7-70-1-0\tแก้"])
        endpoint = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(hf_api.api, "endpoint", endpoint)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "downloads"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_only_the_chosen_split_is_downloaded_and_only_once(hub, tmp_path):
    assert contents(read(ADDRESS, tmp_path, role="test")) == CLIPS
    assert contents(read(f"{ADDRESS}/test.tsv", tmp_path)) == CLIPS
    assert sorted(hub.downloads) == ["data/th/test.tar.gz", "data/th/test.tsv"]
    assert contents(read(ADDRESS, tmp_path, role="weak")) == CLIPS
    assert "data/th/train/0.tar.gz" in hub.downloads


def test_a_workspace_stays_at_the_revision_that_it_first_read(hub, tmp_path):
    read(ADDRESS, tmp_path, role="test")
    hub.main = SECOND
    assert contents(read(ADDRESS, tmp_path, role="test")) == CLIPS
    assert contents(read(ADDRESS, tmp_path, role="test", revision=SECOND)) == [("แก้", 1.0)]


def test_a_gated_corpus_says_which_page_to_visit(hub, tmp_path):
    hub.gated = True
    with pytest.raises(UserError, match=r"Accept its terms at https://huggingface\.co/datasets/owner/speech"):
        read(ADDRESS, tmp_path, role="test")


def test_nothing_is_downloaded_until_a_split_is_chosen(hub, tmp_path):
    with pytest.raises(UserError, match="--split"):
        read(ADDRESS, tmp_path)
    assert not hub.downloads
