bundle:
  name: bikes

resources:
  pipelines:
    bikes:
      catalog: main
      schema: bikes
      root_path: src
      libraries:
        - glob:
            include: src/transformations/**
      configuration:
        landing: /Volumes/main/bikes/rides
