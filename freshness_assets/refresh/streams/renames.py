"""Which stored position belongs to which flow, when flows have been renamed."""

from collections.abc import Mapping
from dataclasses import replace

from freshness_assets.definitions.datasets import Dataset
from freshness_assets.refresh.streams.state import FlowState, StreamState


def under_current_names(dataset: Dataset, state: StreamState) -> StreamState:
    """A position follows its query to a new name. Any other stays with the name that it has."""
    stored = state.flows
    unsettled = [f for f in dataset.flows if not (f.name in stored and stored[f.name].is_of(f))]
    settled = {flow.name for flow in dataset.flows} - {flow.name for flow in unsettled}
    free = sorted(stored.keys() - settled, key=lambda name: (stored[name].retired, name))
    current: dict[str, str] = {}
    for flow in unsettled:
        if (name := next((n for n in free if stored[n].is_of(flow)), None)) is not None:
            free.remove(name)
            current[name] = flow.name
    if not current:
        return state
    for name in set(free).intersection(current.values()):
        # Another flow has taken its name, and the files that it loaded must not be forgotten.
        current[name] = f"{name} (earlier)"
    flows = {current.get(name, name): flow for name, flow in stored.items()}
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
