"""Executes a run inside a warm worker."""

from contextlib import suppress

import dagster as dg
from dagster._grpc.impl import core_execute_run
from dagster._utils.hosted_user_process import recon_job_from_origin
from dagster._utils.interrupts import capture_interrupts


def execute_run(instance: dg.DagsterInstance, run_id: str) -> None:
    """Execute a launched run in this process. SIGINT cancels it."""
    run = instance.get_run_by_id(run_id)
    if run is None or run.job_code_origin is None:
        return
    job = recon_job_from_origin(run.job_code_origin).get_subset(
        op_selection=run.resolved_op_selection,
        asset_selection=run.asset_selection,
        asset_check_selection=run.asset_check_selection,
    )
    # Dagster has put whatever it raises in the run's log.
    with capture_interrupts(), suppress(Exception, dg.DagsterExecutionInterruptedError):
        for _ in core_execute_run(job, run, instance, inject_env_vars=False):
            pass
