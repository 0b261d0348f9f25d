"""How many queries of Spark's golden files give the answer recorded there.

The folder is `sql/core/src/test/resources/sql-tests/results` in a checkout of Spark 4.1.
"""

import argparse
import json
import re
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.golden.files import golden_files, read_statements
from benchmarks.golden.replaying import Replay
from benchmarks.golden.verdicts import MATCHING, VERDICTS, judge
from benchmarks.measuring import at_least, print_table

TARGET_PERCENT = 96


def run_file(path: Path) -> list[dict[str, str]]:
    outcomes = []
    with TemporaryDirectory() as folder:
        replay = Replay(Path(folder))
        for statement in read_statements(path):
            if not statement.is_query:
                replay.prepare(statement)
                continue
            verdict, said = (
                judge(statement, replay) if replay.can_ask(statement) else ("skipped", "")
            )
            outcomes.append({**vars(statement), "verdict": verdict, "ours": said})
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="", help="a regular expression for the files' names")
    parser.add_argument(
        "--details", type=Path, help="write each query's outcome here as JSON lines"
    )
    options = parser.parse_args()
    files = {n: path for n, path in golden_files(options.folder) if re.search(options.only, n)}
    if not files:
        parser.error(f"no .sql.out file in {options.folder} is selected")
    outcomes = [{"file": name, **found} for name, path in files.items() for found in run_file(path)]
    if options.details:
        options.details.write_text("".join(json.dumps(found) + "\n" for found in outcomes))
    counts = Counter(found["verdict"] for found in outcomes)
    asked = len(outcomes) - counts["skipped"]
    percent = 100 * sum(counts[verdict] for verdict in MATCHING) / max(asked, 1)
    row = [*(counts[verdict] for verdict in VERDICTS), asked, *at_least(percent, TARGET_PERCENT)]
    print_table([*VERDICTS, "asked", "matching, %", "target", "met"], [row])


if __name__ == "__main__":
    main()
