import os
import time

import pytest


@pytest.fixture
def land(project):
    """Drop a file in /Volumes/main/raw/in, dated so that it has already settled."""

    def land(name, content, age=60):
        path = project.write(f"volumes/main/raw/in/{name}", content)
        os.utime(path, (time.time() - age,) * 2)
        return path

    return land


@pytest.fixture
def define(project):
    return lambda text: project.write("tables.sql", text.replace("$IN", "'/Volumes/main/raw/in'"))


@pytest.fixture
def refused(project):
    """The reason for which the table `t` fails to refresh."""

    def refused(*arguments):
        output = project.run("refresh", "--json", *arguments)
        assert output.status != 0
        [entry] = [e for e in output.json["refreshes"] if e["dataset"].endswith(".t")]
        assert entry["outcome"] == "failed"
        return entry["reason"]

    return refused
