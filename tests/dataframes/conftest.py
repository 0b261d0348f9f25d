import pytest

from tests.dataframes.frames import Frames, cases


@pytest.fixture(scope="session")
def frames(tmp_path_factory):
    everything = cases("cases.jsonl") + cases("twins.jsonl")
    return Frames(tmp_path_factory.mktemp("frames"), {c["name"]: c["code"] for c in everything})
