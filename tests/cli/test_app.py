import json
import subprocess
import sys

import pytest

from freshness_assets.cli import main
from freshness_assets.cli.app import COMMANDS


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_takes_a_project_and_a_target(capsys, command):
    assert main([command, "--help"]) == 0
    usage = capsys.readouterr().out
    assert "--project" in usage and "--target" in usage


@pytest.mark.parametrize("arguments", [["refesh"], ["check", "--nope"], ["sql"], []])
def test_a_wrong_command_line_exits_with_2(arguments):
    assert main(arguments) == 2


def test_an_error_is_json_too_when_json_is_asked_for(tmp_path, capsys):
    assert main(["lineage", "x", "--json", "--project", str(tmp_path / "absent")]) == 2
    assert "does not exist" in json.loads(capsys.readouterr().out)["error"]


def test_a_new_project_works(project):
    assert main(["init", str(project.root)]) == 0
    assert project.run("check", "--json").json["problems"] == []
    project.refresh()
    assert project.sql("SELECT sum(orders), sum(revenue) FROM gold.daily_revenue") == [
        [8, "580.30"]
    ]
    assert main(["init", str(project.root)]) == 2


def test_check_imports_no_heavy_library_that_it_does_not_need(project):
    project.write("a.sql", "CREATE MATERIALIZED VIEW a AS SELECT * FROM t")
    command = [sys.executable, "-X", "importtime", "-m", "freshness_assets", "check"]
    done = subprocess.run([*command, "--project", project.root], capture_output=True, text=True)
    imported = {line.split()[-1] for line in done.stderr.splitlines()}
    assert (done.returncode, imported & {"dagster", "polars", "deltalake"}) == (0, set())


def test_a_wrong_option_is_an_error_in_json_too(project):
    output = project.run("status", "--json", "--lvie")
    assert output.status == 2 and "--lvie" in output.json["error"]
