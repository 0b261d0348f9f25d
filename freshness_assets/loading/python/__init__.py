"""Python files to definitions: Polars views and the SDK's job objects."""
