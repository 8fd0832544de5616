import hashlib
import multiprocessing
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
import requests

from skcosmo.datasets import _download

CONTENT = b"0.1 38.3 0.1\n" * 20_000
NAME = "release/table.txt"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        if self.path == "/together":
            self.server.barrier.wait(30)
        body = b"<html>Sign in</html>" if self.path == "/page" else CONTENT
        busy = self.path == "/busy" and self.server.requests == 1
        self.send_response(404 if self.path == "/missing" else 503 if busy else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:1000] if self.path == "/cut" else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Point the registry at a server on loopback, and the cache at an empty folder."""
    monkeypatch.setenv("SKCOSMO_DATA", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda _: None))
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.barrier = 0, threading.Barrier(2)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

        def serve(route):
            entry = {
                "url": f"http://127.0.0.1:{server.server_port}/{route}",
                "sha256": hashlib.sha256(CONTENT).hexdigest(),
            }
            monkeypatch.setitem(_download.REGISTRY, NAME, entry)
            return server

        yield serve
        server.shutdown()


def files(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_downloads_once_and_then_needs_no_writing(serve, tmp_path):
    server = serve("good")
    path = _download.fetch(NAME)
    path.parent.chmod(0o555)
    before = path.parent.stat().st_mtime_ns
    assert _download.fetch(NAME).read_bytes() == CONTENT
    assert (server.requests, files(tmp_path), path.parent.stat().st_mtime_ns) == (1, [path], before)


def test_a_passing_server_error_is_retried(serve):
    server = serve("busy")
    assert (_download.fetch(NAME).read_bytes(), server.requests) == (CONTENT, 2)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
@pytest.mark.parametrize(("folder", "file"), [(0o755, 0o644), (0o770, 0o660), (0o700, 0o600)])
def test_a_download_is_as_readable_as_its_folder(serve, tmp_path, folder, file):
    serve("good")
    (tmp_path / NAME).parent.mkdir()
    (tmp_path / NAME).parent.chmod(folder)
    assert _download.fetch(NAME).stat().st_mode & 0o777 == file


def test_a_copy_that_may_not_be_read_is_not_called_damaged(serve, monkeypatch):
    serve("good")
    _download.fetch(NAME)
    monkeypatch.setattr(os, "access", lambda *_: False)  # root may read anything
    with pytest.raises(PermissionError, match="may not read"):
        _download.fetch(NAME)


def test_a_damaged_copy_is_replaced(serve):
    serve("good")
    _download.fetch(NAME).write_bytes(b"damaged")
    assert _download.fetch(NAME).read_bytes() == CONTENT


@pytest.mark.parametrize("route", ["page", "cut", "missing", "offline"])
def test_a_failed_download_leaves_nothing_and_says_what_to_do(serve, tmp_path, route):
    server = serve(route)
    if route == "offline":
        server.shutdown()
        server.server_close()
    with pytest.raises(OSError, match=f"http://127.0.0.1:.*/{route}") as error:
        _download.fetch(NAME)
    assert str(tmp_path / NAME) in str(error.value)
    assert files(tmp_path) == []


def test_ctrl_c_leaves_nothing(serve, tmp_path, monkeypatch):
    def interrupted(*_, **__):
        yield CONTENT[:100]
        raise KeyboardInterrupt

    serve("good")
    monkeypatch.setattr(requests.Response, "iter_content", interrupted)
    with pytest.raises(KeyboardInterrupt):
        _download.fetch(NAME)
    assert files(tmp_path) == []


def fetch_from(entry):
    _download.REGISTRY[NAME] = entry
    return os.getpid(), _download.fetch(NAME).read_bytes()


def test_two_processes_fetch_at_once(serve, tmp_path):
    serve("together")
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        results = dict(pool.map(fetch_from, [_download.REGISTRY[NAME]] * 2, chunksize=1))
    assert list(results.values()) == [CONTENT, CONTENT]
    assert files(tmp_path) == [tmp_path / NAME]
