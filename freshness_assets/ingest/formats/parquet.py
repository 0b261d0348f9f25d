"""Parquet files, which state their own types."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from freshness_assets.compiler.scalars.kinds import is_atomic
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, identifier, joined, literal, sql
from freshness_assets.duck.types import cast
from freshness_assets.ingest.decoding import decompressed
from freshness_assets.ingest.listing import LandedFile
from freshness_assets.ingest.scans import (
    FILE,
    Malformed,
    OpenedFile,
    RawColumn,
    RawScan,
    ReadContext,
)
from freshness_assets.storage.location import Location

if TYPE_CHECKING:
    import pyarrow

_PRIMITIVES = {
    "null": t.VOID,
    "bool": t.BOOLEAN,
    "int8": t.TINYINT,
    "int16": t.SMALLINT,
    "int32": t.INT,
    "int64": t.BIGINT,
    "uint8": t.SMALLINT,
    "uint16": t.INT,
    "uint32": t.BIGINT,
    "halffloat": t.FLOAT,
    "float": t.FLOAT,
    "double": t.DOUBLE,
    "date32[day]": t.DATE,
    "date64[ms]": t.DATE,
}


@dataclass(frozen=True)
class ParquetLayout:
    fields: t.Schema
    instants: frozenset[str] = frozenset()
    """The columns in Spark's old INT96 encoding, which is in UTC without saying so."""

    def scan(self, paths: Sql, context: ReadContext) -> RawScan:
        values, columns = [], []
        for index, field in enumerate(self.fields):
            value, name = identifier(field.name), sql("v{}", index)
            if field.name in self.instants:
                value = sql("timezone('UTC', {}::TIMESTAMP)", value)
            values.append(sql("{} AS {}", cast(value, field.type), name))
            as_json = sql("to_json({})", name)
            text = sql("{}::VARCHAR", name if is_atomic(field.type) else as_json)
            columns.append(RawColumn(field.name, text, as_json, field.type, name))
        select = sql(
            "SELECT file_index::BIGINT AS {}, {}"
            " FROM read_parquet({}, hive_partitioning = false, can_have_nan = true)",
            *(FILE, joined(values), paths),
        )
        return RawScan(select, tuple(columns))


def inspect(file: LandedFile, context: ReadContext) -> OpenedFile | None:
    plain = file.location.read_range(0, 4) == b"PAR1"
    return source_of(file, file.location if plain else decompressed(file.location, context.scratch))


def normalize(file: LandedFile, context: ReadContext) -> OpenedFile | None:
    """Some writers' files that DuckDB refuses can be read by Arrow."""
    import pyarrow.parquet

    content, copy = decompressed(file.location, context.scratch), context.scratch.new_file()
    try:
        original = pyarrow.parquet.ParquetFile(content.url)
        with pyarrow.parquet.ParquetWriter(copy, original.schema_arrow) as writer:
            for batch in original.iter_batches():
                writer.write_batch(batch)
    except (pyarrow.ArrowException, OSError) as error:
        raise _damaged(error) from error
    return source_of(file, type(content)(str(copy)))


def source_of(file: LandedFile, content: Location) -> OpenedFile:
    import pyarrow.parquet

    try:
        with content.open() as opened:
            footer = pyarrow.parquet.ParquetFile(opened)
            schema, leaves = footer.schema_arrow, list(footer.schema)
    except FileNotFoundError:
        raise
    except (pyarrow.ArrowException, OSError) as error:
        raise _damaged(error) from error
    names = [name.lower() for name in schema.names]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise Malformed(f"it has two columns named {literal(repeated)}.")
    instants = frozenset(leaf.path for leaf in leaves if leaf.physical_type == "INT96")
    fields = (
        t.Field(field.name, t.TIMESTAMP if field.name in instants else spark_type(field.type))
        for field in schema
    )
    return OpenedFile(file, content, ParquetLayout(tuple(fields), instants))


def _damaged(error: Exception) -> Malformed:
    cause = str(error).splitlines()[0].partition(". ")[0]
    return Malformed(f"it is not a whole Parquet file ({cause}).")


def spark_type(arrow: "pyarrow.DataType") -> t.DataType:
    """What Spark has no type for, such as a time of day, is read as text."""
    from pyarrow import types

    if types.is_dictionary(arrow):
        return spark_type(arrow.value_type)
    if types.is_timestamp(arrow):
        return t.TIMESTAMP if arrow.tz else t.TIMESTAMP_NTZ
    if types.is_decimal(arrow):
        return t.DecimalType(arrow.precision, arrow.scale) if arrow.precision <= 38 else t.DOUBLE
    if types.is_uint64(arrow):
        return t.DecimalType(20, 0)
    if types.is_duration(arrow):
        return t.BIGINT
    if types.is_map(arrow):
        return t.MapType(spark_type(arrow.key_type), spark_type(arrow.item_type))
    if types.is_struct(arrow):
        return t.StructType(tuple(t.Field(field.name, spark_type(field.type)) for field in arrow))
    if types.is_nested(arrow):
        return t.ArrayType(spark_type(arrow.value_type))
    return t.BINARY if "binary" in str(arrow) else _PRIMITIVES.get(str(arrow), t.STRING)
