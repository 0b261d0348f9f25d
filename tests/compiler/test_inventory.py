import re
import runpy

from freshness_assets.compiler.inventory import built_ins
from tests.compiler.casefiles import families, read_cases
from tests.servers import REPOSITORY

# Databricks has these and Spark does not. Each of the first four is another name for one that is
# recorded, and the rest read a project's files or history.
NOT_IN_SPARK = {
    *("charindex", "getdate", "iff", "try_remainder"),
    *("cloud_files", "event_log", "read_files", "read_kafka", "table_changes"),
}


def test_every_function_has_an_answer_from_spark():
    recorded = " ".join(case.text for family in families() for case in read_cases(family))
    called = set(re.findall(r"(\w+)\s*\(", recorded.lower()))
    assert {name for names in built_ins().values() for name in names} - called == NOT_IN_SPARK


def test_the_manual_lists_them(capsys):
    runpy.run_path(str(REPOSITORY / "scripts/list_functions.py"), run_name="__main__")
    assert capsys.readouterr().out == (REPOSITORY / "docs/functions.md").read_text()


def test_show_functions_lists_them(project):
    project.write("f.sql", "CREATE FUNCTION to_net(x INT) RETURN x")
    found = project.sql("SHOW FUNCTIONS LIKE 'to_n*'")
    assert found == [["main.default.to_net"], ["to_number"]]
