"""What the benchmarks share: timing side by side, and a table of ratios against targets."""

import os
import platform
import resource
import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

DATA = Path(__file__).parent / "data"


Clock = Callable[[], float]


def seconds(work: Callable[[], object], clock: Clock = time.perf_counter) -> float:
    start = clock()
    work()
    return clock() - start


def side_by_side(*works: Callable[[], object], rounds: int = 3) -> list[float]:
    """The median seconds of each. They take turns, so that a slow spell hits all alike."""
    timings = [[seconds(work) for work in works] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*timings, strict=True)]


def peak_megabytes() -> float:
    """The most memory that this process has held."""
    status = Path("/proc/self/status")
    if not status.exists():
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    # On Linux ru_maxrss is inherited from the parent process.
    return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1e3


def at_least(ratio: float, target: float) -> list[str]:
    """The cells "ratio", "target" and "met" of a row."""
    return [f"{ratio:.2f}", f"at least {target:g}", "yes" if ratio >= target else "no"]


def at_most(ratio: float, target: float) -> list[str]:
    return [f"{ratio:.2f}", f"at most {target:g}", "yes" if ratio <= target else "no"]


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print(f"\n{os.cpu_count()} cores, {platform.machine()}, load {os.getloadavg()[0]:.1f}\n")
