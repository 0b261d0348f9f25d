import dagster as dg
import pytest

from freshness_assets import load_definitions
from tests.orchestration.deployment import Deployment


@pytest.fixture
def deploy(project):
    """Loads the project as it is now into one in-memory Dagster instance; again, to reload."""
    with dg.DagsterInstance.ephemeral() as instance:
        cursors = {}
        yield lambda **options: Deployment(
            load_definitions(project.root, **options), instance, cursors
        )
