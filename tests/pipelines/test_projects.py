"""Whole pipelines, against the tables that Spark gave or that Databricks documents."""

import json
import shutil
from pathlib import Path

import pytest

from tests.dataframes.frames import in_order, table_of

PROJECTS = sorted((Path(__file__).parent / "projects").iterdir())


@pytest.mark.parametrize("folder", PROJECTS, ids=lambda folder: folder.name)
def test_tables_after_each_update(project, folder):
    shutil.copytree(folder / "src", project.root / "src")
    shutil.copy(folder / "databricks.yml", project.root)
    project.write("freshness.yml", "")
    landing = project.root / "volumes/main/raw/landing"
    for number, tables in enumerate(json.loads((folder / "expected.json").read_text())["steps"], 1):
        shutil.copytree(folder / "input" / str(number), landing, dirs_exist_ok=True)
        project.refresh()
        graph = project.graph()
        assert {name.table for name in graph.order} == tables.keys()
        for name, wanted in tables.items():
            found = table_of(graph, f"SELECT * FROM {name}")
            assert found == (wanted["columns"], in_order(wanted["rows"])), (number, name)
    project.verify()
