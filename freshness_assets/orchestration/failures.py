"""The assets that the UI shows as failed. Only a later run of its own turns one green."""

from collections.abc import Collection, Mapping

import dagster as dg

from freshness_assets.definitions.names import TableName
from freshness_assets.orchestration.runs import materialized_keys, selected_keys

_RECENT_RUNS = 50


class ShownFailures:
    def __init__(self, keys: Mapping[TableName, dg.AssetKey]) -> None:
        self._names = {key: name for name, key in keys.items()}
        self._seen: set[str] = set()
        self._failed_in: dict[dg.AssetKey, dg.RunRecord] = {}

    def among(self, instance: dg.DagsterInstance, names: Collection[TableName]) -> set[TableName]:
        """Those of `names` that a failed run left out, and that no run has materialized since."""
        self._read_new_failures(instance)
        keys = [key for key in self._failed_in if self._names[key] in names]
        for key in keys:
            launched = self._failed_in[key].create_timestamp.timestamp()
            since = dg.AssetRecordsFilter(key, after_timestamp=launched)
            if any(r.run_id for r in instance.fetch_materializations(since, limit=5).records):
                del self._failed_in[key]
        return {self._names[key] for key in keys if key in self._failed_in}

    def _read_new_failures(self, instance: dg.DagsterInstance) -> None:
        failed = dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE])
        recent = set(instance.get_run_ids(failed, limit=_RECENT_RUNS))
        if unseen := recent - self._seen:
            for record in reversed(instance.get_run_records(dg.RunsFilter(list(unseen)))):
                run = record.dagster_run
                if keys := selected_keys(run, self._names):
                    left_out = keys - materialized_keys(instance, run)
                    self._failed_in |= dict.fromkeys(left_out, record)
        self._seen = recent
