"""Celery's settings. Workers find this module by its name."""

import os

broker_url = result_backend = os.environ["REDIS_URL"]

# A step leaves the queue only when it is done, so a dead worker's step goes to another.
task_acks_late = True
task_reject_on_worker_lost = True
worker_prefetch_multiplier = 1
broker_transport_options = {
    # Set it above your longest refresh: after this long, a step is taken to be lost.
    "visibility_timeout": 15,
    "unacked_restore_interval": 2,
    "unacked_restore_throttle": 1,
}
