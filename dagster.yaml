# For plain `dagster dev` in this folder, when DAGSTER_HOME is not set.
telemetry:
  enabled: false
nux:
  enabled: false
run_queue:
  dequeue_interval_seconds: 1
sensors:
  use_threads: true
  num_workers: 8
