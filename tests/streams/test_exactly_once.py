"""Refreshes race and are killed while files land. FRESHNESS_KILLS=100 makes it a long run."""

import os
import random
import shutil
import subprocess
import sys
import time

import pytest

KILLS = int(os.environ.get("FRESHNESS_KILLS", "3"))
TABLES = """
    CREATE STREAMING TABLE bronze AS SELECT id FROM STREAM read_files($IN, schema => 'id INT');
    CREATE STREAMING TABLE silver AS SELECT id FROM STREAM(bronze);
    CREATE STREAMING TABLE counts
      AS SELECT id % 3 AS k, count(*) AS n FROM STREAM(silver) GROUP BY 1;
    CREATE STREAMING TABLE latest;
    CREATE TEMPORARY VIEW keyed AS SELECT id % 3 AS k, id FROM STREAM(silver);
    APPLY CHANGES INTO latest FROM STREAM(keyed) KEYS (k) SEQUENCE BY id STORED AS SCD TYPE 2"""
REFRESH_FOR_EVER = """
import sys
from freshness_assets.cli import main
while True:
    print(main(["refresh", "--project", sys.argv[1]]), file=sys.stdout, flush=True)
"""


@pytest.mark.timeout(300 + 20 * KILLS)
def test_every_record_lands_once_through_kills_and_races(project, define, land):
    define(TABLES)
    chance, landed, racers = random.Random(5), [], []

    def drop_a_file():
        records = range(len(landed), len(landed) + 5)
        path = land(f".{records[0]}", "id\n" + "".join(f"{n}\n" for n in records))
        path.rename(path.with_name(f"{records[0]}.csv"))
        landed.extend(records)

    def start():
        command = [sys.executable, "-c", REFRESH_FOR_EVER, str(project.root)]
        log = project.root.parent / f"racer{len(landed)}-{len(racers)}.log"
        with log.open("w") as out:
            racers.append(subprocess.Popen(command, stdout=out, stderr=subprocess.STDOUT))
        return log

    try:
        drop_a_file()
        start()
        for _ in range(KILLS):
            log = start()
            while not log.stat().st_size:
                time.sleep(0.02)
            for _ in range(chance.randint(1, 3)):
                drop_a_file()
                time.sleep(chance.uniform(0, 0.15))
            victim = racers.pop(chance.randrange(len(racers)))
            assert victim.poll() is None
            victim.kill()
            victim.wait()
            if chance.random() < 0.5:
                shutil.rmtree(project.root / ".freshness", ignore_errors=True)
    finally:
        for racer in racers:
            racer.kill()
            racer.wait()

    project.refresh()
    assert project.rows("bronze") == project.rows("silver") == [(n,) for n in landed]
    assert project.rows("counts") == [(k, len(landed[k::3])) for k in range(3)]
    assert sorted(row[1] for row in project.rows("latest")) == landed
