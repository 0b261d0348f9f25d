"""Which SQL files to leave unread while a bundle is too broken to say whom they belong to.

Read on their own, a pipeline's files would build their tables in the default schema. The bundle's
structure cannot be trusted then, so its text is searched for anything that looks like a path.
"""

import re
from contextlib import suppress

from freshness_assets.loading.bundle.discovery import project_files
from freshness_assets.loading.bundle.documents import file_head
from freshness_assets.loading.bundle.nodes import ConfigNode
from freshness_assets.loading.bundle.pipelines import matching_files
from freshness_assets.loading.bundle.reading import BundleReader
from freshness_assets.problems import DefinitionError, SourceLocation

_OWNS_FILES = re.compile(r"pipeline|librar|task_key")
_PAIR = re.compile(r"""(\w{1,40})["']?[ \t]{0,9}:[ \t]{0,9}["']?(?!\s)([^\n\r"'#:,{}\[\]]+)""")
_REFERENCE = re.compile(r"\$\{(workspace\.)?[^{}]{0,200}\}/?")
_PATH_KEYS = ("path", "include", "notebook_path")


def mentioned_files(reading: BundleReader) -> set[str]:
    found: set[str] = set()
    for file in project_files(reading.settings, (".yml", ".yaml", ".json")):
        text = file_head(reading.settings.root, file)
        if not _OWNS_FILES.search(text):
            continue
        text = _REFERENCE.sub(lambda match: "" if match[1] else "*" + match[0][-1].strip("}"), text)
        for key, value in set(_PAIR.findall(text)):
            if key in _PATH_KEYS or value.rstrip().lower().endswith((".sql", "/**", "/*")):
                with suppress(DefinitionError):
                    found.update(
                        matching_files(reading, ConfigNode(value.strip(), SourceLocation(file)))
                    )
    return found
