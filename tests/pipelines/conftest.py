import textwrap

import pytest

BUNDLE = """\
resources:
  pipelines:
    p:
      root_path: lib
      configuration: {least: "2"}
      libraries: [{glob: {include: src/**}}]
"""
PRELUDE = "import dlt\nfrom pyspark.sql import Window, functions as F\n"


@pytest.fixture
def code(project):
    """Write a file of the pipeline. Its own lines start at 3."""
    project.write("databricks.yml", BUNDLE)

    def write(text, name="src/p.py"):
        project.write(name, PRELUDE + textwrap.dedent(text).lstrip("\n"))

    return write
