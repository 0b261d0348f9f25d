"""Two workers refresh a project on S3, one is killed during a step, and nothing is lost."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import boto3
import dagster as dg

from examples.cluster import services
from examples.cluster.services import wait_for
from freshness_assets import Project

HERE = Path(__file__).parent
SURVIVOR, VICTIM = WORKERS = ("worker-1", "worker-2")
ROWS_TO_A_FILE = 20_000
_ACTIVE = dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED])


def main() -> int:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        print("Starting PostgreSQL, Redis and S3.")
        start_services(stack, scratch)
        instance = stack.enter_context(dg.DagsterInstance.get())
        print("Starting two workers and Dagster's daemon, and dropping a file.")
        workers = {name: start(stack, scratch, name, worker_command(name)) for name in WORKERS}
        start(stack, scratch, "daemon", ["dagster-daemon", "run", "-f", "definitions.py"])
        observer = copy_of_project(scratch, "observer")
        drop_file(0)
        wait_for("the first builds", lambda: is_idle(instance, runs=1), pause=1)

        print("Dropping another file.")
        drop_file(1)
        step = wait_for("a step on the victim", lambda: victims_step(instance), pause=0.02)
        services.kill(workers[VICTIM])
        print(f"Killed {VICTIM} during {step}.")
        wait_for("the run to end", lambda: is_idle(instance, runs=2), pause=1)
        faults = review(instance, observer, step)
    for fault in faults:
        print(f"Failed: {fault}.", file=sys.stderr)
    if not faults:
        print("Every table is fresh and equals its recompute.")
    return 1 if faults else 0


def start_services(stack: ExitStack, scratch: Path) -> None:
    database = stack.enter_context(services.postgres())
    os.environ.update(
        stack.enter_context(services.s3("demo")),
        REDIS_URL=stack.enter_context(services.redis()),
        # SQLAlchemy 2.1 would look for psycopg 3, which dagster-postgres does not install.
        DAGSTER_POSTGRES_URL=database.replace("postgresql:", "postgresql+psycopg2:"),
        FRESHNESS_HISTORY_URL=database,
        DAGSTER_HOME=str(scratch),
    )
    shutil.copy(HERE / "dagster.yaml", scratch)


def worker_command(name: str) -> list[str]:
    options = ["--concurrency", "1", "--hostname", name, "--without-mingle", "--without-gossip"]
    return ["celery", "--app", "dagster_celery.app", "worker", *options]


def start(stack: ExitStack, scratch: Path, name: str, command: list[str]) -> Any:
    own = {"FRESHNESS_PROJECT": str(copy_of_project(scratch, name)), "FRESHNESS_WORKER": name}
    program = str(Path(sys.executable).with_name(command[0]))
    process = services.running([program, *command[1:]], env=os.environ | own, cwd=HERE)
    return stack.enter_context(process)


def copy_of_project(scratch: Path, name: str) -> Path:
    """Each process has its own, as it would on its own machine."""
    return Path(shutil.copytree(HERE / "project", scratch / name))


def drop_file(number: int) -> None:
    ids = range(number * ROWS_TO_A_FILE, (number + 1) * ROWS_TO_A_FILE)
    lines = (f"{n},shop {n % 7},product {n % 101},{n * 37 % 9973}\n" for n in ids)
    content = "id,shop,product,cents\n" + "".join(lines)
    key = f"volumes/main/raw/sales/{number}.csv"
    boto3.client("s3").put_object(Bucket="demo", Key=key, Body=content.encode())


def is_idle(instance: dg.DagsterInstance, runs: int) -> bool:
    found = instance.get_runs()
    return len(found) >= runs and all(run.is_finished for run in found)


def victims_step(instance: dg.DagsterInstance) -> str | None:
    """A step that the victim has taken and not finished."""
    for run in instance.get_runs(_ACTIVE):
        events = [e.dagster_event for e in instance.all_logs(run.run_id) if e.dagster_event]
        done = {event.step_key for event in events if event.is_step_success}
        for event in (e for e in events if e.is_engine_event and e.step_key not in done):
            worker = event.engine_event_data.metadata.get("Celery worker")
            if worker and VICTIM in str(worker.value):
                return event.step_key
    return None


def review(instance: dg.DagsterInstance, folder: Path, killed_step: str) -> list[str]:
    project = Project.load(folder)
    work = project.sql(
        "SELECT worker, dataset, outcome, strategy FROM system.freshness.refreshes"
        " ORDER BY started_at"
    )
    print()
    for worker, dataset, outcome, strategy in work.rows():
        print(f"  {worker}  {dataset:<24}{outcome:<11}{strategy}")
    print()
    rows = project.sql("SELECT count(*), count(DISTINCT id) FROM bronze.sales").row(0)
    views = [found for found in command("verify", folder) if ".bronze." not in found["name"]]
    held = {
        "a run did not succeed": all(run.is_success for run in instance.get_runs()),
        f"{killed_step} was not taken over": was_repeated(instance, killed_step),
        "the history lacks a worker": set(work["worker"]) == set(WORKERS),
        "rows were lost or repeated": rows == (2 * ROWS_TO_A_FILE,) * 2,
        "a table is stale": {found["state"] for found in command("status", folder)} == {"fresh"},
        "a view differs from its recompute": {found["matches"] for found in views} == {True},
    }
    return [fault for fault, fine in held.items() if not fine]


def was_repeated(instance: dg.DagsterInstance, step: str) -> bool:
    events = (e.dagster_event for e in instance.all_logs(instance.get_runs(limit=1)[0].run_id))
    notes = (e.engine_event_data for e in events if e and e.is_engine_event and e.step_key == step)
    return any(SURVIVOR in str(note.metadata.get("Celery worker")) for note in notes)


def command(name: str, folder: Path) -> list[dict[str, Any]]:
    words = [sys.executable, "-m", "freshness_assets", name, "--json", "--project", str(folder)]
    return json.loads(subprocess.run(words, capture_output=True).stdout)["datasets"]


if __name__ == "__main__":
    sys.exit(main())
