"""Replaces the sensor daemon's five-second loop."""

import threading
from concurrent.futures import Future
from typing import Any

from dagster._daemon import daemon, sensor

from freshness_assets.orchestration.requester import WAITS_TAG

_SENSOR_LOOP_SECONDS = 1.0


def patch_sensor_loop() -> None:
    """In the daemon, start the next tick of a sensor that waits as soon as its last one ends."""
    too_soon, iterate = sensor.is_under_min_interval, sensor.execute_sensor_iteration
    tick_ended = threading.Event()
    failing: set[str] = set()

    def is_under_min_interval(state: Any, remote: Any, *rest: Any, **options: Any) -> bool:
        waits = WAITS_TAG in remote.tags and remote.selector_id not in failing
        return not waits and too_soon(state, remote, *rest, **options)

    def follow(key: str, tick: Future[Any]) -> None:
        def ended(_: Future[Any]) -> None:
            if tick.exception() or any(tick.result()):
                failing.add(key)
            else:
                failing.discard(key)
                tick_ended.set()

        tick.add_done_callback(ended)

    def loop(context: Any, logger: Any, shutdown: threading.Event, **options: Any) -> Any:
        running: dict[str, Future[Any]] = {}
        while not shutdown.is_set():
            tick_ended.clear()
            before = dict(running)
            try:
                yield from iterate(context, logger, sensor_tick_futures=running, **options)
            except Exception:
                logger.exception("The sensor daemon caught an error")
            for key, tick in running.items() - before.items():
                follow(key, tick)
            tick_ended.wait(_SENSOR_LOOP_SECONDS)
            yield None

    sensor.is_under_min_interval = is_under_min_interval  # type: ignore[assignment]
    daemon.execute_sensor_iteration_loop = loop  # type: ignore[assignment]
