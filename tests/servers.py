"""Real Dagster servers on loopback, for tests and benchmarks."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from examples.cluster.services import free_ports

REPOSITORY = Path(__file__).parent.parent
FINISHED = {"SUCCESS", "FAILURE", "CANCELED"}


@dataclass
class Server:
    process: subprocess.Popen
    port: int
    log_file: Path

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def log(self):
        return self.log_file.read_text(errors="replace")

    def query(self, text, **variables):
        body = json.dumps({"query": text, "variables": variables}).encode()
        request = urllib.request.Request(
            f"{self.url}/graphql", body, {"Content-Type": "application/json"}
        )
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(request, timeout=120) as response:
            answer = json.load(response)
        assert not answer.get("errors"), answer["errors"]
        return answer["data"]

    def runs(self):
        """Newest first, each with `runId`, `jobName`, `status`, `tags` and dotted `assets`."""
        found = self.query(
            """{ runsOrError { ... on Runs { results {
                runId jobName status tags { key value } assetSelection { path } } } } }"""
        )["runsOrError"]["results"]
        for run in found:
            run["tags"] = {tag["key"]: tag["value"] for tag in run["tags"]}
            run["assets"] = {".".join(key["path"]) for key in run.pop("assetSelection") or ()}
        return found

    def assets(self):
        nodes = self.query("{ assetNodes { assetKey { path } } }")["assetNodes"]
        return {".".join(node["assetKey"]["path"]) for node in nodes}

    def messages(self, run_id):
        events = self.query(
            """query($id: ID!) { logsForRun(runId: $id) { ... on EventConnection {
                events { ... on MessageEvent { message } } } } }""",
            id=run_id,
        )["logsForRun"]["events"]
        return [event["message"] for event in events]

    def wait_until(self, condition, what="the condition", timeout=180, interval=0.25):
        """The first true value of `condition()`. The server's log is shown if none comes."""
        deadline = time.monotonic() + timeout
        while not (value := condition()):
            assert self.process.poll() is None, f"The server stopped:\n{self.log[-6000:]}"
            assert time.monotonic() < deadline, f"Timed out on {what}:\n{self.log[-6000:]}"
            time.sleep(interval)
        return value

    def wait_for_runs(self):
        self.wait_until(
            lambda: all(run["status"] in FINISHED for run in self.runs()), "runs to end"
        )

    def answers(self):
        with suppress(OSError):
            return bool(self.query("{ version }"))
        return False

    def processes(self):
        with suppress(psutil.NoSuchProcess):
            root = psutil.Process(self.process.pid)
            return [root, *root.children(recursive=True)]
        return []

    def kill(self):
        """SIGKILL for the server and all that it started."""
        _kill(self.processes() if self.process.poll() is None else [])
        self.process.wait()


def freshness_dev(project, *arguments, env=None):
    """A context manager for `freshness dev`. It starts much sooner than `dagster_dev`."""
    command = ["freshness_assets", "dev", "--project", str(project), *arguments]
    return _serve(command, cwd=project, env=env or {})


def dagster_dev(project, *arguments, home=None, env=None):
    """A context manager for plain `dagster dev` in the repository's root."""
    env = {"FRESHNESS_PROJECT": str(project), **(env or {})}
    if home:
        env["DAGSTER_HOME"] = str(home)
    return _serve(["dagster", "dev", "--host", "127.0.0.1", *arguments], cwd=REPOSITORY, env=env)


@contextmanager
def _serve(command, cwd, env):
    [port] = free_ports(1)
    inherited = {key: value for key, value in os.environ.items() if key != "DAGSTER_HOME"}
    with tempfile.NamedTemporaryFile(suffix=".log") as log:
        process = subprocess.Popen(
            [sys.executable, "-m", *command, "--port", str(port)],
            cwd=cwd,
            env=inherited | {"DAGSTER_DISABLE_TELEMETRY": "1"} | env,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        server = Server(process, port, Path(log.name))
        try:
            server.wait_until(server.answers, "the server to start", timeout=280)
            yield server
        finally:
            _stop(server)


def _stop(server):
    if server.process.poll() is None:
        started = server.processes()
        server.process.send_signal(signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            server.process.wait(20)
        _kill(started)
        server.process.wait()


def _kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
