def sql_task(project, key, text, *after, **parameters):
    project.write(f"{key}.sql", text)
    depends_on = [parent if isinstance(parent, dict) else {"task_key": parent} for parent in after]
    task = {"file": {"path": f"{key}.sql"}, "parameters": parameters}
    return {"task_key": key, "sql_task": task, "depends_on": depends_on}


def test_a_repair_runs_only_what_failed_with_the_first_runs_values(project, define, run):
    project.sql("CREATE TABLE log (what STRING)")
    condition = {"op": "EQUAL_TO", "left": "{{job.parameters.day}}", "right": "monday"}
    seen = "{{tasks.a.output.first_row.n}} {{job.run_id}} {{job.repair_count}}"
    define(
        sql_task(project, "a", "INSERT INTO log VALUES ('a'); SELECT 7 AS n"),
        {"task_key": "if", "condition_task": condition, "depends_on": [{"task_key": "a"}]},
        sql_task(
            project,
            "b",
            "FROM first; INSERT INTO log VALUES (:day)",
            {"task_key": "if", "outcome": "true"},
        ),
        sql_task(project, "c", "FROM second; INSERT INTO log VALUES (:seen)", "b", seen=seen),
        sql_task(
            project,
            "else",
            "INSERT INTO log VALUES ('else')",
            {"task_key": "if", "outcome": "false"},
        ),
        parameters=[{"name": "day", "default": "sunday"}],
    )
    assert project.run("run", "work", "--repair").status == 2
    failed = run("--param", "day=monday", status=1)
    assert project.run("status", "--check").status == 1
    project.sql("CREATE TABLE first (n INT)")
    assert run("--repair", status=1)["states"]["c"] == "FAILED"
    project.sql("CREATE TABLE second (n INT)")
    assert set(run("--repair")["states"].values()) == {"SUCCEEDED", "EXCLUDED"}
    assert run("--repair")["tasks"] == []
    assert project.rows("log") == [(f"7 {failed['run_id']} 2",), ("a",), ("monday",)]
    assert project.run("status", "--check").status == 0


def test_a_repair_runs_only_the_iterations_that_failed(project, define, run):
    project.sql("CREATE TABLE log (x STRING); CREATE TABLE good AS SELECT 'a' AS x")
    text = "SELECT assert_true(:x IN (SELECT x FROM good)); INSERT INTO log VALUES (:x)"
    inner = sql_task(project, "one", text, x="{{input}}")
    define({"task_key": "each", "for_each_task": {"inputs": '["a","b","a","c"]', "task": inner}})
    run(status=1)
    for value, status in (("b", 1), ("c", 0)):
        project.sql(f"INSERT INTO good VALUES ('{value}')")
        run("--repair", status=status)
    assert project.rows("log") == [("a",), ("a",), ("b",), ("c",)]
