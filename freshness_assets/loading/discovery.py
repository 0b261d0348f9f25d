"""Finds a project's SQL files, and parses each for the pipeline that it belongs to."""

import re
from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache
from pathlib import Path

from freshness_assets.definitions.jobs import Pipeline
from freshness_assets.definitions.settings import Settings
from freshness_assets.loading.bundle import Bundle
from freshness_assets.loading.bundle.discovery import project_files
from freshness_assets.loading.bundle.documents import MAX_BYTES
from freshness_assets.loading.ddl.files import SqlFile, read_sql_file
from freshness_assets.loading.ddl.limits import require_modest_file
from freshness_assets.loading.ddl.session import SqlSession
from freshness_assets.loading.python import watched
from freshness_assets.loading.settings import read_settings
from freshness_assets.problems import DefinitionError, Problem, SourceLocation
from freshness_assets.storage.text import WESTERN, read_with_encoding

# Western accents come one or two at a time. Longer runs of high bytes are another script.

_DBT = re.compile(r"\{\{-?\s*\w+\(|\{%")


@dataclass(frozen=True)
class Library:
    """A file as one pipeline sees it. Files that no pipeline lists share the scope None."""

    file: str
    pipeline: str | None
    content: SqlFile
    text: str = ""


def read_libraries(settings: Settings, bundle: Bundle, drafts: Mapping[str, str]) -> list[Library]:
    listed = [(file, pipeline) for pipeline in bundle.pipelines.values() for file in pipeline.files]
    taken = bundle.scripts.union(file for file, _ in listed)
    found = sorted({*project_files(settings, (".sql",)), *drafts})
    loose = [(file, None) for file in found if file not in taken]
    texts = {**bundle.notebook_sql, **drafts}
    return [_read_library(settings, texts, file, pipeline) for file, pipeline in (*listed, *loose)]


def definition_stamp(folder: Path | str) -> Hashable:
    """A value that changes when a definition file is added, edited or removed."""
    settings = Settings(Path(folder).resolve())
    with suppress(DefinitionError):
        settings = read_settings(settings.root)
    files = project_files(settings, (".sql", ".yml", ".yaml", ".json", ".ipynb", ".py"))
    stamps = []
    for file in (*files, *settings.python):
        with suppress(OSError):
            facts = (settings.root / file).stat()
            stamp = (file, facts.st_mtime_ns, facts.st_size, facts.st_ino)
            if not file.lower().endswith(".json") or _may_define_jobs(settings.root, stamp):
                stamps.append(stamp)
    return (*stamps, *watched.edits(settings.root))


@lru_cache(maxsize=2**17)
def _may_define_jobs(root: Path, stamp: tuple[str, int, int, int]) -> bool:
    """JSON data that lands in the project's folder must not reload the definitions."""
    path, size = root / stamp[0], stamp[2]
    content = path.read_bytes().replace(b"\0", b"") if 0 < size <= MAX_BYTES else b""
    return b'"tasks"' in content or b'"resources"' in content


def _read_library(
    settings: Settings, texts: Mapping[str, str], file: str, pipeline: Pipeline | None
) -> Library:
    key = pipeline.key if pipeline else None
    try:
        if file in texts:
            text, doubts = texts[file], list[Problem]()
        else:
            text, doubts = _read_sql_text(settings.root / file, file)
        require_modest_file(text, file)
    except DefinitionError as error:
        return Library(file, key, SqlFile(problems=(error.problem,)))
    if pipeline is None and _DBT.search(text) and in_dbt_project(settings.root, file):
        message = (
            "This is a dbt template, so it is not read.\nWrite it as CREATE MATERIALIZED VIEW."
        )
        return Library(
            file, key, SqlFile(problems=(Problem(message, SourceLocation(file), "warning"),))
        )
    content = _parse(
        text,
        file,
        (pipeline and pipeline.catalog) or settings.catalog,
        (pipeline and pipeline.schema) or settings.schema,
        tuple({**settings.parameters, **(pipeline.configuration if pipeline else {})}.items()),
        settings.time_zone,
        settings.default_at_most_every,
    )
    problems = (*doubts, *content.problems)
    return Library(file, key, SqlFile(content.entries, problems, content.extensions), text)


@lru_cache(maxsize=8192)
def _parse(
    text: str,
    file: str,
    catalog: str,
    schema: str,
    parameters: tuple[tuple[str, str], ...],
    time_zone: str,
    default_at_most_every: timedelta,
) -> SqlFile:
    """Keyed by everything that the result depends on, so a reload parses only what changed."""
    session = SqlSession(catalog, schema, dict(parameters), time_zone, default_at_most_every)
    return read_sql_file(text, file, session)


def in_dbt_project(root: Path, file: str) -> bool:
    return any((root / folder / "dbt_project.yml").exists() for folder in Path(file).parents)


def _read_sql_text(path: Path, file: str) -> tuple[str, list[Problem]]:
    text, encoding = read_with_encoding(path, file)
    if encoding != WESTERN:
        return text, []
    doubt = Problem(
        "The file's encoding is not UTF-8, so it is read as Windows-1252.\n"
        "Save it as UTF-8 to be sure of its accented letters.",
        SourceLocation(file, next(n for n, s in enumerate(text.split("\n"), 1) if not s.isascii())),
        "warning",
    )
    return text, [doubt]
