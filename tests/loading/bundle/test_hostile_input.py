import copy
import json
import random

import pytest

from freshness_assets.definitions.settings import Settings
from freshness_assets.loading.bundle import load_bundle


def load(project, text, file="databricks.yml"):
    project.write(file, text)
    return load_bundle(Settings(project.root))


def named(expression, variables=None):
    variables = {name: {"default": value} for name, value in (variables or {}).items()}
    return {"variables": variables, "resources": {"jobs": {"j": {"name": expression}}}}


@pytest.mark.parametrize(
    ("expression", "name"),
    [
        ("${if(var.on && !(var.n != 2), 'a,b', var.missing)}", "a,b"),
        ('${if(${var.n} == "3" || false, "x", if(true, "}\\"", "y"))}!', '}"!'),
        ("${HOME:-/} $n ${var.n}", "${HOME:-/} $n 2"),
    ],
)
def test_expressions(project, expression, name):
    assert load(project, json.dumps(named(expression, {"on": True, "n": 2}))).jobs["j"].name == name


ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
DOUBLING = {f"v{n}": f"${{var.v{n + 1}}}" * 10 for n in range(20)} | {"v20": "x"}


@pytest.mark.parametrize(
    ("file", "text", "words"),
    [
        ("databricks.yml", ALIASES, "aliases"),
        ("databricks.yml", "a: &a [*a]", "alias of nothing"),
        ("databricks.yml", "a: " + "[" * 100, "nested"),
        ("databricks.yml", "#" * 2**21, "1 MB"),
        ("databricks.yml", "a: !!python/object/apply:os.getcwd []", "YAML tag"),
        ("databricks.yml", "bundle:\n\tname: x", "tabs"),
        ("databricks.yml", "bundle: {}\nbundle: {}", "already set on line 1"),
        ("databricks.yml", "- a", "should be a mapping"),
        ("databricks.yml", json.dumps(named("${var.v0}", DOUBLING)), "1 MB"),
        ("databricks.yml", json.dumps(named("${if(" * 500)), "nested"),
        ("job.json", '{"tasks": [{"task_key": "a"},]}', "not valid JSON"),
        ("job.json", '{"task_key": "a", "tasks": ' + "[" * 5000, "nested"),
    ],
    ids=range(12),
)
def test_limits_and_malformed_files(project, file, text, words):
    (problem,) = (p for p in load(project, text, file).problems if p.severity == "error")
    assert problem.origin.file == file
    assert words in problem.message


def test_any_expression_gives_a_job_or_a_message(project):
    chance = random.Random(6)
    pieces = [
        "${",
        "}",
        "if(",
        ")",
        ",",
        "'",
        '"',
        "==",
        "&&",
        "!",
        "var.a",
        "true",
        "[0]",
        "\\",
        ".",
    ]
    names = ["${if(" + "".join(chance.choices(pieces, k=chance.randint(1, 9))) for _ in range(1000)]
    names += ["${if(true," + "".join(chance.choices(pieces, k=2)) + ",1)}" for _ in range(1000)]
    jobs = {f"j{index}": {"name": name} for index, name in enumerate(names)}
    document = {"variables": {"a": {"default": ["true"]}}, "resources": {"jobs": jobs}}
    bundle = load(project, json.dumps(document, indent=0), "jobs.json")
    errors = [problem for problem in bundle.problems if problem.severity == "error"]
    assert bundle.jobs
    assert sum(not job.fault for job in bundle.jobs.values()) + len(errors) == len(jobs)


WHOLE = {
    "bundle": {"name": "b"},
    "variables": {"v": {"default": "x"}, "w": {"lookup": {"job": "j"}}},
    "experimental": {"python": {}},
    "targets": {
        "dev": {
            "default": True,
            "mode": "development",
            "variables": {"v": "y"},
            "presets": {"tags": {}},
        },
        "prod": {"resources": {"jobs": {"j": {"tasks": [{"task_key": "a"}]}}}},
    },
    "resources": {
        "pipelines": {"p": {"name": "${var.v}", "libraries": [{"glob": {"include": "**"}}]}},
        "jobs": {
            "j": {
                "name": "${var.w}",
                "parameters": [{"name": "n", "default": "1"}],
                "triggers": [
                    {"periodic": {"interval": 1, "unit": "DAYS"}},
                    {"table_update": {"table_names": ["t"]}},
                ],
                "webhook_notifications": {"on_failure": [{"id": "h"}]},
                "tasks": [
                    {
                        "task_key": "a",
                        "pipeline_task": {"pipeline_id": "${resources.pipelines.p.id}"},
                    },
                    {
                        "task_key": "b",
                        "depends_on": [{"task_key": "a"}],
                        "for_each_task": {
                            "inputs": "[]",
                            "task": {"task_key": "c", "sql_task": {"file": {"path": "q.sql"}}},
                        },
                    },
                ],
            }
        },
    },
}


def places(value, path=()):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield (*path, key)
        if isinstance(value[key], dict | list):
            yield from places(value[key], (*path, key))


@pytest.mark.parametrize("wrong", [None, "\0é", "${var.none}", -1, [[]], {"x": "y"}], ids=repr)
def test_a_wrong_type_anywhere_is_a_problem_and_never_a_crash(project, wrong):
    for *path, last in places(WHOLE):
        document = parent = copy.deepcopy(WHOLE)
        for step in path:
            parent = parent[step]
        parent[last] = wrong
        bundle = load(project, json.dumps(document), "bundle.json")
        assert all(problem.origin.file == "bundle.json" for problem in bundle.problems)
