import json

import pytest


@pytest.fixture
def define(project):
    """Writes a bundle with one job, `work`, and any other resources."""

    def define(*tasks, jobs=None, pipelines=None, **settings):
        work = {"tasks": list(tasks), **settings}
        resources = {"jobs": {"work": work, **(jobs or {})}, "pipelines": pipelines or {}}
        project.write("databricks.yml", json.dumps({"resources": resources}, indent=1))

    return define


@pytest.fixture
def run(project):
    """Runs `work`, and gives its JSON with `states` and `log` added."""

    def run(*arguments, status=0):
        output = project.run("run", "work", "--json", *arguments)
        assert output.status == status, output.err
        states = {task["task_key"]: task["result_state"] for task in output.json["tasks"]}
        return {**output.json, "states": states, "log": output.err}

    return run
