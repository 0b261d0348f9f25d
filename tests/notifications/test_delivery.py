import json
import socketserver
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

import pytest

from freshness_assets.workflows.triggers import TriggerMonitor


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.received.append(body)
        self.send_response(500 if "broken" in self.path else 204)
        self.end_headers()

    def log_message(self, *_):
        pass


class Smtp(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                self.server.received.append(b"".join(iter(self.rfile.readline, b".\r\n")).decode())
            self.wfile.write(b"221 bye\r\n" if line.upper().startswith(b"QUIT") else b"250 ok\r\n")


@contextmanager
def serving(handler):
    with socketserver.TCPServer(("127.0.0.1", 0), handler) as server:
        server.received, server.place = [], f"127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def hook(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serving(Hook) as server:
        yield server


JOB = """
resources:
  jobs:
    work:
      trigger: {table_update: {table_names: [absent]}}
      email_notifications: {on_failure: [ops@example.com]}
      webhook_notifications: {on_start: [{id: team-chat}], on_failure: [{id: team-chat}]}
      tasks: [{task_key: t, sql_task: {file: {path: gone.sql}}}]
"""


def test_a_failed_run_and_a_faulty_trigger_reach_both_kinds(project, hook, monkeypatch):
    project.write("job.yml", JOB)
    project.write("freshness.yml", f"webhooks: {{team-chat: 'http://{hook.place}/'}}")
    with serving(Smtp) as smtp:
        monkeypatch.setenv("FRESHNESS_SMTP_URL", f"smtp://{smtp.place}")
        assert project.run("run", "work").status == 1
        graph = project.graph()
        for _ in range(3):
            TriggerMonitor(graph, graph.jobs["work"]).poll(time.time())
    started, failed, faulty = hook.received
    assert (started["event_type"], failed["event_type"]) == ("jobs.on_start", "jobs.on_failure")
    assert "gone.sql does not exist" in failed["text"]
    assert str(project.path("absent")) in faulty["text"]
    assert len(smtp.received) == 2
    assert "To: ops@example.com" in smtp.received[0]
    assert "Subject: The job work failed" in smtp.received[0]


def test_a_failed_refresh_notifies_and_a_failed_delivery_hides_the_url(project, hook, caplog):
    project.write("v.sql", "CREATE MATERIALIZED VIEW v AS SELECT * FROM absent")
    project.write("freshness.yml", f"notify: ['http://me:hunter2@{hook.place}/broken/t0ken']")
    assert project.run("refresh").status != 0
    assert [notice["dataset"] for notice in hook.received] == ["main.default.v"]
    assert "answered 500" in caplog.text
    assert "hunter2" not in caplog.text and "t0ken" not in caplog.text
