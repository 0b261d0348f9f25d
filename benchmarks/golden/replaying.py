"""Carries out a golden file's set-up statements, and knows which queries they leave askable."""

import re
from pathlib import Path

from benchmarks.golden.files import RecordedStatement
from freshness_assets.commands.execute import execute
from freshness_assets.commands.results import Result
from freshness_assets.loading.project import load_graph
from freshness_assets.problems import FreshnessError

ZONE = "America/Los_Angeles"

_SUITE_TABLES = ("onek", "tenk1", "aggtest", "arraydata", "mapdata", "boolne", "vol", "udf")
"""What Spark's test suite makes outside the files. Only `testdata` is made here."""
_TEST_DATA = "SELECT int(id) AS key, string(id) AS value FROM range(1, 101)"
_SUBJECT = re.compile(
    r"(?i)\b(?:table|view|function|into|overwrite|update|from|declare)\s+"
    r"(?:(?:table|or\s+replace|variable|temporary|if\s+(?:not\s+)?exists)\s+)*([\w.`]+)"
)
_TEMPORARY = re.compile(
    r"(?is)create\s+(?:or\s+replace\s+)?(?:global\s+)?(?:temp\w*\s+)?(?P<kind>view|function)\s+"
    r"(?:if\s+not\s+exists\s+)?[\w.`]+(?P<rest>.*)"
)
_ONLY_LOOKING = ("desc", "show", "explain", "analyze", "cache", "refresh")
_ABOUT_PLANS = ("codegen", "crossjoin", "excludedrules", "broadcast", "inline", "anchorrows")
_USUALLY_OFF = ("legacy", "casesensitive", "quotedregex", "asstring")
_UNBOUNDED = re.compile(r"(?is)RECURSION_ROW_LIMIT|with recursive.*\bjoin\b.*\blimit\b")
"""Recursions that only a LIMIT outside them, or Spark's own limit on rows, would end."""


class Replay:
    """One file's session. Its views and functions are defined again before each statement."""

    def __init__(self, folder: Path) -> None:
        (folder / "freshness.yml").write_text(f"time_zone: {ZONE}\nmemory_limit: 1GB\n")
        self._folder = folder
        self._temporary = {"testdata": f"CREATE TEMPORARY VIEW testdata AS {_TEST_DATA}"}
        self._unavailable = set(_SUITE_TABLES)
        self._changed_settings: set[str] = set()

    def run(self, text: str) -> Result:
        return execute(load_graph(self._folder), self._with_definitions(text))

    def can_ask(self, query: RecordedStatement) -> bool:
        """PostgreSQL's files were recorded with Spark's old intervals."""
        return not (
            self._changed_settings
            or self._words_reached(query.sql) & self._unavailable
            or (query.is_postgres and "interval" in f"{query.sql}{query.schema}".lower())
            or _UNBOUNDED.search(self._with_definitions(query.sql) + query.spark)
        )

    def prepare(self, statement: RecordedStatement) -> None:
        text, lowered = statement.sql, statement.sql.lower()
        if "Exception" in statement.spark:
            return
        if re.match(r"(?:re)?set\b", lowered):
            self._change_setting(lowered)
        elif (subject := _SUBJECT.search(text)) and not lowered.startswith(_ONLY_LOOKING):
            self._change_object(subject[1].strip("`").rpartition(".")[2].lower(), text)

    def _change_object(self, name: str, text: str) -> None:
        verb = text[:6].lower()
        if verb.startswith(("create", "drop")):
            self._unavailable.discard(name)
            if self._temporary.pop(name, None) and verb.startswith("drop"):
                return
        if re.search(r"(?i)partitioned\s+by", text):
            self._unavailable.add(name)  # Spark's Parquet tables put those columns last.
            return
        temporary = _TEMPORARY.match(text)
        if temporary:
            text = f"CREATE TEMPORARY {temporary['kind']} {name}{temporary['rest']}"
        text = re.sub(r"(?i)\busing\s+(?:parquet|csv|json|orc)\b", "", text)
        try:
            self.run(text)
        except FreshnessError:
            self._unavailable.add(name)
        else:
            self._temporary |= {name: text} if temporary else {}

    def _change_setting(self, text: str) -> None:
        verb, key, value = re.findall(r"(?s)(\w+)\s*([\w.]*)\s*=?\s*(.*)", text)[0]
        default = "false" if any(word in key for word in _USUALLY_OFF) else "true"
        if (
            verb == "reset"
            or value in (default, "corrected")
            or any(w in key for w in _ABOUT_PLANS)
        ):
            self._changed_settings.discard(key)
        elif key == "time" or key.startswith("spark."):
            self._changed_settings.add(key)

    def _words_reached(self, text: str) -> set[str]:
        reached: set[str] = set()
        unread = [text]
        while unread:
            for word in set(re.findall(r"\w+", unread.pop().lower())) - reached:
                reached.add(word)
                unread += [self._temporary[word]] if word in self._temporary else []
        return reached

    def _with_definitions(self, text: str) -> str:
        reached = self._words_reached(text)
        needed = [sql for name, sql in self._temporary.items() if name in reached]
        return "\n;\n".join([*needed, text])
