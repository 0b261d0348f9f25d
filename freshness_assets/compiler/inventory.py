"""The names of all built-in functions, for SHOW FUNCTIONS and the manual."""

from collections import defaultdict

from freshness_assets.compiler.library import aggregates, functions, generators
from freshness_assets.compiler.resolution.calls import SPECIAL_FORMS, TABLE_FUNCTIONS

_SYNTAX = frozenset(("and", "between", "case", "in", "not", "or", "row"))


def built_ins() -> dict[str, list[str]]:
    """By family, which is the name of the module that declares them. Operators are left out."""
    families = defaultdict(list, special=[*SPECIAL_FORMS], tables=[*TABLE_FUNCTIONS])
    families["conversions"] += ["cast", "try_cast"]
    for declared in (functions(), aggregates(), generators()):
        for name, found in declared.items():
            if name.isidentifier() and name not in _SYNTAX:
                families[found.family].append(name)
    return {family: sorted(names) for family, names in families.items()}
