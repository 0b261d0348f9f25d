"""Follows the page. A block that opens with a file's name is saved, and … stands for any text."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.docs.pages import FIRST_STEPS, blocks


def test_each_command_prints_what_the_page_shows(project):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options = {"cwd": project.root, "env": os.environ | {"PATH": path}, "text": True}
    for language, text in blocks(FIRST_STEPS):
        if language in ("sql", "yaml"):
            project.write(text.split()[1], text)
        elif language == "console":
            for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", text, re.MULTILINE):
                printed = subprocess.run(
                    ["bash", "-c", f"{command} 2>&1"], capture_output=True, **options
                ).stdout
                pattern = ".*".join(re.escape(part.strip("\n")) for part in shown.split("…"))
                assert re.fullmatch(pattern, printed.strip("\n"), re.DOTALL), printed
    assert project.rows("exports.revenue") == project.rows("gold.revenue")
