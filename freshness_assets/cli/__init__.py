"""The `freshness` command: arguments in, text out. Each command is the module of its name."""

from freshness_assets.cli.app import main

__all__ = ["main"]
