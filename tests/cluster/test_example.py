import subprocess

import pytest

from tests.servers import REPOSITORY


@pytest.mark.services
@pytest.mark.timeout(600)
def test_a_killed_worker_loses_nothing():
    done = subprocess.run([REPOSITORY / "examples/cluster/run"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Killed worker-2 during" in done.stdout
