"""Keeps Dagster's storage bounded. The project's own history has a longer memory."""

import dagster as dg

from freshness_assets.devserver import internals

KEPT_RUNS = 2000
KEPT_RECORDS = 500
_FINISHED = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED]


def prune(instance: dg.DagsterInstance, runs: int = KEPT_RUNS, records: int = KEPT_RECORDS) -> None:
    """Keep the newest `runs`, each asset's last run, and `records` ticks or events of each kind."""
    finished = instance.get_run_ids(dg.RunsFilter(statuses=_FINISHED))
    if len(finished) > runs:
        latest = (asset.asset_entry.last_materialization for asset in instance.get_asset_records())
        for run_id in set(finished[runs:]) - {event.run_id for event in latest if event}:
            instance.delete_run(run_id)
            internals.delete_run_logs(instance, run_id)
    internals.trim_records(instance, records)
