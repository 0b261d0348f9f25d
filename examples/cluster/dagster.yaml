storage:
  postgres:
    postgres_url: {env: DAGSTER_POSTGRES_URL}
run_queue:
  dequeue_interval_seconds: 1
sensors:
  use_threads: true
telemetry:
  enabled: false
