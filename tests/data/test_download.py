"""Against a server on loopback that misbehaves on request."""

import hashlib
import io
import re
import shutil
import threading
import time
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest

from asc import AscError
from asc.data import download
from asc.data.corpora.demo import Demo, clear_demo
from asc.data.download import Archive, Download, clear_downloads, fetch
from tests.support import killed_on_opening, sound, write_audio, write_rows

pytestmark = pytest.mark.usefixtures("own_cache")
CONTENT = {f"audio/{number}.bin": np.random.default_rng(number).bytes(300_000) for number in range(4)}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, asked = self.server, self.headers.get("Range")
        server.requests.append((self.path, asked, time.monotonic()))
        server.agent = self.headers["User-Agent"]
        fault = server.faults.pop(0) if server.faults else None
        if isinstance(fault, int):
            self.send_response(fault)
            self.send_header("Retry-After", "1" if fault == 429 else "0")
            self.end_headers()
            return
        start = int(asked[6:-1]) if asked and fault != "ignore range" else 0
        body = server.files[self.path][start:]
        self.send_response(416 if not body else 206 if start else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write({"drop": body[: len(body) // 2], "corrupt": body[:999] + b"!!" + body[1001:]}.get(fault, body))

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(download, "FIRST_WAIT", 0.001)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.faults, server.requests = {}, [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def publish(server, name, files, folder="set"):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for inner, content in files.items():
            archive.writestr(f"{folder}/{inner}", content)
    body = server.files[f"/{name}"] = buffer.getvalue()
    return Archive(f"{server.url}/{name}", len(body), hashlib.md5(body).hexdigest())


@pytest.fixture
def offer(server):
    items = list(CONTENT.items())
    return Download(
        "set", "free", (publish(server, "1.zip", dict(items[:2])), publish(server, "2.zip", dict(items[2:])))
    )


def assert_whole(offer):
    found = {path.relative_to(offer.folder).as_posix(): path.read_bytes() for path in offer.folder.rglob("*.*")}
    assert found == CONTENT and not offer.staging.exists()


@pytest.mark.parametrize("faults", [[], [503, 503], ["drop", "ignore range"], ["corrupt"], ["drop", 503, "corrupt"]])
def test_a_download_survives(server, offer, faults):
    server.faults += faults
    fetch([offer])
    assert_whole(offer)
    server.requests.clear()
    fetch([offer])
    assert not server.requests


def test_a_dropped_connection_goes_on_where_it_stopped(server, offer):
    server.faults += ["drop", "drop"]
    fetch([offer])
    assert_whole(offer)
    first, second = (int(asked[6:-1]) for _, asked, _ in server.requests[1:3])
    assert 200_000 < first < second


def test_it_waits_as_long_as_the_server_asks(server, offer):
    server.faults.append(429)
    fetch([offer])
    assert server.requests[1][2] - server.requests[0][2] >= 1


@pytest.mark.parametrize(
    ("faults", "cause"), [(["corrupt"] * 2, "checksum"), ([404], "HTTP 404"), ([503] * 8, "HTTP 503")]
)
def test_a_lasting_fault_is_named_and_keeps_what_was_done(server, offer, faults, cause):
    server.faults += [None, *faults]
    with pytest.raises(AscError, match=f"2.zip.*{cause}"):
        fetch([offer])
    assert not offer.folder.exists()
    server.requests.clear()
    fetch([offer])
    assert_whole(offer)
    assert [path for path, *_ in server.requests] == ["/2.zip"]


def test_asc_names_itself(server, offer):
    fetch([offer])
    assert server.agent == f"asc/{version('asc-lab')}"


@pytest.mark.parametrize("status", [401, 403])
def test_the_advice_after_a_refusal_works(server, offer, status):
    no_checksum = publish(server, "3.zip", {"a.txt": "a"}, "other")._replace(md5=None, size=10**6)
    other = Download("other", "free", (no_checksum,))
    server.faults += [None, *[status] * 9]
    with pytest.raises(AscError, match=f"HTTP {status}") as refusal:
        fetch([offer, other])
    for folder, listed in re.findall(r"Put into (.+), without unpacking:\n((?:  .+\n)+)", str(refusal.value)):
        for url, name in re.findall(r"(\S+)  as (\S+)", listed):
            with Path(folder, name).open("xb") as file:
                file.write(server.files[url.removeprefix(server.url)])
    fetch([offer, other])
    assert_whole(offer)
    assert (other.folder / "a.txt").exists() and len(server.requests) == 2


def test_clearing_removes_downloads_but_no_copy(server, offer, caplog):
    server.faults += [None, None, 404]
    unfinished = offer._replace(name="unfinished")
    with pytest.raises(AscError):
        fetch([offer, unfinished])
    copy = shutil.copytree(offer.folder, offer.folder.with_name("set-relabelled"))
    clear_downloads()
    assert list(copy.parent.glob("*/")) == [copy] and "Kept" in caplog.text


@pytest.mark.parametrize("name", ["audio/0.bin", "my-labels.csv"])
def test_clearing_keeps_a_corpus_that_the_user_changed(offer, name, caplog):
    fetch([offer])
    (offer.folder / name).write_text("mine")
    clear_downloads()
    assert (offer.folder / name).read_text() == "mine" and (offer.folder / "audio/1.bin").exists()
    assert f"{name} was added or changed" in caplog.text


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_the_demo_names_a_full_disk_and_can_be_cleared(own_cache):
    demo = Demo(name="demo", clip_seconds=0.5, seed=0, train_locations=1, test_locations=0, clips_per_location=1)
    clip = Path(demo.recordings([])[0].path)
    clip.unlink()
    (clip.parents[1] / "next.wav").symlink_to("/dev/full")
    with pytest.raises(OSError, match="No space left"):
        demo.recordings([])
    clear_demo()
    assert not list((own_cache / "demo").iterdir())


def test_size_and_licence_come_first_and_a_small_disk_is_refused(server, offer, caplog):
    huge = offer._replace(archives=(offer.archives[0]._replace(size=shutil.disk_usage("/").total * 1000),))
    with pytest.raises(AscError, match="free"):
        fetch([huge])
    assert "Licence: free" in caplog.text and not server.requests


def test_a_kill_while_unpacking_is_not_taken_for_a_whole_corpus(server, shell, tmp_path):
    source = tmp_path / "source"
    rows = [{"filename": f"{n}.wav", "fold": n % 5 + 1, "category": f"c{n % 2}", "src_file": n} for n in range(10)]
    paths = [write_rows(source / "meta/esc50.csv", rows)]
    paths += [write_audio(source / f"audio/{n}.wav", sound(n, channels=1)) for n in range(10)]
    publish(
        server,
        "master.zip",
        {path.relative_to(source).as_posix(): path.read_bytes() for path in paths},
        "ESC-50-master",
    )
    settings = ["data=esc50", f"data.mirror={server.url}"]
    assert shell.run("prepare", *settings, prelude=killed_on_opening("5.wav")).status == -9
    assert "python -m asc.prepare data=esc50" in shell.refuses("train", *settings)
    assert len(server.requests) == 1, "training must not download"
    finished = shell.ok("prepare", *settings)
    assert "10 training clips" in finished.out and "CC BY-NC" in finished.err
