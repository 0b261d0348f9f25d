"""What a project's bundle, JSON and Python files define."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from freshness_assets.definitions.datasets import Dataset
from freshness_assets.definitions.jobs import Job, Pipeline
from freshness_assets.problems import Problem


@dataclass(frozen=True)
class Bundle:
    """Paths are relative to the project's folder."""

    target: str | None = None
    jobs: Mapping[str, Job] = field(default_factory=dict)
    pipelines: Mapping[str, Pipeline] = field(default_factory=dict)
    scripts: frozenset[str] = frozenset()
    """Files to read no definitions from: tasks' scripts, and what a broken bundle mentions."""
    notebook_sql: Mapping[str, str] = field(default_factory=dict)
    """The SQL of each `.ipynb` among the pipelines' files, on the lines where the file has it."""
    views: tuple[Dataset, ...] = ()
    """The materialized views written in Python. `trigger` is None where none was declared."""
    problems: tuple[Problem, ...] = ()
    extensions: tuple[Problem, ...] = ()
    """What works here and Databricks would refuse, for `check --databricks`."""
    targets: tuple[str, ...] = ()
    broken_jobs: Mapping[str, Problem] = field(default_factory=dict)
