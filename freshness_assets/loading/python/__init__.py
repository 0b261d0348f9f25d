"""Python files to definitions: pipelines, Polars views and the SDK's job objects."""
