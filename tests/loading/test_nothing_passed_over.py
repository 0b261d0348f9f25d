import pytest

SCHEDULED = "CREATE MATERIALIZED VIEW v SCHEDULE EVERY 1 DAY AS SELECT 1 AS n;"


@pytest.mark.parametrize(
    "libraries",
    [
        "[{file: {path: a.sql}}, {file: {path: b.sql}}]",
        "[{file: {path: a.sql}, glob: {include: b*}}]",
    ],
)
def test_every_library_on_one_line_belongs_to_the_pipeline(project, libraries):
    for name in "ab":
        project.write(f"{name}.sql", f"CREATE MATERIALIZED VIEW {name} AS SELECT 1 AS n")
    project.write(
        "p.yml", f"resources: {{pipelines: {{p: {{schema: s, libraries: {libraries}}}}}}}"
    )
    assert sorted(map(str, project.graph().datasets)) == ["main.s.a", "main.s.b"]


@pytest.mark.parametrize("clause", ["TRIGGER ON UPDATE", "SCHEDULE EVERY 2 DAYS"])
def test_add_replaces_no_schedule_or_trigger(project, clause):
    file = project.write("v.sql", SCHEDULED)
    refused = project.run("sql", f"ALTER MATERIALIZED VIEW v ADD {clause}")
    assert (refused.status, file.read_text()) == (2, SCHEDULED)
    assert "already has a schedule" in refused.err
    project.sql(f"ALTER MATERIALIZED VIEW v ALTER {clause}")
    project.sql(f"ALTER MATERIALIZED VIEW v ADD {clause}")
    assert clause in file.read_text()
    project.write("z.sql", "ALTER MATERIALIZED VIEW v ADD TRIGGER ON UPDATE AT MOST EVERY 1 HOUR")
    assert "already has" in project.run("check").out


def test_add_takes_the_place_of_the_default_trigger(project):
    project.write("freshness.yml", "default_trigger: on_update")
    file = project.write("v.sql", "CREATE MATERIALIZED VIEW v AS SELECT 1 AS n")
    project.sql("ALTER MATERIALIZED VIEW v ADD SCHEDULE EVERY 1 DAY")
    assert "SCHEDULE" in file.read_text()


@pytest.mark.parametrize("key", ["PRIMARY KEY (idd)", "FOREIGN KEY (idd) REFERENCES t"])
@pytest.mark.parametrize(
    "kind", ["MATERIALIZED VIEW v ({}) AS FROM t", "STREAMING TABLE v ({}) AS FROM STREAM t"]
)
def test_a_key_on_an_unknown_column_is_an_error(project, kind, key):
    project.append("t", [{"id": 1}])
    project.write("v.sql", "CREATE " + kind.format(key))
    output = project.run("check")
    assert (output.status, 'Did you mean "id"' in output.out) == (2, True)


@pytest.mark.parametrize("in_pipeline", [True, False])
def test_nothing_is_built_in_another_time_zone_than_was_asked_for(project, in_pipeline):
    key, view = "spark.sql.session.timeZone", "CREATE MATERIALIZED VIEW v AS SELECT 1 AS n"
    project.write("v.sql", view if in_pipeline else f"SET {key} = Asia/Tokyo; {view}")
    if in_pipeline:
        pipeline = f"configuration: {{{key}: Asia/Tokyo}}, libraries: [{{file: {{path: v.sql}}}}]"
        project.write("p.yml", f"resources: {{pipelines: {{p: {{{pipeline}}}}}}}")
    assert project.refresh(status=2)["v"]["outcome"] == "failed"
    project.write("freshness.yml", "time_zone: Asia/Tokyo")
    assert project.refresh()["v"]["outcome"] == "refreshed"


def test_a_source_tables_key_needs_its_column_too(project):
    project.sql("CREATE TABLE t (id INT, PRIMARY KEY (ID))")
    for statement in ("CREATE TABLE u (id INT, {})", "ALTER TABLE t ADD CONSTRAINT k {}"):
        output = project.run("sql", statement.format("PRIMARY KEY (idd)"))
        assert (output.status, 'Did you mean "id"' in output.err) == (2, True)
