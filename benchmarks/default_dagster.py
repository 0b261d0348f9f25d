"""The two-layer cascade as it is usually written in Dagster, with every default left alone."""

import os
from pathlib import Path

import dagster as dg
import duckdb
from deltalake import DeltaTable, write_deltalake

WAREHOUSE = Path(os.environ["FRESHNESS_PROJECT"], "warehouse")
SOURCE = dg.AssetKey(["main", "raw", "orders_0"])
SILVER = dg.AssetKey(["main", "silver", "clean_0_0"])
GOLD = dg.AssetKey(["main", "gold", "revenue_0_0"])


def layer(key: dg.AssetKey, parent: dg.AssetKey, query: str) -> dg.AssetsDefinition:
    @dg.asset(key=key, deps=[parent], automation_condition=dg.AutomationCondition.eager())
    def overwrite() -> None:
        rows = DeltaTable(WAREHOUSE.joinpath(*parent.path)).to_pyarrow_dataset()
        result = duckdb.from_arrow(rows).query("parent", query).to_arrow_table()
        write_deltalake(WAREHOUSE.joinpath(*key.path), result, mode="overwrite")

    return overwrite


@dg.sensor(default_status=dg.DefaultSensorStatus.RUNNING)
def new_commits(context: dg.SensorEvaluationContext) -> dg.SensorResult:
    version = str(DeltaTable(WAREHOUSE.joinpath(*SOURCE.path)).version())
    events = [] if version == context.cursor else [dg.AssetMaterialization(SOURCE)]
    return dg.SensorResult(asset_events=list(events), cursor=version)


defs = dg.Definitions(
    assets=[
        dg.AssetSpec(SOURCE),
        layer(SILVER, SOURCE, "SELECT * FROM parent WHERE id IS NOT NULL"),
        layer(GOLD, SILVER, "SELECT day, sum(amount)::BIGINT AS total FROM parent GROUP BY day"),
    ],
    sensors=[
        new_commits,
        dg.AutomationConditionSensorDefinition(
            "eager", target="*", default_status=dg.DefaultSensorStatus.RUNNING
        ),
    ],
)
