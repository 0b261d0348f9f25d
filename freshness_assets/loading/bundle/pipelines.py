"""Reading one pipeline, and finding the files of its libraries."""

import glob
import os
import re

from freshness_assets.definitions.jobs import Pipeline
from freshness_assets.definitions.names import TableName
from freshness_assets.loading.bundle import keys
from freshness_assets.loading.bundle.alerts import read_pipeline_alerts
from freshness_assets.loading.bundle.nodes import ConfigNode
from freshness_assets.loading.bundle.notebooks import Cell, read_cells
from freshness_assets.loading.bundle.presets import Presets
from freshness_assets.loading.bundle.reading import BundleReader
from freshness_assets.problems import DefinitionError, Problem

_PATH_KEYS = {"notebook": "path", "file": "path", "glob": "include"}
_SOURCE_SUFFIXES = (".sql", ".py", ".ipynb")


def read_pipeline(reading: BundleReader, node: ConfigNode, presets: Presets) -> Pipeline:
    """The node's name is the pipeline's key."""
    paths = _library_paths(reading, node)
    files = list(dict.fromkeys(file for path in paths for file in matching_files(reading, path)))
    try:
        return _pipeline(reading, node, presets, files)
    except DefinitionError:
        # Read without their pipeline, its datasets would land in the wrong schema.
        reading.scripts.update(files)
        raise


def _pipeline(
    reading: BundleReader, node: ConfigNode, presets: Presets, files: list[str]
) -> Pipeline:
    reading.keys(node, keys.PIPELINE, keys.PIPELINE_CLOUD)
    catalog, schema = node["catalog"], node["schema"] or node["target"]
    for part in (catalog, schema):
        if part.text():
            TableName.resolve((part.text().strip("`"),), "main", "default", part.origin)
    if node["trigger"]:
        reading.warn(
            'A pipeline\'s own "trigger" is obsolete, and has no effect.\n'
            "Give a job with a pipeline_task the schedule.",
            node["trigger"].origin,
        )
    unrunnable = _unrunnable(reading, node)
    python = tuple(file for file in files if _take_sql_or_find_python(reading, file))
    return Pipeline(
        node.name,
        presets.name_prefix + node["name"].text(node.name),
        node.origin,
        files=tuple(f for f in files if f.lower().endswith(".sql") or f in reading.notebook_sql),
        catalog=catalog.text().strip("`").lower() or None,
        schema=schema.text().strip("`").lower() or None,
        configuration=node["configuration"].text_mapping() | node["parameters"].text_mapping(),
        continuous=node["continuous"].boolean() and not presets.pausing,
        alerts=read_pipeline_alerts(reading, node["notifications"]),
        unrunnable=tuple(unrunnable),
        python_files=python,
        root_path=_root_path(reading, node["root_path"]),
    )


def _root_path(reading: BundleReader, node: ConfigNode) -> str | None:
    folders = reading.candidates(node) if node else ()
    return next((reading.relative(folder) for folder in folders if os.path.isdir(folder)), None)


def _library_paths(reading: BundleReader, pipeline: ConfigNode) -> list[ConfigNode]:
    paths = []
    for library in pipeline["libraries"].sequence():
        reading.keys(library, _PATH_KEYS, ("jar", "maven", "whl"))
        given = ((library[kind], key) for kind, key in _PATH_KEYS.items() if library[kind])
        paths += [entry.only((key,)).required(key) for entry, key in given]
    return paths


def matching_files(reading: BundleReader, path: ConfigNode) -> list[str]:
    """The sources that a file's path, a folder's or a pattern stands for."""
    if file := reading.find_file(path):
        return [file]
    root = reading.settings.root
    for candidate in reading.candidates(path):
        pattern = reading.relative(candidate)
        if os.path.isdir(candidate):
            pattern = glob.escape(pattern) + "/**"
        pattern = re.sub(r"(?<=[^/*])\*\*$", "*/**", pattern)
        matches = sorted(glob.glob(pattern, root_dir=root, recursive=True))
        sources = [m for m in matches if m.lower().endswith(_SOURCE_SUFFIXES)]
        if sources := [reading.relative(root / m) for m in sources if os.path.isfile(root / m)]:
            return sources
    return []


def _unrunnable(reading: BundleReader, node: ConfigNode) -> list[Problem]:
    found = [
        reading.warn(
            f'The pipeline "{node.name}" has "{key}", which needs Databricks.\n'
            "Its updates will fail here. Load the data with a streaming table.",
            node[key].origin,
        )
        for key in ("ingestion_definition", "gateway_definition", "filters")
        if node[key]
    ]
    for path in _library_paths(reading, node):
        if not matching_files(reading, path):
            message = f'The pipeline "{node.name}" lists "{path.text()}", which matches no file.'
            found.append(
                reading.warn(f"{message}\nPaths start from this file's folder.", path.origin)
            )
    return found


def _take_sql_or_find_python(reading: BundleReader, file: str) -> bool:
    """Keeps a notebook's SQL cells, and says whether it has Python to run."""
    if file.lower().endswith(".sql"):
        return False
    try:
        cells = read_cells(reading.settings.root, file)
    except DefinitionError:
        return True  # It fails when it is run, and the pipeline's other files still load.
    if file.lower().endswith(".ipynb") and (sql := [c for c in cells if c.language == "sql"]):
        reading.notebook_sql[file] = _on_their_lines(sql)
    return any(cell.language in ("python", "run") for cell in cells)


def _on_their_lines(cells: list[Cell]) -> str:
    lines: list[str] = []
    for cell in cells:
        lines += [""] * (cell.origin.line - 1 - len(lines))
        lines += [*cell.source.split("\n"), ";"]
    return "\n".join(lines)
