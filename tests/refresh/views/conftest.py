import pytest

from freshness_assets.refresh.incremental import lookup
from freshness_assets.refresh.incremental.rules import limit


@pytest.fixture
def as_if_large(monkeypatch):
    """Make tiny tables take the paths of large ones: lookups by key, pruning, a short prefix."""
    monkeypatch.setattr(lookup, "FEW_ROWS", 0)
    monkeypatch.setattr(limit, "SPARE_ROWS", 0)
