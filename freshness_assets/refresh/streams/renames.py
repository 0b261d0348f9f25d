"""Which stored position belongs to which flow, when flows have been renamed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from freshness_assets.definitions.datasets import Dataset
from freshness_assets.refresh.streams.state import FlowState, StreamState, query_hashes


def under_current_names(dataset: Dataset, state: StreamState) -> StreamState:
    """A position follows its query to a new name. Any other stays with the name that it has."""
    queries = {flow.name: query_hashes(flow) for flow in dataset.flows}
    return _renamed(state, _new_names(state.flows, queries))


def under_later_names(state: StreamState, later: Iterable[StreamState]) -> StreamState:
    """An earlier state, with its flows followed through the renames and edits of `later` ones."""
    before = state
    for after in later:
        queries = {name: flow.query for name, flow in after.flows.items() if not flow.retired}
        state = _renamed(state, _new_names(before.flows, queries))
        flows = {
            name: replace(flow, query=list(dict.fromkeys([*flow.query, *queries[name]])))
            for name, flow in state.flows.items()
            if flow.query and name in queries
        }
        state, before = replace(state, flows={**state.flows, **flows}), after
    return state


def _new_names(
    stored: Mapping[str, FlowState], queries: Mapping[str, Sequence[str]]
) -> dict[str, str]:
    """`queries` has the hashes of each flow's query, by the name that the flow has now."""

    def fits(old: str, new: str) -> bool:
        return old in stored and not set(stored[old].query).isdisjoint(queries[new])

    settled = {name for name in queries if fits(name, name)}
    free = sorted(stored.keys() - settled, key=lambda name: (stored[name].retired, name))
    current: dict[str, str] = {}
    for new in (name for name in queries if name not in settled):
        if (name := next((old for old in free if fits(old, new)), None)) is not None:
            free.remove(name)
            current[name] = new
    return current


def _renamed(state: StreamState, names: Mapping[str, str]) -> StreamState:
    current = {old: new for old, new in names.items() if old in state.flows}
    if not current:
        return state
    for name in (state.flows.keys() - current.keys()).intersection(current.values()):
        # Another flow has taken its name, and the files that it loaded must not be forgotten.
        current[name] = f"{name} (earlier)"
    flows = {current.get(name, name): flow for name, flow in state.flows.items()}
    cdc = state.cdc
    for key in ("sequences", "sequence_texts"):
        if cdc and key in cdc:
            cdc = {**cdc, key: {current.get(name, name): by for name, by in cdc[key].items()}}
    return replace(state, flows=flows, cdc=cdc)


def with_queries(dataset: Dataset, flows: Mapping[str, FlowState]) -> dict[str, FlowState]:
    """The states as they are to be committed: each notes its flow's query, or that it has none."""
    defined = {flow.name: flow for flow in dataset.flows}
    return {
        name: state.noting(defined[name]) if name in defined else replace(state, retired=True)
        for name, state in flows.items()
    }
