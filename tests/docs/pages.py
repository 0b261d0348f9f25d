"""The fenced blocks of the manual."""

import re

from tests.servers import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
FIRST_STEPS = REPOSITORY / "docs" / "first-steps.md"
WORKING_WEEK = REPOSITORY / "docs" / "working-week.md"


def blocks(page):
    """Each block's language and text."""
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
