"""The real W&B client, against a server on loopback that can fail."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
import wandb

from asc import dashboard
from asc.study import tracking
from asc.study.settings import Tracking
from asc.study.tracking import tracked

PROJECT = {"name": "asc", "entity": {"name": "me"}}
ANSWERS = {
    "upsertBucket(": {"upsertBucket": {"bucket": {"id": "1", "name": "run", "project": PROJECT}}},
    "createRunFiles(": {"createRunFiles": {"runID": "1", "uploadHeaders": [], "files": []}},
    "RunResumeStatus": {"model": PROJECT | {"id": "1", "bucket": None}},
    "viewer": {"viewer": {"id": "1", "entity": "me", "username": "me", "teams": {"edges": []}}},
}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode(errors="replace")
        data = next((answer for word, answer in ANSWERS.items() if word in request), {})
        body = json.dumps({"data": data}).encode()
        if not self.server.down:
            self.server.received += request
        self.send_response(503 if self.server.down else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.down, server.received = False, ""
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        wandb.teardown()  # W&B reads the environment once
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
        monkeypatch.setenv("WANDB_MODE", "online")
        monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
        monkeypatch.setenv("WANDB_SILENT", "true")
        monkeypatch.setattr(tracking, "FINISH_SECONDS", 0.5)
        yield server
        wandb.teardown()
        server.shutdown()


def settings(mode):
    return Tracking(mode=mode, project="asc", entity="me")


def test_a_lost_server_delays_nothing_and_sync_makes_up_for_it(server, tmp_path, monkeypatch, caplog):
    with tracked(settings("online"), tmp_path, run_id="run") as run:
        server.down = True
        run.log({"late_metric": 1})
        started = time.monotonic()
    wandb.teardown()  # as when the process exits
    assert time.monotonic() - started < 20
    assert "dashboard sync" in caplog.text and "late_metric" not in server.received

    server.down = False
    study = SimpleNamespace(folder=tmp_path, runs=lambda: [SimpleNamespace(folder=tmp_path, finished=True)])
    monkeypatch.setattr("asc.study.folder.Study.open", lambda _: study)
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.chdir(tmp_path)  # `wandb sync` writes its logs there
    assert dashboard.main(["sync"]) == 0
    assert "late_metric" in server.received


def test_an_offline_run_replaces_only_runs_of_asc(server, tmp_path):
    mine, older_version = (tmp_path / f"wandb/offline-run-20250101_000000-{name}" for name in ("mine", "resumed"))
    mine.mkdir(parents=True)
    older_version.mkdir()
    for run_id in (None, "resumed"):
        with tracked(settings("offline"), tmp_path, run_id=run_id):
            pass
    assert mine.exists() and not older_version.exists()
    assert len(list(tmp_path.glob("wandb/offline-run-*"))) == 2


def test_a_server_that_is_lost_before_the_start_means_offline(server, tmp_path, monkeypatch):
    monkeypatch.setattr(tracking, "START_SECONDS", 0.5)
    server.down = True
    with tracked(settings("online"), tmp_path, run_id="run") as run:
        assert run.offline and run.id == "run"
    assert len(tracking.runs_to_sync(tmp_path)) == 1
