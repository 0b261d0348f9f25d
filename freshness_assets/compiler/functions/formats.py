"""The schemas and options that the JSON and CSV functions are given."""

from collections.abc import Mapping
from dataclasses import dataclass

from freshness_assets.compiler.functions.datetime_text import date_format, read_datetime
from freshness_assets.compiler.parser import parse_schema, parse_type
from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars.casts import cast, try_cast
from freshness_assets.compiler.scalars.expressions import attempt
from freshness_assets.compiler.scalars.registry import FunctionContext
from freshness_assets.compiler.scalars.signatures import known, optional
from freshness_assets.compiler.scalars.to_string import as_java_prints
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError

OPTIONS = optional(known(t.MapType(t.STRING, t.STRING)))

_PATTERNS: dict[t.DataType, tuple[str, str]] = {
    t.DATE: ("dateFormat", "yyyy-MM-dd"),
    t.TIMESTAMP: ("timestampFormat", "yyyy-MM-dd'T'HH:mm:ss.SSSXXX"),
    t.TIMESTAMP_NTZ: ("timestampNTZFormat", "yyyy-MM-dd'T'HH:mm:ss.SSS"),
}


@dataclass(frozen=True)
class FormatSpec:
    options: Mapping[str, str]
    context: FunctionContext

    @classmethod
    def of(
        cls, name: str, given: Mapping[str, str] | None, context: FunctionContext, *others: str
    ) -> "FormatSpec":
        """The date and time patterns are always allowed; `others` names the further options."""
        allowed = {o.lower(): o for o in (*(entry[0] for entry in _PATTERNS.values()), *others)}
        for option in given or ():
            if option.lower() not in allowed:
                raise DefinitionError(
                    f"The option {option} of {name} is not supported.\n"
                    f"It takes {', '.join(allowed.values())}."
                )
        return cls({allowed[o.lower()]: value for o, value in (given or {}).items()}, context)

    @property
    def fails_fast(self) -> bool:
        mode = self.options.get("mode", "PERMISSIVE").upper()
        if mode not in ("PERMISSIVE", "FAILFAST"):
            raise DefinitionError(f"The mode is PERMISSIVE or FAILFAST, not {mode}.")
        return mode == "FAILFAST"

    def read(self, text: Scalar, target: t.DataType) -> Scalar:
        """NULL if the text is no such value."""
        if target not in _PATTERNS or _PATTERNS[target][0] not in self.options:
            return try_cast(text, target)
        pattern = self.options[_PATTERNS[target][0]]
        return attempt(lambda value: read_datetime(value, target, False, pattern), text)

    def write(self, value: Scalar) -> Scalar:
        if value.type not in _PATTERNS:
            return as_java_prints(value)
        option, default = _PATTERNS[value.type]
        moment = value if value.type == t.DATE else cast(value, t.TIMESTAMP)
        return date_format(moment, self.options.get(option, default), context=self.context)


def written_type(schema: str | None) -> t.DataType:
    """A type such as `array<int>`, or a column list such as `a INT, b STRING`."""
    try:
        return parse_type(schema or "")
    except DefinitionError:
        if (schema or "").lstrip().lower().startswith(("array<", "map<", "struct<")):
            raise
    return t.StructType(parse_schema(schema or ""))
