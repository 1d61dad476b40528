"""Exports by task id, from a server of our own that gives RD-Agent's recorded answers."""

import hashlib
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
from support import read_json

TASK = "2026-01-06_06-00-53-000001"
PREVIEW = f"/tasks/{TASK}/v2_alignment_preview"
MODEL = f"/tasks/{TASK}/asset_bytes?key=params.pkl"
RATIO = ["--expression", "Volume_Ratio_5D=$volume/Mean($volume,5)"]


@pytest.fixture
def api(rd_agent, workspace):
    """`answers` maps a path to its answers in turn; the last one repeats."""
    recorded = [entry for entry in read_json(rd_agent / "api/index.json") if entry["file"]]
    answers = {entry["path"]: [(entry["status"], read_json(rd_agent / "api" / entry["file"]))] for entry in recorded}
    answers[MODEL] = [(200, (workspace / "params.pkl").read_bytes())]
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            queue = answers.get(self.path, [(404, {"detail": "Not Found"})])
            status, body = queue.pop(0) if len(queue) > 1 else queue[0]
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        flags = ["--api", f"http://127.0.0.1:{server.server_port}"]
        yield SimpleNamespace(flags=flags, answers=answers, asked=asked, preview=answers[PREVIEW][0][1])
        server.shutdown()


def test_a_task_brings_its_factor_code_and_is_recorded(api, workspace, export):
    api.preview["workspace_path"] = str(workspace)
    folder = export(TASK, *api.flags, *RATIO).succeeded(f"factor Momentum_10D (task {TASK})")
    recorded = read_json(folder / "metrics.json")["rd_agent"]
    assert recorded["last_sota_factor_index"] == 0
    assert recorded["sha256"]["params.pkl"] == hashlib.sha256((workspace / "params.pkl").read_bytes()).hexdigest()
    assert set(api.asked) == {PREVIEW, MODEL, f"/api/extractors/sota_factors/v2/{TASK}/aligned"}


def test_the_workspace_must_be_here_and_be_the_tasks(api, workspace, export):
    api.preview["workspace_path"] = str(workspace / "gone")
    export(TASK, *api.flags).ended(2, "gone", "--workspace")
    api.answers[MODEL] = [(200, b"another model")]
    export(TASK, *api.flags, "--workspace", workspace).ended(1, "not the model that the API serves")


def test_a_task_that_is_not_aligned_or_moves_on_is_refused(api, export):
    api.answers[PREVIEW].append((200, api.preview | {"last_sota_factor_index": 1}))
    export(TASK, *api.flags).ended(3, "changed during the export")
    api.answers[PREVIEW] = [(200, api.preview | {"is_aligned": False, "model_feature_count": 20})]
    export(TASK, *api.flags).ended(1, "takes 20 features, but its factors make 22")


@pytest.mark.parametrize(
    ("status", "body", "code", "cause"),
    [
        (404, "error_task_unknown.json", 2, "task log dir not found"),
        (422, "error_validation.json", 2, "query.limit: Input should be greater"),
        (200, "error_ok_false.json", 2, "session_root_not_found"),
        (500, {"detail": {"steps": ["导出失败"]}}, 3, "导出失败"),
        (200, b"<html>", 3, "not JSON"),
        (302, b"", 3, "HTTP 302"),
    ],
)
def test_each_shape_of_error_is_reported(api, rd_agent, export, status, body, code, cause):
    api.answers[PREVIEW] = [(status, read_json(rd_agent / "api" / body) if isinstance(body, str) else body)]
    export(TASK, *api.flags).ended(code, cause)
    assert api.asked == [PREVIEW]


def test_an_api_that_is_not_running_is_named(export):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        export(TASK, "--api", f"http://127.0.0.1:{reserved.getsockname()[1]}").ended(3, "no answer", "results_api")


def test_a_task_id_cannot_name_another_route(api, export):
    export("../llm-config", *api.flags).ended(2, "task id")
    export(TASK, "--api", "localhost").ended(2, "expected an address")
    assert not api.asked
