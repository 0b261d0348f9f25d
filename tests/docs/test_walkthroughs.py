"""Follows the pages. A block that opens with a file's name is saved, and … stands for any text."""

import io
import re
import shlex
import subprocess
from contextlib import redirect_stderr, redirect_stdout

import pytest

from freshness_assets.cli import main
from tests.docs.pages import FIRST_STEPS, WORKING_WEEK, blocks


@pytest.fixture(autouse=True)
def in_the_project(project, monkeypatch):
    monkeypatch.chdir(project.root)


def printed_by(command):
    if not command.startswith("freshness "):
        return subprocess.check_output(["bash", "-c", command], text=True)
    with redirect_stdout(io.StringIO()) as terminal, redirect_stderr(terminal):
        main(shlex.split(command)[1:])
    return terminal.getvalue()


def follow(page, project):
    for language, text in blocks(page):
        if language in ("sql", "yaml"):
            project.write(text.split()[1], text)
        elif language == "console":
            for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", text, re.MULTILINE):
                printed = printed_by(command)
                pattern = ".*".join(re.escape(part.strip("\n")) for part in shown.split("…"))
                assert re.fullmatch(pattern, printed.strip("\n"), re.DOTALL), printed


def test_first_steps(project):
    follow(FIRST_STEPS, project)
    assert project.rows("exports.revenue") == project.rows("gold.revenue")


def test_working_week(project):
    follow(WORKING_WEEK, project)
    assert project.run("status", "--check", "--target", "prod").status == 1
    assert [path.name for path in project.root.glob("dev/main/*/*")] == ["daily_revenue"]
