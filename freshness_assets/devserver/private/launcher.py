"""A run launcher that hands runs to warm workers, which saves the start of a process."""

import dagster as dg
from dagster._core.launcher.base import LaunchRunContext
from dagster._core.run_coordinator import DefaultRunCoordinator as DefaultRunCoordinator
from dagster._core.storage.tags import GRPC_INFO_TAG

from freshness_assets.devserver import messages
from freshness_assets.devserver.environment import DevEnvironment


class WarmRunLauncher(dg.DefaultRunLauncher):
    """Sends runs to the pool of warm workers, or if none answers, to a new process as usual."""

    def launch_run(self, context: LaunchRunContext) -> None:
        if not self._ask_pool("launch", context.dagster_run.run_id):
            super().launch_run(context)

    def terminate(self, run_id: str) -> bool:
        run = self._instance.get_run_by_id(run_id)
        if run is None or run.is_finished or GRPC_INFO_TAG in run.tags:
            return super().terminate(run_id)
        self._instance.report_run_canceling(run)
        if not self._ask_pool("cancel", run_id):
            close_run(self._instance, run_id, "No worker had the run.")
        return True

    @staticmethod
    def _ask_pool(*request: str) -> bool:
        try:
            return messages.send(DevEnvironment.inherited().pool_socket, *request)
        except KeyError:
            return False


def close_run(instance: dg.DagsterInstance, run_id: str, message: str) -> None:
    """End a run that no worker has, unless it has ended."""
    run = instance.get_run_by_id(run_id)
    if run is None or run.is_finished:
        return
    if run.status == dg.DagsterRunStatus.CANCELING:
        instance.report_run_canceled(run, message)
    else:
        instance.report_run_failed(run, message)
