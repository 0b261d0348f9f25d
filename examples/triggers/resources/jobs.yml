resources:
  jobs:
    take_reading:
      description: Stands in for a producer, by landing a file every 20 seconds.
      schedule:
        quartz_cron_expression: "0/20 * * * * ?"
        timezone_id: Europe/Paris
      tasks:
        - task_key: land_file
          notebook_task:
            notebook_path: ../src/take_reading.py
            base_parameters:
              taken_at: "{{job.trigger.time.iso_datetime}}"

    load_readings:
      trigger:
        file_arrival:
          url: /Volumes/main/weather/landing/
          wait_after_last_change_seconds: 2
      tasks:
        - task_key: ingest
          pipeline_task:
            pipeline_id: ${resources.pipelines.ingest.id}

    keep_summary_fresh:
      continuous: {}
      tasks:
        - task_key: summarise
          pipeline_task:
            pipeline_id: ${resources.pipelines.summarise.id}

    warn_of_heat:
      trigger:
        table_update:
          table_names:
            - ${var.catalog}.weather.cities
          min_time_between_triggers_seconds: 60
      tasks:
        - task_key: hottest
          sql_task:
            file: {path: ../src/hottest.sql}
            parameters:
              catalog: ${var.catalog}
        - task_key: is_hot
          depends_on: [{task_key: hottest}]
          condition_task:
            left: "{{tasks.hottest.output.first_row.celsius}}"
            op: GREATER_THAN
            right: "30"
        - task_key: warn
          depends_on: [{task_key: is_hot, outcome: "true"}]
          spark_python_task:
            python_file: ../src/warn.py
            parameters: ["{{tasks.hottest.output.first_row.city}}"]

    count_runs:
      trigger:
        periodic: {interval: 1, unit: MINUTES}
      tasks:
        - task_key: count
          sql_task:
            file: {path: ../src/count_runs.sql}
