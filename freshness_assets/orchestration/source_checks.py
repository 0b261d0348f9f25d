"""A check `exists` on each source that was missing at load, so that a mistyped name shows red."""

from collections.abc import Iterator

import dagster as dg

from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.orchestration import checks, markdown
from freshness_assets.orchestration.names import step_name
from freshness_assets.orchestration.specs import Specs
from freshness_assets.tables.warehouse import Warehouse

_CHECK = "exists"


def source_checks(graph: Graph, specs: Specs) -> Iterator[dg.AssetChecksDefinition]:
    return (_definition(graph, specs, name) for name in specs.absent)


def existence_check(specs: Specs, name: TableName, *, exists: bool) -> dg.AssetCheckEvaluation:
    words = "It exists now." if exists else markdown.text(specs.absent[name])
    return dg.AssetCheckEvaluation(specs.key(name), _CHECK, exists, description=words)


def _definition(graph: Graph, specs: Specs, name: TableName) -> dg.AssetChecksDefinition:
    spec = dg.AssetCheckSpec(_CHECK, asset=specs.key(name), description="The table exists.")

    @dg.multi_asset_check(name=f"{step_name(spec.asset_key)}__{_CHECK}", specs=[spec])
    def look() -> Iterator[dg.AssetCheckResult]:
        exists = Warehouse.of(graph.settings).latest(name) is not None
        yield checks.as_result(existence_check(specs, name, exists=exists))

    return look
