resources:
  pipelines:
    ingest:
      catalog: ${var.catalog}
      schema: weather
      configuration:
        landing: /Volumes/main/weather/landing
      libraries:
        - file: {path: ../src/ingest.sql}

    summarise:
      catalog: ${var.catalog}
      schema: weather
      libraries:
        - file: {path: ../src/summarise.sql}
