"""Real servers. The tests of one class share theirs, because starting it is most of the cost."""

import re
import socket
import subprocess
import sys
from contextlib import closing, suppress
from http.client import HTTPConnection

import psutil
import pytest
from deltalake.exceptions import TableNotFoundError

from freshness_assets.history.entries import RefreshResult
from freshness_assets.history.log import History
from tests.conftest import Sandbox
from tests.orchestration.deployment import CASCADE, order
from tests.servers import dagster_dev, freshness_dev

pytestmark = [pytest.mark.server, pytest.mark.timeout(900)]

# A view that sleeps for as long as a file exists, so that a test can catch its run under way.
GATED = """
import time
from pathlib import Path

from freshness_assets.jobs import OnUpdate, materialized_view

@materialized_view(name="gated", inputs=["gate"], trigger=OnUpdate())
def gated(gate):
    Path(__file__).with_name("entered").touch()
    while Path(__file__).with_name("closed").exists():
        time.sleep(0.1)
    return gate
"""


def lay_out(project):
    project.write("orders.sql", CASCADE)
    project.write("gated.py", GATED)
    project.write("freshness.yml", "python: [gated.py]")
    project.append("raw.orders", [order(1)])
    project.append("gate", [{"n": 0}])
    return project


def rows(project, table):
    with suppress(TableNotFoundError):
        return project.rows(table)
    return None


def commit_reaches_gold(project, server):
    project.append("raw.orders", [order(2)])
    total = sum(amount for _, _, amount in project.rows("raw.orders"))
    server.wait_until(lambda: rows(project, "gold.revenue") == [("a", total)], "the gold table")


def catch_up(project, server):
    (project.root / "closed").unlink(missing_ok=True)
    server.wait_until(lambda: rows(project, "gated") == project.rows("gate"), "the gated view")
    server.wait_for_runs()


def stuck_run(project, server):
    """The id of a run that is inside the gated view, and its worker."""
    catch_up(project, server)
    (project.root / "entered").unlink()
    project.write("closed", "")
    project.append("gate", [{"n": 1}])
    server.wait_until((project.root / "entered").exists, "the run to start")
    run_id = next(r["runId"] for r in server.runs() if "main.default.gated" in r["assets"])
    [pid] = re.findall(r"Executing steps in process \(pid: (\d+)", "".join(server.messages(run_id)))
    return run_id, psutil.Process(int(pid))


def status(server, run_id):
    return next(run["status"] for run in server.runs() if run["runId"] == run_id)


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def assert_guarded(server):
    def answer(headers, path="/graphql?query=%7Bversion%7D"):
        with closing(HTTPConnection("127.0.0.1", server.port, timeout=60)) as connection:
            connection.request("GET", path, headers=headers)
            return connection.getresponse().status

    upgrade = {
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec-WebSocket-Version": "13",
        "Sec-WebSocket-Key": "a" * 22 + "==",
        "Sec-WebSocket-Protocol": "graphql-ws",
    }
    assert (answer({"Origin": server.url}), answer({"Host": f"localhost:{server.port}"})) == (
        200,
        200,
    )
    assert answer(upgrade | {"Origin": server.url}, "/graphql") == 101
    for foreign in (
        {"Host": f"other.invalid:{server.port}"},
        *({"Origin": at} for at in ("http://other.invalid", "null", "http://127.0.0.1:1")),
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
    ):
        assert (answer(foreign), answer(upgrade | foreign, "/graphql")) == (403, 403), foreign


@pytest.mark.xdist_group("freshness_dev")
class TestFreshnessDev:
    @pytest.fixture(scope="class")
    @classmethod
    def project(cls, tmp_path_factory):
        return lay_out(Sandbox(tmp_path_factory.mktemp("project"), None))

    @pytest.fixture(scope="class")
    @classmethod
    def server(cls, project):
        with freshness_dev(project.root) as server:
            server.wait_until(lambda: rows(project, "gold.revenue"), "the first build")
            yield server

    def test_each_commit_is_one_logged_run_on_a_warm_worker(self, project, server):
        workers = set()
        for _ in range(4):
            server.wait_for_runs()
            earlier = len(server.runs())
            commit_reaches_gold(project, server)
            server.wait_for_runs()
            run, *others = server.runs()
            assert (run["status"], len(others)) == ("SUCCESS", earlier)
            log = "\n".join(server.messages(run["runId"]))
            assert "main.gold.revenue: refreshed" in log
            workers.update(re.findall(r"pid: (\d+)", log))
        assert len(workers) < 4

    def test_it_listens_on_loopback_only(self, server):
        connections = [c for process in server.processes() for c in process.net_connections()]
        listening = {c.laddr for c in connections if c.status == psutil.CONN_LISTEN}
        assert listening == {("127.0.0.1", server.port)}

    def test_it_answers_only_its_own_pages(self, server):
        assert_guarded(server)

    def test_four_refreshes_at_once_beside_it_all_succeed(self, project, server):
        project.write("late.sql", "CREATE MATERIALIZED VIEW late AS SELECT id FROM raw.orders")
        command = [sys.executable, "-m", "freshness_assets", "refresh", "--project", project.root]
        racers = [subprocess.Popen(command) for _ in range(4)]
        while any(racer.poll() is None for racer in racers):
            commit_reaches_gold(project, server)
        assert [racer.returncode for racer in racers] == [0] * 4
        server.wait_until(lambda: "main.default.late" in server.assets(), "the reload")
        command[3] = "verify"
        subprocess.run(command, check=True)

    def test_a_new_file_is_loaded_and_built(self, project, server):
        project.write("one.sql", "CREATE MATERIALIZED VIEW one SCHEDULE EVERY 1 HOUR AS SELECT 1 n")
        server.wait_until(lambda: rows(project, "one") == [(1,)], "the new view")
        assert "main.default.one" in server.assets()
        commit_reaches_gold(project, server)

    def test_a_typo_in_the_settings_stops_nothing(self, project, server):
        earlier = len(server.log)
        project.write("freshness.yml", "python: [gated.py]\ntim_zone: UTC")
        server.wait_until(lambda: "tim_zone" in server.log, "the error")
        assert "problems.freshness.yml" in server.assets()
        for _ in range(3):
            commit_reaches_gold(project, server)
            server.wait_for_runs()
        said = len(server.log)
        project.write("freshness.yml", "python: [gated.py]")
        server.wait_until(lambda: "Reloaded" in server.log[said:], "the reload")
        assert "Traceback" not in server.log[earlier:]

    def test_a_slow_run_holds_up_nothing_and_a_killed_one_is_repeated(self, project, server):
        run_id, worker = stuck_run(project, server)
        commit_reaches_gold(project, server)
        worker.kill()
        server.wait_until(lambda: status(server, run_id) == "FAILURE", "the crash to be noticed")
        assert any("killed by signal 9" in message for message in server.messages(run_id))
        catch_up(project, server)
        log = History.of(project.graph().settings).entries(RefreshResult, "main.default.gated")
        assert [entry.cause.run_id for entry in log if not entry.succeeded] == [run_id]

    def test_a_run_can_be_canceled(self, project, server):
        run_id, worker = stuck_run(project, server)
        server.query(
            "mutation($id: String!) { terminateRun(runId: $id) { __typename } }", id=run_id
        )
        server.wait_until(lambda: status(server, run_id) == "CANCELED", "the run to end")
        server.wait_until(lambda: is_gone(worker), "the worker to end")
        commit_reaches_gold(project, server)


@pytest.mark.parametrize("warm", [True, False], ids=["freshness dev", "dagster dev"])
def test_a_killed_server_loses_nothing_and_its_run_blocks_nothing(project, tmp_path, warm):
    def start():
        return freshness_dev(project.root) if warm else dagster_dev(project.root, home=tmp_path)

    (tmp_path / "dagster.yaml").write_text("telemetry: {enabled: false}")
    lay_out(project)
    with start() as server:
        commit_reaches_gold(project, server)
        orphan, _ = stuck_run(project, server)
        server.kill()
    project.append("raw.orders", [order(3)])
    with start() as server:
        catch_up(project, server)
        assert status(server, orphan) == "FAILURE"
        server.wait_until(lambda: rows(project, "gold.revenue") == [("a", 15)], "the gold table")
        project.verify()
        if warm:
            processes = server.processes()
            server.process.terminate()
            assert server.process.wait(60) == 0
            assert not psutil.wait_procs(processes, 30)[1] or all(map(is_gone, processes))
            assert "Traceback" not in server.log


def test_a_port_in_use_is_refused(project):
    project.write("orders.sql", CASCADE)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        output = project.run("dev", "--port", str(taken.getsockname()[1]))
    assert output.status == 2
    assert "Choose another with --port" in output.err
