"""Model-written DataFrame code, against the columns, types and rows that Spark gave for it."""

import json
from pathlib import Path

import pytest

from tests.dataframes.frames import Frames, in_order

LINES = (Path(__file__).parent / "cases.jsonl").read_text().splitlines()
CASES = {case["name"]: case for case in map(json.loads, LINES)}


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    return Frames(tmp_path_factory.mktemp("frames"), {n: c["code"] for n, c in CASES.items()})


def test_frames_give_what_spark_gave(frames):
    different = {}
    for name, case in CASES.items():
        try:
            found = frames.result(name)
        except Exception as error:
            found = repr(error)
        if found != (case["columns"], in_order(case["rows"])):
            different[name] = found, (case["columns"], in_order(case["rows"]))
    assert not list(different), "\n".join(
        f"{n}\n {str(a)[:600]}\n {str(b)[:600]}" for n, (a, b) in different.items()
    )
