"""LIKE and ILIKE."""

import re

from freshness_assets.compiler.functions.strings import lower
from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars.expressions import build
from freshness_assets.compiler.scalars.literals import constant
from freshness_assets.compiler.scalars.registry import function
from freshness_assets.compiler.scalars.signatures import known, optional
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError


@function("like", t.STRING, t.STRING, optional(known(t.STRING)))
def _like(text: Scalar, pattern: Scalar, escape: str | None = "\\") -> Scalar:
    if escape is None or len(escape) != 1:
        raise DefinitionError("The ESCAPE of LIKE must be one character.")
    written = pattern.constant and pattern.constant.value
    if isinstance(written, str):
        if escape not in written:
            return build(t.BOOLEAN, "{} LIKE {}", text, pattern)
        if escape in re.sub(f"{re.escape(escape)}[_%{re.escape(escape)}]", "", written):
            raise DefinitionError(
                f"In the pattern '{written}', {escape} must precede _, % or itself."
            )
    return build(t.BOOLEAN, "{} LIKE {} ESCAPE {}", text, pattern, escape)


@function("ilike", t.STRING, t.STRING, optional(known(t.STRING)))
def _ilike(text: Scalar, pattern: Scalar, escape: str | None = "\\") -> Scalar:
    written = pattern.constant and pattern.constant.value
    small = constant(written.lower()) if isinstance(written, str) else lower(pattern)
    return _like(lower(text), small, escape)
