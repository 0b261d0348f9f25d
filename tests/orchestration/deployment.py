"""What Dagster's daemon and launcher do, one step at a time and in this process."""

from dataclasses import dataclass

import dagster as dg

CASCADE = """
CREATE MATERIALIZED VIEW silver.clean (
  CONSTRAINT has_id EXPECT (id IS NOT NULL) ON VIOLATION DROP ROW
) COMMENT 'Orders with an id' TRIGGER ON UPDATE
AS SELECT id, shop, amount FROM raw.orders;

CREATE MATERIALIZED VIEW gold.revenue TRIGGER ON UPDATE
AS SELECT shop, sum(amount) AS total FROM silver.clean GROUP BY shop;
"""


def order(id, amount=5, shop="a"):
    return {"id": id, "shop": shop, "amount": amount}


def key(name):
    parts = name.split(".")
    return dg.AssetKey([*["main", "default"][: 3 - len(parts)], *parts])


def tables(request):
    return {asset.path[-1] for asset in request.asset_selection}


@dataclass
class Deployment:
    definitions: dg.Definitions
    instance: dg.DagsterInstance
    cursors: dict

    @property
    def job(self):
        return self.definitions.resolve_implicit_global_asset_job_def()

    def spec(self, name):
        return next(s for s in self.definitions.resolve_all_asset_specs() if s.key == key(name))

    def tick(self, sensor="freshness_sources"):
        context = dg.build_sensor_context(
            instance=self.instance,
            cursor=self.cursors.get(sensor),
            definitions=self.definitions,
            sensor_name=sensor,
        )
        tick = self.definitions.resolve_sensor_def(sensor).evaluate_tick(context)
        self.cursors[sensor] = tick.cursor
        for event in tick.asset_events:
            self.instance.report_runless_asset_event(event)
        return tick

    def requests(self):
        """One tick of every sensor."""
        ticks = [self.tick(sensor.name) for sensor in self.definitions.sensors]
        return [request for tick in ticks for request in tick.run_requests]

    def execute(self, request):
        return self.job.execute_in_process(
            run_config=request.run_config,
            instance=self.instance,
            asset_selection=request.asset_selection,
            tags=request.tags,
            raise_on_error=False,
        )

    def materialize(self, *names, tags=None):
        return self.execute(dg.RunRequest(asset_selection=list(map(key, names)), tags=tags))

    def leave_unfinished(self, request, status=dg.DagsterRunStatus.STARTED, tags=None):
        return self.instance.create_run_for_job(
            self.job, asset_selection=frozenset(request.asset_selection), status=status, tags=tags
        )

    def settle(self):
        """Tick and run until nothing is requested. Gives the tables of each run."""
        runs = []
        while requests := self.requests():
            assert len(runs) < 20, f"The runs do not stop: {runs}"
            runs += map(tables, requests)
            for request in requests:
                self.execute(request)
        return runs

    def materializations(self, name):
        """Newest first."""
        asset = name if isinstance(name, dg.AssetKey) else key(name)
        records = self.instance.fetch_materializations(asset, limit=100).records
        return [record.asset_materialization for record in records]

    def metadata(self, name):
        return {k: entry.value for k, entry in self.materializations(name)[0].metadata.items()}

    def check(self, name, check):
        check_key = dg.AssetCheckKey(name if isinstance(name, dg.AssetKey) else key(name), check)
        latest = self.instance.event_log_storage.get_latest_asset_check_execution_by_key(
            [check_key]
        )
        return latest[check_key].evaluation if check_key in latest else None
