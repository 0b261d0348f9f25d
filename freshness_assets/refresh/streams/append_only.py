"""The operators that keep state and yet only add rows: deduplication, and windows that close.

To the rest of the query, the result of each is one more stream. One refresh does the work of two
of Spark's batches: rows are late by the watermark from before them, and state ends by the one
after them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from freshness_assets.compiler import plan
from freshness_assets.compiler.event_time import closing_key, micros, session_input
from freshness_assets.compiler.plan import Column, Node, Scan, reference
from freshness_assets.compiler.render import render
from freshness_assets.compiler.traversal import with_inputs
from freshness_assets.definitions.datasets import Flow
from freshness_assets.duck.text import Sql, identifier, joined, sql
from freshness_assets.refresh.attempt import RefreshAttempt
from freshness_assets.refresh.incremental import bags
from freshness_assets.refresh.incremental.workspace import Workspace
from freshness_assets.refresh.streams.first_seen import SeenKeys
from freshness_assets.refresh.streams.open_windows import OpenWindows
from freshness_assets.refresh.streams.state import FlowState
from freshness_assets.refresh.streams.streamable import stream_scans
from freshness_assets.refresh.streams.watermark import Advance


@dataclass
class AppendOnlyOperators:
    """`earlier` is None for a flow that has not run yet."""

    attempt: RefreshAttempt
    flow: Flow
    earlier: FlowState | None
    scan: Callable[[Scan], Sql]
    fresh: dict[Scan, Sql] = field(default_factory=dict)
    """The rows that each operator gives, under the scan that stands for it."""
    late_rows: int = 0
    _advances: list[Advance] = field(default_factory=list)

    def applied(self, node: Node) -> Node:
        """The plan with a scan of this batch's result in place of each such operator."""
        if not (streams := stream_scans(node)):
            return node
        closes, first = self.flow.output_mode != "complete", len(self._advances)
        if closes and (below := session_input(node)):
            assert isinstance(node, plan.TimeWindow) and node.row_end
            rows = self._rendered(self.applied(below))
            advance = Advance.of_all(self._advances[first:])
            rows = self._on_time(rows, node.row_end, advance)
            return self._stream(node, streams, self._windows.sessions(node, rows, advance))
        key = closing_key(node) if closes else None
        if node.inputs:
            node = with_inputs(node, [self.applied(below) for below in node.inputs])
        advance = Advance.of_all(self._advances[first:])
        if isinstance(node, plan.Watermark):
            self._advances.append(self._advance(node))
        elif isinstance(node, plan.FirstSeen):
            rows = self._on_time(self._rendered(node.input), node.time, advance)
            return self._stream(node, streams, self._seen.unseen(node, rows, advance))
        elif isinstance(node, plan.Aggregate) and key is not None:
            rows = self._on_time(self._rendered(node.input), node.keys[key], advance)
            return self._stream(node, streams, self._windows.groups(node, key, rows, advance))
        return node

    def state_after(self, state: FlowState) -> FlowState:
        stores = *self._seen.stores, *self._windows.stores
        return replace(
            state,
            seen_keys=self._seen.to_json(),
            open_windows=self._windows.to_json(),
            seen_files=[path for store in stores for path in store.paths],
            watermarks=[advance.after for advance in self._advances],
        )

    @cached_property
    def _work(self) -> Workspace:
        return Workspace.of(self.attempt)

    @cached_property
    def _seen(self) -> SeenKeys:
        return SeenKeys(self.attempt, self.flow, self.earlier.seen_keys if self.earlier else None)

    @cached_property
    def _windows(self) -> OpenWindows:
        return OpenWindows(
            self.attempt, self.flow, self.earlier.open_windows if self.earlier else None
        )

    def _advance(self, node: plan.Watermark) -> Advance:
        """A watermark that an edit adds starts from the last of the others, if there are any."""
        saved = self.earlier.watermarks if self.earlier else []
        before = saved[min(len(self._advances), len(saved) - 1)] if saved else None
        query = sql("SELECT max({}) FROM ({})", micros(reference(node.time)), self._rendered(node))
        [(newest,)] = self._work.fetch(query)
        return Advance.past(before, newest, node.delay)

    def _on_time(self, rows: Sql, time: plan.Scalar | None, advance: Advance) -> Sql:
        if time is None or advance.before is None or not (kept := self._work.keep(rows)):
            return rows
        late = advance.is_late(micros(time))
        self.late_rows += self._work.fetch(sql("SELECT count(*) FROM ({}) WHERE {}", kept, late))[
            0
        ][0]
        return sql("SELECT * FROM ({}) WHERE NOT {}", kept, late)

    def _rendered(self, node: Node) -> Sql:
        return render(node, lambda scan: self.fresh.get(scan) or self.scan(scan))

    def _stream(self, node: Node, streams: Sequence[Scan], rows: Sql | None) -> Node:
        names = _distinct_names(node.columns)
        columns = tuple(Column(sql("new_{}", c.id), names[c], c.type) for c in node.columns)
        stream = Scan(columns, streams[0].source, streaming=True)
        named = joined(sql("{} AS {}", c.id, identifier(names[c])) for c in node.columns)
        self.fresh[stream] = sql("SELECT {} FROM ({})", named, bags.or_empty(rows, node.columns))
        return plan.Projection(node.columns, stream, tuple(map(reference, columns)))


def _distinct_names(columns: Sequence[Column]) -> dict[Column, str]:
    names: dict[Column, str] = {}
    for column in columns:
        name = column.name or "number"
        while name.lower() in map(str.lower, names.values()):
            name += "_"
        names[column] = name
    return names
