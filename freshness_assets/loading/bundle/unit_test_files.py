"""Telling the YAML files of unit tests from those of a bundle."""

import re
from collections.abc import Mapping
from pathlib import Path

from freshness_assets.loading.bundle.documents import file_head, read_document
from freshness_assets.problems import DefinitionError

UNIT_TESTS = "unit_tests"

# The usual misspellings count too, so that they are refused and not passed over.
_KEY = r"unit[-_ ]?tests?"
_TOP_LEVEL = re.compile(rf"""^(?:\ufeff|\{{\s*)?["']?{_KEY}["']?[ \t]*:""", re.I | re.M)
_OF_A_BUNDLE = re.compile(r"^(resources|bundle|include|targets):", re.M)


def holds_unit_tests(root: Path, file: str) -> bool:
    """By a top-level key. A job or a column of that name does not count."""
    head = file_head(root, file) if file.lower().endswith((".yml", ".yaml")) else ""
    if not re.search(_KEY, head, re.I):
        return False
    if _TOP_LEVEL.search(head):
        return True
    try:
        keys = read_document(root, file).value
    except DefinitionError:
        return False
    return isinstance(keys, Mapping) and any(re.fullmatch(_KEY, key, re.I) for key in keys)


def holds_only_unit_tests(root: Path, file: str) -> bool:
    """A bundle's file that has tests as well stays the bundle's, and both readers say so."""
    return holds_unit_tests(root, file) and not _OF_A_BUNDLE.search(file_head(root, file))
