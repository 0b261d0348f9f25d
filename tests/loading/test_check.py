import socket

import pytest


def problems(project, *options):
    output = project.run("check", "--json", *options)
    found = output.json["problems"]
    assert output.status == (2 if any(p["severity"] == "error" for p in found) else 0)
    return [(p["severity"], p["line"], p["message"]) for p in found]


def test_the_report_of_a_sound_project(project):
    project.append("raw.orders", [{"id": 1}])
    project.write("gold.sql", "\nCREATE MATERIALIZED VIEW gold.v AS SELECT id FROM raw.orders")
    report = project.run("check", "--json").json
    expected = {
        "name": "main.gold.v",
        "kind": "materialized_view",
        "sources": ["main.raw.orders"],
        "file": "gold.sql",
        "line": 2,
    }
    assert report["datasets"][0].items() >= expected.items()
    assert (report["jobs"], report["problems"]) == ([], [])
    assert not project.path("gold.v").exists()


def test_columns_are_checked_through_datasets_that_are_not_built(project):
    project.append("t", [{"id": 1, "amount": 2}])
    project.write(
        "a.sql",
        """CREATE STREAMING TABLE s AS SELECT id, amount AS total FROM STREAM(t);
        CREATE VIEW v AS SELECT * FROM s;
        CREATE MATERIALIZED VIEW a AS SELECT id,
          totl FROM v;
        CREATE MATERIALIZED VIEW below AS SELECT anything FROM a;
        CREATE MATERIALIZED VIEW b (CONSTRAINT c EXPECT (amount > 0)) AS SELECT * FROM v""",
    )
    first, second = problems(project)
    assert first[:2] == ("error", 4) and 'Did you mean "total"' in first[2]
    assert second[:2] == ("error", 6) and "amount" in second[2]


def test_a_missing_source_is_a_warning_and_hides_no_unknown_function(project):
    project.write("a.sql", "CREATE MATERIALIZED VIEW a AS SELECT\nai_guess(x)\nFROM later")
    function, source = problems(project)
    assert function[:2] == ("error", 2) and "ai_guess" in function[2]
    assert source[:2] == ("warning", 3) and "main.default.later" in source[2]


def test_remote_sources_are_not_contacted(project, monkeypatch):
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("a host was looked up"))
    project.write("freshness.yml", "warehouse: s3://bucket/w")
    project.write("a.sql", "CREATE LIVE TABLE a AS SELECT * FROM t, read_files('s3://bucket/in')")
    assert [
        (severity, "not on this machine" in text) for severity, _, text in problems(project)
    ] == [("warning", True)]


def test_a_missing_folder_and_a_max_age_of_nothing_are_warnings(project):
    project.append("orders", [{"id": 1}])
    project.write("freshness.yml", "max_age: {ordrs: 1 day}")
    project.write("a.sql", "CREATE VIEW a AS SELECT * FROM orders, read_files('in/*.csv')")
    folder, age = problems(project)
    assert folder[0] == "warning" and "does not exist yet" in folder[2]
    assert age[0] == "warning" and 'Did you mean "main.default.orders"' in age[2]


def test_wrong_settings_are_a_problem_in_the_report(project):
    project.write("freshness.yml", "\ncatalogue: x")
    assert problems(project)[0][:2] == ("error", 2)


def test_an_impossible_target_lag(project):
    project.write(
        "a.sql",
        """CREATE LIVE TABLE a TRIGGER ON UPDATE AT MOST EVERY INTERVAL 1 HOUR AS SELECT 1 n;
        CREATE LIVE TABLE b TBLPROPERTIES ('freshness.target_lag' = '5 minutes') AS TABLE a""",
    )
    assert "main.default.a" in problems(project)[0][2]


@pytest.mark.parametrize(
    ("definition", "words"),
    [
        ("TRIGGER ON UPDATE AT MOST EVERY INTERVAL 5 SECONDS AS SELECT 1 n", "1 minute"),
        ("SCHEDULE EVERY 10 MINUTES AS SELECT 1 n", "1 hour"),
        ("SCHEDULE EVERY 73 HOURS AS SELECT 1 n", "72 hours"),
        ("TRIGGER ON UPDATE AS " + " UNION ".join(f"TABLE t{n}" for n in range(11)), "10 tables"),
        ("TBLPROPERTIES ('freshness.max_age' = '1 day') AS SELECT 1 n", "freshness.max_age"),
    ],
)
def test_what_databricks_would_refuse(project, definition, words):
    project.write("a.sql", f"CREATE MATERIALIZED VIEW a {definition}")
    extra = set(problems(project, "--databricks")) - set(problems(project))
    assert [words in message for _, _, message in extra] == [True]


def test_a_long_chain_does_not_exhaust_the_stack(project):
    chain = (f"CREATE LIVE TABLE v{n} AS SELECT n FROM v{n + 1};" for n in range(400))
    project.write("a.sql", "\n".join(chain) + "CREATE LIVE TABLE v400 AS SELECT 1 AS n")
    assert problems(project) == []


def test_an_endless_statement_fails_its_file_alone(project):
    project.write("long.sql", "CREATE MATERIALIZED VIEW long AS SELECT " + "1," * 150_000 + "1")
    project.write("short.sql", "CREATE MATERIALIZED VIEW short AS SELECT 1 AS n")
    report = project.run("check", "--json").json
    assert [dataset["name"] for dataset in report["datasets"]] == ["main.default.short"]
    [problem] = report["problems"]
    assert problem["file"] == "long.sql" and "200,000 words and symbols" in problem["message"]


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("trigger: {table_update: {table_names: [totls]}}", 'Did you mean "main.default.totals"'),
        ("schedule: {quartz_cron_expression: '0 0 6 30 2 ?'}", "no time in the future"),
        ("email_notifications: {on_failure: [data@example.com]}", "FRESHNESS_SMTP_URL"),
        ("webhook_notifications: {on_failure: [{id: pager}]}", "FRESHNESS_WEBHOOK_PAGER"),
    ],
)
def test_a_job_that_would_stay_silent_is_a_warning(project, setting, words):
    project.write("a.sql", "CREATE MATERIALIZED VIEW totals AS SELECT 1 AS n")
    task = "{task_key: t, condition_task: {left: a, op: EQUAL_TO, right: a}}"
    project.write("jobs.yml", f"resources:\n  jobs:\n    j: {{{setting}, tasks: [{task}]}}")
    [(severity, line, message)] = problems(project)
    assert (severity, line) == ("warning", 3) and words in message


def test_a_misspelt_parameter_of_another_job_is_a_warning(project):
    project.write(
        "jobs.yml",
        """resources:
          jobs:
            child:
              parameters: [{name: region, default: eu}]
              tasks: [{task_key: t, condition_task: {left: a, op: EQUAL_TO, right: a}}]
            parent:
              tasks: [{task_key: t, run_job_task: {job_id: child, job_parameters: {regoin: us}}}]
        """,
    )
    [(severity, line, message)] = problems(project)
    assert (severity, line) == ("warning", 7) and 'Did you mean "region"' in message
