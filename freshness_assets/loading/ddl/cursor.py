"""The cursor has moved to the compiler."""

from freshness_assets.compiler.parsing.cursor import Cursor

__all__ = ["Cursor"]
