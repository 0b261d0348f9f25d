"""What a flow's query may do with a stream."""

from freshness_assets.compiler import plan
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
    for node in walk(root):
        if what := _unstreamable(node, [bool(stream_scans(below)) for below in node.inputs], flow):
            raise DefinitionError(f"A streaming table cannot keep up {what}", flow.origin)


def _unstreamable(node: plan.Node, streams: list[bool], flow: Flow) -> str | None:
    if not any(streams):
        return None
    match node:
        case plan.FirstSeen(input=below):
            if any(_combines_rows(inner) for inner in walk(below)):
                return (
                    f"dropDuplicates after a grouping, a limit or a join of streams.\n{_USE_A_VIEW}"
                )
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
