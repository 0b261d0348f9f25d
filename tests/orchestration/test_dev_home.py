"""The Dagster instance that `freshness dev` configures, without its processes."""

import re
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import dagster as dg
import pytest

from examples.cluster.services import free_ports
from freshness_assets.devserver import home, server, services
from freshness_assets.devserver.environment import DevEnvironment
from freshness_assets.devserver.private import launcher, retention
from freshness_assets.problems import DefinitionError


def open_instance(project, warm=True):
    folder = project.root / ".home"
    folder.mkdir(exist_ok=True)
    home.write_config(folder, project.root, warm=warm)
    return dg.DagsterInstance.from_config(str(folder))


def count(project, database, table):
    with closing(sqlite3.connect(project.root / ".home" / "storage" / database)) as connection:
        return connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


@pytest.mark.parametrize("warm", [True, False])
def test_telemetry_is_off_with_either_launcher(project, warm):
    with open_instance(project, warm) as instance:
        assert not instance.telemetry_enabled
        assert isinstance(instance.run_launcher, launcher.WarmRunLauncher) == warm
        assert instance.run_coordinator


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_projects_own_settings_win(project, encoding):
    settings = "concurrency:\r\n  runs: {max_concurrent_runs: 3}\r\n"
    project.write("dagster.yaml", settings.encode(encoding))
    with open_instance(project) as instance:
        assert instance.get_concurrency_config().run_queue_config.max_concurrent_runs == 3
        assert isinstance(instance.run_launcher, launcher.WarmRunLauncher)


@pytest.mark.parametrize("text", ["a: 1\n  b: [", "- a list"])
def test_wrong_settings_name_their_file(project, text):
    project.write("dagster.yaml", text)
    with pytest.raises(DefinitionError, match=r"^dagster\.yaml:\d"):
        open_instance(project)


def test_pruning_bounds_storage_and_keeps_each_assets_last_run(project, monkeypatch):
    monkeypatch.setattr(retention, "_NEWEST_SNAPSHOTS", 1)

    def run(name, step):
        @dg.multi_asset(name=step, specs=[dg.AssetSpec(name)])
        def asset():
            print("output")

        return dg.materialize([asset], instance=instance).run_id

    with open_instance(project) as instance:
        rare = run("rare", "step")
        often = [run("often", f"step_{number}") for number in range(5)]
        for number in range(6):
            tags = {"dagster/data_version": str(number)}
            instance.report_runless_asset_event(dg.AssetMaterialization("source", tags=tags))
        retention.prune(instance, runs=2, records=3)

        kept = {rare, *often[-2:]}
        assert set(instance.get_run_ids()) == kept
        assert {path.name for path in (project.root / ".home" / "logs").iterdir()} == kept
        assert all(instance.get_job_snapshot(r.job_snapshot_id) for r in instance.get_runs())
        assert count(project, "runs.db", "snapshots") == 2 * len(kept)
        events = instance.fetch_materializations(dg.AssetKey("source"), limit=10).records
        versions = [event.asset_materialization.tags["dagster/data_version"] for event in events]
        assert versions == ["5", "4", "3"]


@pytest.mark.parametrize("service", [services.code, services.web])
def test_no_other_service_opens_the_databases_before_the_daemon(service, tmp_path, monkeypatch):
    dev, started = DevEnvironment("", "", str(tmp_path), 0), threading.Event()
    monkeypatch.setattr(services, "_run_script", lambda *_: started.set())
    dev.code_socket.touch()
    thread = threading.Thread(target=service, args=[dev], daemon=True)
    thread.start()
    assert not started.wait(0.5)
    dev.ready_file.touch()
    assert started.wait(60)


def test_only_one_package_uses_dagsters_private_api():
    package = Path(services.__file__).parents[1]
    private = re.compile(r"\b(dagster\w*|dg)(\.\w+)*\._[a-z]|from dagster\S* import .*\b_[a-z]")
    users = {file.parent for file in package.rglob("*.py") if private.search(file.read_text())}
    assert users == {package / "devserver" / "private"}


def test_an_untested_dagster_gets_the_standard_launcher_and_a_notice(project, monkeypatch):
    assert server.why_no_warm_workers() is None
    served = []
    monkeypatch.setattr(server, "version", lambda _: "1.13.99")
    monkeypatch.setattr(server.DevServer, "serve", lambda self, *_, **__: served.append(self._dev))
    monkeypatch.setattr("signal.signal", lambda *_: None)
    output = project.run("dev", "--port", str(free_ports(1)[0]))
    assert "Dagster 1.13.99 has not been tested" in output.err
    assert [dev.warm for dev in served] == [False]
