"""Imports PySpark, and then forks for each conversation."""

import os
import signal
import sys
import traceback
import warnings
from multiprocessing.connection import Connection

# Any other status means that users' code ended the fork, perhaps in the middle of a message.
_FINISHED = 87


def main(connection: Connection) -> None:
    # PySpark would otherwise walk the stack, and look for IPython, in each method of a Column.
    os.environ["PYSPARK_PIN_THREAD"] = "false"
    warnings.filterwarnings("ignore", module="pyspark")
    from freshness_assets.pipelines.conversation import converse

    parent = os.getppid()
    signal.signal(signal.SIGALRM, lambda *_: _end_without(parent))
    signal.setitimer(signal.ITIMER_REAL, 1, 1)
    while True:
        environment = connection.recv()
        if fork := os.fork():
            if os.waitstatus_to_exitcode(os.waitpid(fork, 0)[1]) != _FINISHED:
                return
            continue
        try:
            os.environ.clear()
            os.environ.update(environment)
            converse(connection)
            os._exit(_FINISHED)
        except (EOFError, ConnectionError):
            os._exit(1)
        except BaseException:
            traceback.print_exc()
            os._exit(1)


def _end_without(parent: int) -> None:
    """A fork that hangs must not outlive the process that asked."""
    if os.getppid() != parent:
        os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    try:
        main(Connection(int(sys.argv[1])))
    finally:
        if not isinstance(sys.exception(), EOFError | None):
            traceback.print_exc()
        os._exit(0)
