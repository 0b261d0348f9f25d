"""A stream's checkpoint: a streaming table that holds each batch until its sink has taken it."""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from freshness_assets.commands.catalog import QueryCatalog
from freshness_assets.definitions.datasets import Dataset, Flow, Kind, SinkBatch
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.settings import Settings
from freshness_assets.problems import FreshnessError
from freshness_assets.refresh.dataset import Refreshed, refresh_once
from freshness_assets.refresh.due import is_edited
from freshness_assets.refresh.rewind.planning import CannotRewind
from freshness_assets.refresh.rewind.runner import take_back_batch
from freshness_assets.refresh.streams.sinks import (
    delivered_whole,
    has_delivered,
    has_delivered_whole,
    holds_new_result,
)
from freshness_assets.storage.paths import resolve, warehouse_location
from freshness_assets.tables.delta.retention import FILE_RETENTION
from freshness_assets.tables.errors import CommitConflict
from freshness_assets.tables.warehouse import Warehouse

_FOLDER = "batches"
_OWN_CHECKPOINTS = ".checkpoints"
_ATTEMPTS = 10
# Nothing reads a batch once it has been delivered.
_PROPERTIES = {FILE_RETENTION: "interval 1 hours"}
_FULL_REFRESH = re.compile(r"(?:run )?`freshness refresh --full .*?``")
_REWIND = re.compile(r"go back [^`]* with `freshness rewind .*? --to VERSION`, or ")
_ANEW = "To read the source anew, give it"

Sink = Callable[[SinkBatch], None]


class StreamCheckpoint:
    def __init__(self, graph: Graph, path: str, flow: Flow, sink: Sink, is_function: bool) -> None:
        folder = _own_folder(graph.settings, path)
        if any((resolve(graph.settings, folder) / "offsets").entries()):
            raise FreshnessError(
                f"{path} is a checkpoint of Spark's, whose positions cannot be read here.\n"
                "Give the stream a new checkpointLocation. It then reads its source from the start."
            )
        self.path, self._sink = path, sink
        self.name = TableName.of_path(f"{folder.rstrip('/')}/{_FOLDER}")
        self._is_whole = flow.output_mode == "complete"
        self._dataset = Dataset(
            self.name,
            Kind.STREAMING_TABLE,
            flow.origin,
            flows=(flow,),
            properties=_PROPERTIES,
            sink_is_function=is_function and not self._is_whole,
            sink=None if self._is_whole else lambda _, batch: sink(batch),
        )
        self._graph = replace(graph, datasets={**graph.datasets, self.name: self._dataset})
        self._warehouse = Warehouse.of(graph.settings)

    def advance(self, waits: bool) -> Refreshed:
        """Deliver what an earlier run left, then one new batch if there is one.

        If it `waits`, files that have just landed are part of the batch.
        """
        try:
            for _ in range(_ATTEMPTS - 1):
                try:
                    return self._attempt(waits)
                except CommitConflict:
                    continue
            return self._attempt(waits)
        except FreshnessError as error:
            message = _FULL_REFRESH.sub("a new checkpointLocation", error.problem.message)
            message = _REWIND.sub("", message).replace(
                " with a full refresh, a new", ", give it a new"
            )
            message = message.replace("A full refresh clears it and reads the source anew:", _ANEW)
            message = message.replace(str(self.name), f"the stream of {self.path}")
            error.problem = replace(error.problem, message=re.sub("^the ", "The ", message))
            raise

    def _attempt(self, waits: bool) -> Refreshed:
        graph, dataset = self._graph, self._dataset
        self._warehouse.require_own(self.name, may_be_deferred=True)
        target, catalog = self._warehouse.own(self.name), QueryCatalog(graph)
        sources = {
            name: catalog.snapshot(name, dataset.origin) for name in graph.parents(self.name)
        }
        if target and has_delivered(target) and has_delivered_whole(target) != self._is_whole:
            raise FreshnessError(
                f"{self.name} cannot change into or out of the output mode complete, and go on.\n"
                "Undo the change, or start again with a new checkpointLocation.",
                dataset.origin,
            )
        if target and self._is_whole and holds_new_result(target) and is_edited(graph, target):
            with suppress(CannotRewind):
                target = take_back_batch(graph, target, sources)
        elif target and self._is_whole and not is_edited(graph, target):
            target = delivered_whole(graph, target, self._sink)
        done = refresh_once(
            graph,
            dataset,
            target,
            sources,
            full=False,
            asked=waits,
            named=True,
            allow_data_loss=False,
        )
        if self._is_whole:
            delivered_whole(graph, done.table, self._sink)
        return done


def _own_folder(settings: Settings, path: str) -> str:
    """A target that defers writes its own tables, so it cannot share the other's positions."""
    if not Warehouse.of(settings).deferred_folders.owner(resolve(settings, path)):
        return path
    name = hashlib.sha256(path.rstrip("/").encode(errors="replace")).hexdigest()[:16]
    return (warehouse_location(settings) / _OWN_CHECKPOINTS / name).url
