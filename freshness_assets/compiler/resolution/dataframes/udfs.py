"""Calls of users' Python functions, which DuckDB hands a vector of rows at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any, ClassVar

from freshness_assets.compiler.frame_tree import Udf
from freshness_assets.compiler.functions import structs
from freshness_assets.compiler.plan import Scalar, Volatility
from freshness_assets.compiler.scalars.casts import with_plain_variants
from freshness_assets.compiler.scalars.expressions import build, fail, field_of, share, volatile
from freshness_assets.compiler.scalars.fallbacks import Fallback
from freshness_assets.compiler.scalars.literals import constant
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError

# DuckDB keeps a function for good, so it calls the one that was last planned under that name.
_latest: dict[str, Udf] = {}


@dataclass(frozen=True)
class _UdfKernel(Fallback):
    # As in Spark, a function of constants is still called for each row.
    side_effects: ClassVar[bool] = True

    def kernel(self) -> Callable[..., Any]:
        return lambda rows: _latest[self.name].run(rows.combine_chunks())


def call_udf(function: Udf, arguments: Sequence[Scalar]) -> Scalar:
    """The arguments travel as one struct, since DuckDB would skip the rows that hold a NULL."""
    if t.VARIANT in t.nested_types(function.returns):
        raise DefinitionError(
            f"{function.name} returns a VARIANT, which is not supported.\n"
            "Return JSON text, and call parse_json on it."
        )
    names = ["row", *(f"argument{n}" for n in range(len(arguments)))]
    row = structs.struct_of(names, [constant(True), *map(with_plain_variants, arguments)])
    outcome = t.StructType((t.Field("value", function.returns), t.Field("error", t.STRING)))
    signature = f"{function.digest} {row.type} {outcome}".encode()
    name = f"udf_{blake2b(signature, digest_size=24).hexdigest()}"
    _latest[name] = function

    def checked(result: Scalar) -> Scalar:
        value, error = field_of(result, 0), field_of(result, 1)
        template = "CASE WHEN {} IS NULL THEN {} ELSE {} END"
        return build(value.type, template, error, value, fail("", error))

    value = share(checked, _UdfKernel("", name, (row.type,), outcome)(row))
    return value if function.deterministic else volatile(value, Volatility.RANDOM)
