"""The files in `cases/`, and Spark's recorded answers to them in `answers/`.

-- A comment.
ZONE America/New_York          the session's time zone from here on; UTC at first
SELECT a whole query           its rows are compared in any order, unless it ends in ORDER BY
  which may go on, indented
GIVEN a, b = 7, 2 ; -7, NULL   columns, and rows with " ; " between them; or no columns at all
  a / b                        an expression, which has a value or raises on each row
"""

import json
import math
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from hashlib import sha256
from pathlib import Path

HERE = Path(__file__).parent
RAISES = {"raises": True}


@dataclass(frozen=True)
class Given:
    columns: str
    rows: tuple[str, ...]

    def select(self, expressions, only_row=None):
        rows = ", ".join(f"({n}, {row})" for n, row in enumerate(self.rows))
        outputs = ", ".join(f"{text} AS v{n}" for n, text in enumerate(expressions))
        where = "" if only_row is None else f" WHERE row_ = {only_row}"
        return f"SELECT row_, {outputs} FROM VALUES {rows} AS t(row_, {self.columns}){where}"


@dataclass(frozen=True)
class Case:
    text: str
    zone: str
    given: Given | None
    line: int

    @property
    def key(self):
        setting = sha256(repr((self.zone, self.given)).encode()).hexdigest()[:6]
        return f"{setting} {self.text}"


def families():
    return sorted(path.stem for path in (HERE / "cases").glob("*.sql"))


def read_cases(family):
    cases, zone, given = [], "UTC", None
    lines = (HERE / "cases" / f"{family}.sql").read_text(encoding="utf-8").split("\n")
    for number, line in enumerate(lines, 1):
        if not line.strip() or line.strip().startswith("--"):
            continue
        if line.startswith("ZONE "):
            zone = line.split()[1]
        elif line.startswith("GIVEN"):
            columns, _, rows = line.removeprefix("GIVEN").partition("=")
            given = Given(columns.strip() or "unused", tuple((rows.strip() or "0").split(" ; ")))
        elif not line.startswith(" "):
            given = None
            cases.append(Case(line, zone, None, number))
        elif given:
            cases.append(Case(line.strip(), zone, given, number))
        else:
            cases[-1] = replace(cases[-1], text=f"{cases[-1].text} {line.strip()}")
    return cases


def read_answers(family):
    path = HERE / "answers" / f"{family}.jsonl"
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    return dict(map(json.loads, lines))


def write_answers(family, answers):
    lines = (json.dumps(entry, separators=(",", ":")) + "\n" for entry in answers.items())
    (HERE / "answers" / f"{family}.jsonl").write_text("".join(lines), encoding="utf-8")


def plain(value):
    """A value from either engine as JSON. Structs are lists, and maps are lists of pairs."""
    match value:
        case float() if not math.isfinite(value):
            return str(value)
        case Decimal():
            return f"{abs(value) if value.is_zero() else value:f}"
        case datetime() if value.tzinfo:
            return plain(value.astimezone(UTC).replace(tzinfo=None))
        case date() | time():
            return str(value)
        case timedelta():
            return value // timedelta(microseconds=1)
        case bytes() | bytearray():
            return value.hex()
        case dict():
            return [[plain(key), plain(item)] for key, item in value.items()]
        case list() | tuple():
            return [plain(item) for item in value]
    return value.toJson() if hasattr(value, "toJson") else value
