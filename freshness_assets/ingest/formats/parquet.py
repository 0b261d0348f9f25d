"""Parquet files, which state their own types."""

import errno
import re
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from freshness_assets.definitions import types as t
from freshness_assets.duck.map_keys import has_maps, repeats_map_keys, with_last_values
from freshness_assets.duck.text import Sql, joined, literal, sql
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
from freshness_assets.libraries import pq, pyarrow
from freshness_assets.storage.local import LocalLocation
from freshness_assets.storage.location import Location
from freshness_assets.tables.calendars import Calendar, calendar_of, rebased_date, rebased_timestamp
from freshness_assets.tables.snapshot import StoredField, parts_of
from freshness_assets.tables.stored_values import Conversion, Leaf
from freshness_assets.tables.variant_encoding import variant_json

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
# In Thrift's compact encoding, a page header has a fourth integer only if it has a checksum.
_PAGE_WITH_CHECKSUM = re.compile(rb"PAR1(\x15[\x80-\xff]*[\x00-\x7f]){4}")
# Arrow tells of a group's annotation only when it prints the schema.
_VARIANT_GROUP = re.compile(r"group field_id=-?\d+ (.*) \(Variant\(")


@dataclass(frozen=True)
class ParquetLayout:
    fields: t.Schema
    calendar: Calendar

    def scan(self, paths: Sql, files: Sequence[OpenedFile], context: ReadContext) -> RawScan:
        values, columns, rescued = [], [], []
        leaves: dict[t.DataType, Leaf] = {t.TIMESTAMP: self._instant, t.TIMESTAMP_NTZ: _wall_clock}
        leaves[t.VARIANT] = lambda value: variant_json(value, annotated=True)
        if self.calendar.legacy_dates:
            leaves[t.DATE] = rebased_date
        exact = Conversion(leaves, storing=False)
        # By position, since a column may be called file_index, or have no name.
        stored = [sql("stored{}", index) for index in range(len(self.fields))]
        for index, field in enumerate(self.fields):
            name, value = sql("v{}", index), stored[index]
            title = field.name or f"_c{index}"
            if has_maps(field.type):
                repeats, whole = repeats_map_keys(value, field.type), sql("whole{}", index)
                values.append(sql("CASE WHEN {} THEN to_json({}) END AS {}", repeats, value, whole))
                text = sql("{}::VARCHAR", whole)
                rescued.append(RawColumn(title, text, whole, t.STRING, unnamed=True))
                distinct = with_last_values(value, field.type)
                value = sql("(CASE WHEN {} THEN {} ELSE {} END)", repeats, distinct, value)
            value = exact.of(value, field.type, _stored(field))
            values.append(sql("{} AS {}", cast(value, field.type), name))
            columns.append(RawColumn.of_value(title, name, field.type))
        select = sql(
            "SELECT file_index::BIGINT AS {}, {}"
            " FROM read_parquet({}, hive_partitioning = false, can_have_nan = true) files({})",
            *(FILE, joined(values), paths, joined(stored)),
        )
        return RawScan(select, (*columns, *rescued), written_whole=True)

    def _instant(self, value: Sql) -> Sql:
        """A cast would round nanoseconds, and take Spark's INT96, which is UTC, for local time."""
        value = sql(
            "CASE typeof({0}) WHEN 'TIMESTAMP' THEN make_timestamptz(epoch_us({0}::TIMESTAMP))"
            " WHEN 'TIMESTAMPTZ_NS'"
            " THEN make_timestamptz(epoch_us(make_timestamp_ns(epoch_ns({0}))))"
            " ELSE {0}::TIMESTAMPTZ END",
            value,
        )
        legacy = self.calendar.legacy_timestamps
        return rebased_timestamp(value, self.calendar.zone) if legacy else value


def _wall_clock(value: Sql) -> Sql:
    """Nanoseconds are cut, where a cast would round them."""
    return sql("coalesce(make_timestamp(epoch_us({0})), {0}::TIMESTAMP)", value)


def _stored(field: t.Field) -> StoredField:
    return StoredField(field.name, children=tuple(map(_stored, parts_of(field.type))))


def inspect(file: LandedFile, context: ReadContext) -> OpenedFile | None:
    content, start = file.location, file.location.read_range(0, min(file.size, 32))
    if not start.startswith(b"PAR1"):
        return normalize(file, context)
    with _parquet_file(content) as parquet:
        if any((leaf.precision or 0) > 38 for leaf in parquet.schema):
            return normalize(file, context)
        layout = _layout(parquet, context)
        if _PAGE_WITH_CHECKSUM.match(start):
            # DuckDB does not look at checksums.
            deque(parquet.iter_batches(), maxlen=0)
    return OpenedFile(file, content, layout)


def normalize(file: LandedFile, context: ReadContext) -> OpenedFile | None:
    """Some writers' files that DuckDB refuses can be read by Arrow."""
    with _parquet_file(decompressed(file.location, context.scratch)) as parquet:
        layout = _layout(parquet, context)
        if t.VARIANT in t.nested_types(t.StructType(layout.fields)):
            raise Malformed(
                "it has a VARIANT column, and is in an archive or in a form that must be copied "
                "to be read.\nLand it unpacked, or write it again with Spark or DuckDB."
            )
        return replace(
            staged(file, parquet.schema_arrow, parquet.iter_batches(), context), layout=layout
        )


def staged(
    file: LandedFile,
    schema: "pyarrow.Schema",
    batches: Iterable["pyarrow.RecordBatch"],
    context: ReadContext,
) -> OpenedFile:
    """A temporary Parquet file with the rows of a file that DuckDB cannot read itself."""
    context.require_few_columns(len(schema))
    copy, schema = (
        context.scratch.new_file(),
        pyarrow.schema(with_leaves(f, _readable) for f in schema),
    )
    with pq.ParquetWriter(copy, schema) as writer:
        for batch in batches:
            writer.write_batch(batch.cast(schema))
    content = LocalLocation(str(copy))
    with _parquet_file(content) as parquet:
        return OpenedFile(file, content, _layout(parquet, context))


@contextmanager
def _parquet_file(content: Location) -> Iterator["pq.ParquetFile"]:
    try:
        with content.open() as opened:
            # In nanoseconds, the default for INT96, the year 9999 would wrap around.
            yield pq.ParquetFile(
                opened, coerce_int96_timestamp_unit="us", page_checksum_verification=True
            )
    except (pyarrow.ArrowException, OSError) as error:
        if getattr(error, "errno", None) in (errno.ENOENT, errno.ENOSPC):
            raise
        raise _damaged(error) from error


def _layout(parquet: "pq.ParquetFile", context: ReadContext) -> ParquetLayout:
    schema = parquet.schema_arrow
    context.require_few_columns(len(schema))
    int96 = [leaf.physical_type == "INT96" for leaf in parquet.schema]
    in_turn = iter(int96)
    fields = tuple(t.Field(field.name, spark_type(field.type, in_turn)) for field in schema)
    structs = [s for f in fields for s in t.nested_types(f.type) if isinstance(s, t.StructType)]
    _require_distinct_names(fields, "columns")
    for struct in structs:
        _require_distinct_names(struct.fields, "fields of a struct")
        if not all(field.name for field in struct.fields):
            raise Malformed("a field of a struct has no name.")
    if structs:
        fields = _fields_with_variants(fields, _VARIANT_GROUP.findall(str(parquet.schema)))
    return ParquetLayout(fields, calendar_of(parquet.metadata.metadata or {}, any(int96)))


def _require_distinct_names(fields: t.Schema, kind: str) -> None:
    for name, count in Counter(field.name.lower() for field in fields).most_common(1):
        if count > 1:
            raise Malformed(f"it has two {kind} named {literal(name)}.")


def _with_variants(name: str, data_type: t.DataType, annotated: Collection[str]) -> t.DataType:
    """Arrow gives the struct that encodes a VARIANT. `annotated` are the names of such groups."""
    match data_type:
        case t.StructType(fields):
            others = {f.name: f.type for f in fields if f.name not in ("value", "typed_value")}
            if name in annotated and others == {"metadata": t.BINARY}:
                return t.VARIANT
            return t.StructType(_fields_with_variants(fields, annotated))
        case t.ArrayType(element):
            return t.ArrayType(_with_variants("element", element, annotated))
        case t.MapType(key, value):
            return t.MapType(key, _with_variants("value", value, annotated))
    return data_type


def _fields_with_variants(fields: t.Schema, annotated: Collection[str]) -> t.Schema:
    return tuple(replace(f, type=_with_variants(f.name, f.type, annotated)) for f in fields)


def _is_too_precise(arrow: "pyarrow.DataType") -> bool:
    """Whether it is a decimal of more than 38 digits, which DuckDB would read as a DOUBLE."""
    return pyarrow.types.is_decimal(arrow) and arrow.precision > 38


def _readable(leaf: "pyarrow.DataType") -> "pyarrow.DataType":
    return pyarrow.string() if _is_too_precise(leaf) else leaf


def with_leaves(
    field: "pyarrow.Field", change: Callable[["pyarrow.DataType"], "pyarrow.DataType"]
) -> "pyarrow.Field":
    """The field with `change` applied to each type in it that holds no other."""
    kind = field.type
    if pyarrow.types.is_map(kind):
        kind = pyarrow.map_(*(with_leaves(f, change) for f in (kind.key_field, kind.item_field)))
    elif pyarrow.types.is_struct(kind):
        kind = pyarrow.struct(with_leaves(member, change) for member in kind)
    elif pyarrow.types.is_list(kind):
        kind = pyarrow.list_(with_leaves(kind.value_field, change))
    else:
        kind = change(kind)
    return field.with_type(kind)


def _damaged(error: Exception) -> Malformed:
    cause = str(error).splitlines()[0].partition(". ")[0]
    return Malformed(f"it is not a whole Parquet file ({cause}).")


def spark_type(arrow: "pyarrow.DataType", are_int96: Iterator[bool] | None = None) -> t.DataType:
    """What Spark has no type for, such as a time of day, is read as text.

    `are_int96` tells, for each Parquet column within it in turn, whether it is Spark's old
    encoding of an instant.
    """
    if pyarrow.types.is_dictionary(arrow):
        return spark_type(arrow.value_type, are_int96)
    if pyarrow.types.is_map(arrow):
        key = spark_type(arrow.key_type, are_int96)
        return t.MapType(key, spark_type(arrow.item_type, are_int96))
    if pyarrow.types.is_struct(arrow):
        return t.StructType(tuple(t.Field(f.name, spark_type(f.type, are_int96)) for f in arrow))
    if pyarrow.types.is_nested(arrow):
        return t.ArrayType(spark_type(arrow.value_type, are_int96))
    is_int96 = are_int96 is not None and next(are_int96, False)
    if pyarrow.types.is_timestamp(arrow):
        return t.TIMESTAMP if arrow.tz or is_int96 else t.TIMESTAMP_NTZ
    if pyarrow.types.is_decimal(arrow):
        return t.STRING if _is_too_precise(arrow) else t.DecimalType(arrow.precision, arrow.scale)
    if pyarrow.types.is_uint64(arrow):
        return t.DecimalType(20, 0)
    if pyarrow.types.is_duration(arrow):
        return t.BIGINT
    return t.BINARY if "binary" in str(arrow) else _PRIMITIVES.get(str(arrow), t.STRING)
