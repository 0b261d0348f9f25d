"""What plain `dagster dev` loads here: the folder in FRESHNESS_PROJECT, or else an example."""

import os
from pathlib import Path

import dagster as dg

from freshness_assets import load_definitions

folder: str | Path | None = os.environ.get("FRESHNESS_PROJECT")
if not folder:
    from examples.orders.seed import seed

    seed()
    folder = Path(__file__).parent / "examples" / "orders"

defs = load_definitions(
    folder,
    os.environ.get("FRESHNESS_TARGET"),
    executor=dg.in_process_executor,
    # Most of the five seconds that Dagster's sensor loop would otherwise sleep.
    wait_seconds=3,
)
