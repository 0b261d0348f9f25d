"""Spark's data types. `str()` of one is Spark's name for it."""

from collections.abc import Iterator
from dataclasses import dataclass, field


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


@dataclass(frozen=True)
class StructType:
    fields: tuple[Field, ...]

    def __str__(self) -> str:
        return "struct<" + ",".join(f"{f.name}:{f.type}" for f in self.fields) + ">"


DataType = Primitive | DecimalType | IntervalType | ArrayType | MapType | StructType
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
