"""What a flow's query may do with a stream."""

from collections.abc import Iterator

from freshness_assets.compiler import plan
from freshness_assets.compiler.event_time import closing_key, session_input, watermarks_in
from freshness_assets.compiler.traversal import walk
from freshness_assets.definitions.datasets import Flow
from freshness_assets.problems import DefinitionError

_USE_A_VIEW = "Land the rows in a streaming table, and do this in a materialized view over it."


def stream_scans(node: plan.Node) -> list[plan.Scan]:
    return [below for below in walk(node) if isinstance(below, plan.Scan) and below.streaming]


def check_streamable(flow: Flow, root: plan.Node) -> None:
    """Refuse a query whose result cannot be kept up batch by batch."""
    if flow.once or flow.snapshots:
        return
    if not stream_scans(root):
        raise DefinitionError(
            "The query of a streaming table must read a stream, and this one reads none.\n"
            "Write FROM STREAM(table) or STREAM read_files(…). To load once, use INSERT INTO ONCE "
            "in a flow; to follow all changes, use a materialized view.",
            flow.origin,
        )
    if flow.output_mode:
        _check_output_mode(flow, root)
    for node in walk(root):
        if what := _unbounded(node, flow):
            raise DefinitionError(f"A streaming table cannot keep up {what}", flow.origin)
    for node in _operators(root, flow):
        if what := _unstreamable(node, [bool(stream_scans(below)) for below in node.inputs], flow):
            raise DefinitionError(f"A streaming table cannot keep up {what}", flow.origin)


def takes_rows_back(root: plan.Node, flow: Flow) -> bool:
    """Whether a later batch can change a row that the query has given."""
    return any(map(_combines_rows, _operators(root, flow)))


def _check_output_mode(flow: Flow, root: plan.Node) -> None:
    combining = list(filter(_combines_rows, _operators(root, flow)))
    if any(isinstance(node, plan.Join) for node in combining):
        fault = f"writeStream cannot join two streams.\n{_USE_A_VIEW}"
    elif flow.output_mode == "complete" and not any(
        isinstance(n, plan.Aggregate) for n in combining
    ):
        fault = "The output mode complete is for a stream that is grouped.\nUse append."
    elif flow.output_mode == "append" and combining:
        fault = (
            "In the output mode append, a row cannot change once it is written.\n"
            "Group by a window of a watermarked time, or use the mode complete or update."
        )
    else:
        return
    raise DefinitionError(fault, flow.origin)


def _operators(node: plan.Node, flow: Flow) -> Iterator[plan.Node]:
    """All but those that give a group once, when a watermark ends it."""
    closed = _closed_input(node, flow)
    if closed is None:
        yield node
    for below in [closed] if closed else node.inputs:
        yield from _operators(below, flow)


def _closed_input(node: plan.Node, flow: Flow) -> plan.Node | None:
    if flow.output_mode == "complete":
        return None
    return node.inputs[0] if closing_key(node) is not None else session_input(node)


def _unbounded(node: plan.Node, flow: Flow) -> str | None:
    """What a watermark, or `dropDuplicates`, cannot be honoured over."""
    if isinstance(node, plan.Join) and all(map(stream_scans, node.inputs)) and watermarks_in(node):
        return (
            "a join of two streams with a watermark: it could not let their rows expire.\n"
            "Without watermarks, the join keeps every row of both. Or join in a materialized view."
        )
    if flow.output_mode == "update" and session_input(node):
        return "session windows in update mode.\nUse append or complete."
    below, what = _closed_input(node, flow), "a watermark"
    if isinstance(node, plan.Watermark | plan.FirstSeen):
        below, what = node.input, "dropDuplicates" if isinstance(node, plan.FirstSeen) else what
    if below and takes_rows_back(below, flow):
        return f"{what} after a grouping, a limit or a join of streams.\n{_USE_A_VIEW}"
    return None


def _unstreamable(node: plan.Node, streams: list[bool], flow: Flow) -> str | None:
    if not any(streams):
        return None
    match node:
        case plan.FirstSeen():
            return None
        case _ if flow.into_sink and _combines_rows(node):
            return (
                "a grouping, a limit or a join of streams in a sink, which cannot take rows back."
                f"\n{_USE_A_VIEW}"
            )
        case plan.Join() if all(streams):
            return f"AUTO CDC from a join of two streams.\n{_USE_A_VIEW}" if flow.cdc else None
        case plan.Join(kind="full"):
            return f"a FULL JOIN of a stream and a static table.\n{_USE_A_VIEW}"
        case plan.Join(kind="left" | "semi" | "anti") if streams[1]:
            return (
                "an outer, semi or anti join that keeps the rows of the side that is not a stream."
                "\nPut the stream on the side whose rows are kept."
            )
        case plan.Apply() if streams[1]:
            return f"a stream inside a subquery.\n{_USE_A_VIEW}"
        case plan.UnionAll() if not all(streams):
            return (
                "a UNION of a stream with rows that are not one, which every refresh would repeat."
                "\nLoad those in a flow of their own, with INSERT INTO ONCE."
            )
        case plan.SetOperation():
            return f"{node.kind.upper()} over a stream.\n{_USE_A_VIEW}"
        case plan.Recursion():
            return f"a recursive CTE over a stream.\n{_USE_A_VIEW}"
        case plan.Aggregate() | plan.Window() | plan.Sort(limit=int()) if flow.cdc:
            return (
                "AUTO CDC from a stream that is grouped, ranked, limited or made DISTINCT.\n"
                "Give it the events as they are: it drops repeated ones itself."
            )
    return None


def _combines_rows(node: plan.Node) -> bool:
    streams = [bool(stream_scans(below)) for below in node.inputs]
    match node:
        case plan.FirstSeen():
            return False
        case plan.Aggregate() | plan.Window() | plan.Sort(limit=int()):
            return any(streams)
    return isinstance(node, plan.Join) and all(streams)
