"""Spark's data types. `str()` of one is Spark's name for it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Primitive:
    name: str

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class DecimalType:
    precision: int = 10
    scale: int = 0

    def __str__(self) -> str:
        return f"decimal({self.precision},{self.scale})"


@dataclass(frozen=True)
class IntervalType:
    """`interval day to second`, `interval year` and so on; with no units, a calendar interval."""

    start: str = ""
    end: str = ""

    def __str__(self) -> str:
        units = self.start if self.start == self.end else f"{self.start} to {self.end}"
        return f"interval {units}".rstrip()


@dataclass(frozen=True)
class TimeType:
    """A time of day, with `precision` digits for the fraction of a second."""

    precision: int = 6

    def __str__(self) -> str:
        return f"time({self.precision})"


@dataclass(frozen=True)
class CollatedString:
    """A string that is compared by a collation. One that COLLATE wrote is `explicit`, and wins."""

    collation: str
    explicit: bool = field(default=False, compare=False)

    def __str__(self) -> str:
        return "string" if self.collation == "UTF8_BINARY" else f"string collate {self.collation}"


@dataclass(frozen=True)
class ArrayType:
    element: "DataType"

    def __str__(self) -> str:
        return f"array<{self.element}>"


@dataclass(frozen=True)
class MapType:
    key: "DataType"
    value: "DataType"

    def __str__(self) -> str:
        return f"map<{self.key},{self.value}>"


@dataclass(frozen=True)
class Field:
    """A column of a table or a field of a struct. Two are equal if name and type are."""

    name: str
    type: "DataType"
    nullable: bool = field(default=True, compare=False)
    comment: str | None = field(default=None, compare=False)
    width: int | None = field(default=None, compare=False)
    """The n of a column that is a CHAR(n), whose strings are padded with spaces to that length."""


@dataclass(frozen=True)
class StructType:
    fields: tuple[Field, ...]

    def __str__(self) -> str:
        return "struct<" + ",".join(f"{f.name}:{f.type}" for f in self.fields) + ">"


DataType = (
    Primitive
    | DecimalType
    | IntervalType
    | TimeType
    | CollatedString
    | ArrayType
    | MapType
    | StructType
)
Schema = tuple[Field, ...]

VOID = Primitive("void")
BOOLEAN = Primitive("boolean")
TINYINT = Primitive("tinyint")
SMALLINT = Primitive("smallint")
INT = Primitive("int")
BIGINT = Primitive("bigint")
FLOAT = Primitive("float")
DOUBLE = Primitive("double")
STRING = Primitive("string")
BINARY = Primitive("binary")
DATE = Primitive("date")
TIMESTAMP = Primitive("timestamp")
TIMESTAMP_NTZ = Primitive("timestamp_ntz")
VARIANT = Primitive("variant")

INTEGRAL = (TINYINT, SMALLINT, INT, BIGINT)
FLOATING = (FLOAT, DOUBLE)


def nested_types(data_type: DataType) -> Iterator[DataType]:
    """The type itself, and every type inside it."""
    yield data_type
    match data_type:
        case ArrayType(element):
            yield from nested_types(element)
        case MapType(key, value):
            yield from nested_types(key)
            yield from nested_types(value)
        case StructType(fields):
            for member in fields:
                yield from nested_types(member.type)


def with_leaves(data_type: DataType, change: Callable[[DataType], DataType]) -> DataType:
    """The type with `change` applied to each type in it that holds no other."""
    match data_type:
        case ArrayType(element):
            return ArrayType(with_leaves(element, change))
        case MapType(key, value):
            return MapType(with_leaves(key, change), with_leaves(value, change))
        case StructType(fields):
            return StructType(tuple(replace(f, type=with_leaves(f.type, change)) for f in fields))
    return change(data_type)
