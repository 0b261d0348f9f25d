"""Serves the requests of one fork."""

import sys
from multiprocessing.connection import Connection
from typing import Any

from pyspark import cloudpickle

from freshness_assets.dataframes.udf_runs import UdfRun
from freshness_assets.loading.python.messages import (
    BatchRequest,
    FrameRequest,
    LoadRequest,
    Reply,
    SnapshotRequest,
    UdfRequest,
)
from freshness_assets.pipelines import callbacks, definitions
from freshness_assets.pipelines.program import Program
from freshness_assets.problems import FreshnessError

_RECURSION_LIMIT = 5000


def converse(connection: Connection) -> None:
    sys.setrecursionlimit(_RECURSION_LIMIT)
    program, udfs = None, dict[str, UdfRun]()
    while request := connection.recv():
        try:
            program = program or Program(request.code, connection)
            value = _served(request, program, udfs)
        except FreshnessError as error:
            value = error.problem
        connection.send(Reply(value))


def _served(request: object, program: Program, udfs: dict[str, UdfRun]) -> Any:
    match request:
        case LoadRequest():
            return definitions.load(program)
        case FrameRequest():
            return definitions.frame_again(program, request.key)
        case SnapshotRequest():
            return callbacks.next_snapshot(program, request.key, request.latest)
        case BatchRequest():
            return callbacks.deliver(program, request.key, request.batch)
        case UdfRequest():
            if request.pickled:
                udfs[request.digest] = cloudpickle.loads(request.pickled)
            return udfs[request.digest](request.rows)
    raise TypeError(request)
