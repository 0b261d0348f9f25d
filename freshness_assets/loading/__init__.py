"""A folder to a graph of definitions."""

from freshness_assets.loading.project import load_graph

__all__ = ["load_graph"]
