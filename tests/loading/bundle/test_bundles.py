import json
from datetime import timedelta

import pytest

from freshness_assets.definitions.settings import Settings
from freshness_assets.loading.bundle import load_bundle
from freshness_assets.problems import DefinitionError

ROOT = """
bundle: {name: shop}
include: [resources/*.yml]
variables:
  catalog: {default: dev_catalog}
  times: {type: complex, default: {nightly: [0 0 1 * * ?]}}
  cluster: {description: Only Databricks needs it}
targets:
  dev: {default: true, mode: development}
  test: {mode: development, presets: {trigger_pause_status: UNPAUSED, name_prefix: t_}}
  prod:
    mode: production
    variables: {catalog: prod_catalog}
    resources:
      jobs:
        nightly: {tasks: [{task_key: load, max_retries: 3}]}
"""
RESOURCES = """
shared: &zone {timezone_id: America/New_York}
resources:
  pipelines:
    layers:
      catalog: ${var.catalog}
      target: ${bundle.target}
      continuous: true
      serverless: true
      libraries: [{glob: {include: ../src/layers/**}}]
  jobs:
    nightly:
      name: "[${bundle.target}] ${resources.pipelines.layers.catalog}"
      schedule:
        <<: *zone
        quartz_cron_expression: ${var.times.nightly[0]}
      tasks:
        - task_key: load
          existing_cluster_id: ${var.cluster}
          sql_task: {file: {path: ../src/load.sql}, parameters: {version: 1.10, country: no}}
    marked:
      schedule: {quartz_cron_expression: 0 0 6 * * ?, pause_status: UNPAUSED, <<: *zone}
      tasks: [{task_key: t, pipeline_task: {pipeline_id: "${resources.pipelines.layers.id}"}}]
    chosen:
      schedule:
        quartz_cron_expression: "0 0 6 * * ?"
        timezone_id: "America/New_York"
        pause_status: ${if(bundle.target == "prod", "UNPAUSED", "PAUSED")}
      tasks: [{task_key: t, notebook_task: {notebook_path: ../src/load}}]
"""


@pytest.fixture
def shop(project):
    project.write("databricks.yml", ROOT)
    project.write("resources/all.yml", RESOURCES)
    project.write("src/load.sql", "REFRESH MATERIALIZED VIEW v")
    project.write("src/layers/deep/v.sql", "CREATE MATERIALIZED VIEW v AS SELECT 1 AS n")
    return lambda target=None: load_bundle(Settings(project.root), target)


def test_a_target_sets_variables_and_merges_tasks(shop, monkeypatch):
    dev, prod = shop(), shop("prod")
    assert [b.jobs["nightly"].name for b in (dev, prod)] == [
        "[dev] dev_catalog",
        "[prod] prod_catalog",
    ]
    (task,) = prod.jobs["nightly"].tasks
    assert (task.max_retries, task.action.parameters) == (3, {"version": "1.10", "country": "no"})
    assert prod.pipelines["layers"].files == ("src/layers/deep/v.sql",)
    assert prod.scripts == {"src/load.sql"}
    (notice,) = prod.problems
    assert "existing_cluster_id, serverless" in notice.message
    monkeypatch.setenv("BUNDLE_VAR_catalog", "mine")
    assert shop("prod").pipelines["layers"].catalog == "mine"
    with pytest.raises(DefinitionError, match='Did you mean "prod"'):
        shop("prd")


def test_development_pauses_only_what_is_unmarked(project, shop, monkeypatch):
    def paused(target):
        return {key for key, job in shop(target).jobs.items() if job.paused}

    assert [paused(t) for t in ("dev", "test", "prod")] == [
        {"nightly", "chosen"},
        {"chosen"},
        set(),
    ]
    assert [shop(t).pipelines["layers"].continuous for t in ("dev", "prod")] == [False, True]
    assert [shop(t).jobs["marked"].max_concurrent_runs for t in ("dev", "prod")] == [4, 1]
    assert "paused: the target has mode: development" in project.run("why", "nightly").out
    assert "pause_status is UNPAUSED at resources/all.yml" in project.run("why", "marked").out
    monkeypatch.setenv("FRESHNESS_UNPAUSE", "1")
    assert paused("dev") == {"chosen"}


def test_a_resource_file_that_is_not_included_is_pointed_out(project, shop):
    project.write("resources/forgotten.yaml", "resources:\n  jobs:\n    lost: {}")
    assert "lost" not in shop().jobs
    assert "`include`" in next(p.message for p in shop().problems if "forgotten" in p.origin.file)


def test_the_jobs_command_gives_fire_times(project, shop):
    listed = project.run("jobs", "--json", "--after", "2026-03-07T00:00:00Z", "--count", "2").json
    job = next(job for job in listed["jobs"] if job["key"] == "chosen")
    assert (job["trigger_type"], job["paused"]) == ("CRON", True)
    assert job["next_runs"] == ["2026-03-07T11:00:00Z", "2026-03-08T10:00:00Z"]
    assert project.run("jobs", "--after", "tomorrow").status == 2


def test_json_jobs_skip_extra_runs_and_data_files_are_left_alone(project):
    trigger = {"table_names": ["main.bronze.events"], "wait_after_last_change_seconds": 30}
    tasks = [{"task_key": "t", "notebook_task": {"notebook_path": "/Workspace/etl/load"}}]
    job = {"name": "on events", "trigger": {"table_update": trigger}, "tasks": tasks}
    project.write("exported.json", json.dumps({"job_id": 1, "settings": job}, indent="\t"))
    project.write("data.json", '{"tasks": 1}\n{"tasks": 2}')
    project.write("kustomization.yaml", "resources: [a.yaml]")
    project.write("src/load.py", "")
    bundle = load_bundle(Settings(project.root, locations={"/Workspace/etl": "./src"}))
    job = bundle.jobs["on events"]
    assert (bundle.problems, job.queue, job.tasks[0].action.path) == ((), False, "src/load.py")
    assert job.triggers[0].rule.timers.wait_after_last_change == timedelta(seconds=30)
    (finding,) = bundle.extensions
    assert (finding.origin.line, "60 seconds" in finding.message) == (10, True)


def test_a_pipeline_reads_the_sql_cells_of_a_jupyter_notebook(project):
    sources = [
        "CREATE MATERIALIZED VIEW a AS SELECT 1 AS n",
        "CREATE MATERIALIZED VIEW b AS FROM a",
    ]
    cells = [{"cell_type": "code", "source": [source]} for source in sources]
    text = json.dumps({"cells": cells, "metadata": {"language_info": {"name": "sql"}}}, indent=1)
    project.write("views.ipynb", text)
    project.write("p.yml", "resources: {pipelines: {p: {libraries: [notebook: {path: views}]}}}")
    lines = text.split("\n")
    found = [
        lines[d["line"] - 1].strip(' "') for d in project.run("check", "--json").json["datasets"]
    ]
    assert found == sources


GOOD = "    good: {tasks: [{task_key: t, condition_task: {left: a, op: EQUAL_TO, right: b}}]}\n"
RUN = "notebook_task: {notebook_path: n.py}"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("schedule: {quartz_cron_expression: 0 6 * * *, timezone_id: UTC}", '"0 0 6 * * ?"'),
        (
            "schedule: {quartz_cron_expression: '0 0 6 * * ?', timezone_id: Europe/Pariss}",
            "Europe/Paris",
        ),
        ("shedule: {}", 'Did you mean "schedule"'),
        ("trigger: {table_update: {table_name: [a]}}", 'Did you mean "table_names"'),
        ("trigger: {periodic: {interval: 1, unit: HOUR}}", 'Did you mean "HOURS"'),
        ("trigger: {file_arrival: {url: /in/*.csv}}", "wildcards"),
        ("name: ${var.catalgo}", 'Did you mean "catalog"'),
        ("name: ${var.loop}", "cycle"),
        ("name: ${bundle.targte}", 'Did you mean "bundle.target"'),
        ("name: ${open(x)}", '"open" is not a function'),
        ("max_concurrent_runs: many", "whole number"),
        ("tasks: [{task_key: a, notebok_task: {}}]", 'Did you mean "notebook_task"'),
        (f"tasks: [{{task_key: a, depends_on: [task_key: a], {RUN}}}]", "cycle: a → a"),
        (f"tasks: [{{task_key: a, depends_on: [task_key: z], {RUN}}}]", 'no task "z"'),
        ("tasks: [{task_key: a, run_job_task: {job_id: bad}}]", "run each other in a cycle"),
        (
            "tasks: [{task_key: a, condition_task: {op: EQUAL_TO, left: '{{job.nmae}}'}}]",
            '"job.name"',
        ),
        (
            f"continuous: {{}}, tasks: [{{task_key: a, {RUN}}}, "
            f"{{task_key: b, depends_on: [task_key: a], {RUN}}}]",
            "not allowed for continuous jobs",
        ),
    ],
)
def test_a_mistake_gets_its_line_and_fix_and_spares_other_jobs(project, line, words):
    variables = "variables: {catalog: {default: c}, loop: {default: '${var.loop}'}}\n"
    body = f"{{{line}}}" if line.startswith(("tasks", "continuous")) else f"\n      {line}"
    project.write("databricks.yml", f"{variables}resources:\n  jobs:\n{GOOD}    bad: {body}\n")
    output = project.run("check", "--json")
    (error,) = (p for p in output.json["problems"] if p["severity"] == "error")
    assert (output.status, [job["key"] for job in output.json["jobs"]]) == (2, ["good"])
    assert words in error["message"]
    assert error["line"] == (1 if "loop" in line else 5 + body.count("\n"))


def test_a_resource_file_alone_lists_a_job_that_lacks_its_variables(project, monkeypatch):
    project.write("job.yml", "resources:\n  jobs:\n" + GOOD.replace("left: a", "left: '${var.x}'"))
    assert [job["key"] for job in project.run("check", "--json").json["jobs"]] == ["good"]
    refused = project.run("run", "good")
    assert (refused.status, "BUNDLE_VAR_x" in refused.err) == (2, True)
    monkeypatch.setenv("BUNDLE_VAR_x", "b")
    assert project.run("run", "good").status == 0


@pytest.mark.parametrize(
    ("file", "right", "wrong"),
    [
        ("databricks.yml", "mode: development}", "mode: development, resource: {}}"),
        ("databricks.yml", "{name: shop}", "{name: shop"),
        ("databricks.yml", "variables:", "variabels:"),
        ("resources/all.yml", "continuous: true", "continuous: [true"),
        ("resources/all.yml", "\nresources:", "\nresorces:"),
        ("resources/all.yml", "  pipelines:", "  pipelins:"),
        ("resources/all.yml", "libraries:", "libraris:"),
        ("resources/all.yml", "{glob: {include:", "{glob: {inclde:"),
        ("resources/all.yml", "../src/layers/**", '"../src/${var.folder}/**"'),
    ],
)
def test_a_typo_never_moves_a_pipelines_tables_to_the_default_schema(
    project, shop, file, right, wrong
):
    project.write("loose.sql", "CREATE MATERIALIZED VIEW loose AS SELECT 1 AS n")
    project.write(file, (project.root / file).read_text().replace(right, wrong, 1))
    graph = project.graph()
    assert graph.stray_errors
    assert [str(name) for name in graph.datasets] == ["main.default.loose"]


def test_a_misspelt_resources_key_is_an_error_without_a_root_file(project):
    project.write("jobs.yml", "# ours\nresource:\n  jobs:\n    a: {}")
    project.write("other.yml", "workflow:\n  jobs:\n    a: {}")
    [problem] = project.graph().problems
    assert str(problem).startswith("jobs.yml:2") and '"resources"' in problem.message


def test_a_job_that_did_not_load_is_accounted_for(project, shop):
    project.write("resources/all.yml", RESOURCES.replace("pause_status: UNP", "pause_stats: UNP"))
    assert "pause_stats" in project.run("why", "marked").err
    assert "pause_stats" in project.run("status").out


def test_a_faulty_mode_pauses_and_says_so(project, shop):
    project.write("databricks.yml", ROOT.replace("mode: development", "mode: dev", 1))
    [trigger] = shop().jobs["nightly"].triggers
    assert trigger.paused and "have an error" in trigger.pause_reason
    assert not shop().pipelines["layers"].continuous
