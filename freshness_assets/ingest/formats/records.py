"""JSON files: one record to a line, records over several lines, or an array of records."""

import json
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

from freshness_assets.compiler.scalars.kinds import has_long_decimals
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, literal, sql
from freshness_assets.ingest.decoding import bounded_lines, open_text, read_head
from freshness_assets.ingest.inference.widening import merged_shapes, pointer
from freshness_assets.ingest.listing import LandedFile
from freshness_assets.ingest.options import ReadOptions
from freshness_assets.ingest.scans import (
    FILE,
    Malformed,
    OpenedFile,
    RawColumn,
    RawScan,
    ReadContext,
    text_list,
)
from freshness_assets.storage.local import LocalLocation

RECORD_LIMIT = 16_000_000
DEPTH_LIMIT = 32
FIELD_LIMIT = 10_000

_DECORATION = re.compile(r"\s*(```\w*\s*|//.*\s*)")
_SCALARS = {"NULL": t.VOID, "BOOLEAN": t.BOOLEAN, "DOUBLE": t.DOUBLE, "VARCHAR": t.STRING}
_LONG_NUMBER = r'((?:"(?:[^"\\]|\\.)*"|[^"])*?)(-?\d[\d.]{16,}(?:[eE][-+]?\d+)?)'


@dataclass(frozen=True)
class JsonLayout:
    framing: str
    compression: str = "none"

    def scan(self, paths: Sql, context: ReadContext) -> RawScan:
        """Every record is looked at, so that no key can go unnoticed."""
        records = sql(
            "read_json_objects({}, format = {}, compression = {}, maximum_object_size = {},"
            " hive_partitioning = false)",
            *(paths, literal(self.framing), literal(self.compression), RECORD_LIMIT),
        )
        fields = _shape(records, context).fields
        record = _with_exact_numbers() if _needs_exact_numbers(context.options) else sql("json")
        select = sql(
            "SELECT file_index::BIGINT AS {}, json, json_extract_string({}, {}) AS v FROM {}",
            *(FILE, record, text_list([pointer(f.name) for f in fields] or ["/"]), records),
        )
        columns = (
            RawColumn(
                field.name,
                sql("v[{}]", position),
                sql("nullif(json_extract(json, {}), 'null')", literal(pointer(field.name))),
                field.type,
                unnamed=not field.name.strip(),
            )
            for position, field in enumerate(fields, 1)
        )
        return RawScan(select, tuple(columns), None)


def inspect(file: LandedFile, context: ReadContext) -> OpenedFile | None:
    head = read_head(file.location)
    text = head.native_text(context.options.encoding)
    if not text or text.lstrip()[:1] not in ("{", "[") or context.options.line_separator:
        return normalize(file, context)
    return OpenedFile(file, file.location, JsonLayout(_framing(text), head.compression))


def normalize(file: LandedFile, context: ReadContext) -> OpenedFile | None:
    """A copy in UTF-8. Records that have a line each are checked, so a fault's line is named."""
    options, copy = context.options, context.scratch.new_file()
    with open_text(file.location, options.encoding) as text:
        start = text.read(1 << 16)
    lines = [line for line in start.splitlines(True) if not _DECORATION.fullmatch(line)]
    if not "".join(lines).strip() and len(start) < 1 << 16:
        return None
    by_line = options.line_separator or _has_a_record_to_a_line(lines)
    with (
        open_text(file.location, options.encoding) as text,
        copy.open("w", encoding="utf-8") as out,
    ):
        if by_line:
            out.writelines(record + "\n" for record in _records(text, options))
        else:
            shutil.copyfileobj(text, out)
    framing = "newline_delimited" if by_line else _framing(start)
    return OpenedFile(file, LocalLocation(str(copy)), JsonLayout(framing))


def _framing(start: str) -> str:
    start = start.lstrip()
    if start.startswith("["):
        return "array"
    return "newline_delimited" if _is_json(start.partition("\n")[0]) else "unstructured"


def _has_a_record_to_a_line(lines: list[str]) -> bool:
    """A damaged first line does not hide that the others are whole records."""
    filled = [line.rstrip().removesuffix(",") for line in lines if line.strip()]
    if len(filled) == 1:
        return filled[0].lstrip()[0] != "[" or len(filled[0]) < 1 << 15
    opens_array = bool(filled) and filled[0].lstrip().startswith("[") and not _is_json(filled[0])
    return not opens_array and any(line[0] in "{[" and _is_json(line) for line in filled[:3])


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _records(text: IO[str], options: ReadOptions) -> Iterator[str]:
    separator = options.line_separator
    own_separator = separator and separator.strip("\r\n")
    lines = text.read().split(separator) if own_separator else bounded_lines(text, RECORD_LIMIT)
    for number, line in enumerate(lines, 1):
        line = line.strip().removesuffix(",")
        if not line or _DECORATION.fullmatch(line):
            continue
        try:
            yield from _objects(line)
        except RecursionError:
            raise _too_deep() from None
        except ValueError as error:
            if options.mode == "PERMISSIVE":
                yield json.dumps({"_corrupt_record": line})
            elif options.mode != "DROPMALFORMED":
                cause = error.msg if isinstance(error, json.JSONDecodeError) else error
                raise Malformed(
                    f"line {number:,} is not a JSON record ({cause}): {line[:60]!r}\n"
                    "Correct it, or set mode => 'PERMISSIVE' to keep it in _corrupt_record."
                ) from error


def _objects(line: str) -> list[str]:
    value = json.loads(line)
    if isinstance(value, dict):
        return [line.replace("\n", " ")]
    if isinstance(value, list) and all(isinstance(item, dict) for item in value):
        return [json.dumps(item) for item in value]
    raise ValueError("Expecting an object")


def _shape(records: Sql, context: ReadContext) -> t.StructType:
    """A struct of every key in the records, with types wide enough for all their values."""
    result = context.connection.execute(
        sql("SELECT DISTINCT json_structure(json) FROM {}", records)
    )
    shapes: list[t.DataType] = [t.StructType(())]
    while found := result.fetchmany(1000):
        shapes = [merged_shapes(shapes + [_record_shape(structure) for (structure,) in found])]
        if sum(1 for _ in t.nested_types(shapes[0])) > FIELD_LIMIT:
            raise Malformed(
                f"its records have more than the limit of {FIELD_LIMIT:,} different keys.\n"
                "Read it with format => 'text', and take it apart with from_json."
            )
    shape = _in_key_order(shapes[0])
    assert isinstance(shape, t.StructType)
    return shape


def _in_key_order(shape: t.DataType) -> t.DataType:
    """The type with the fields of each struct in alphabetical order, as Spark infers them."""
    match shape:
        case t.StructType(fields):
            ordered = sorted(fields, key=lambda field: field.name)
            return t.StructType(tuple(t.Field(f.name, _in_key_order(f.type)) for f in ordered))
        case t.ArrayType(element):
            return t.ArrayType(_in_key_order(element))
    return shape


def _record_shape(structure: str) -> t.DataType:
    try:
        shape = _parsed_shape(json.loads(structure), 1)
    except RecursionError:
        raise _too_deep() from None
    if shape != t.VOID and not isinstance(shape, t.StructType):
        raise Malformed("it holds a value that is not a JSON object, so it has no columns.")
    return shape


def _parsed_shape(structure: Any, depth: int) -> t.DataType:
    """DuckDB says "JSON" both for an empty object and for array elements of mixed kinds."""
    if isinstance(structure, str):
        return t.StructType(()) if structure == "JSON" else _SCALARS.get(structure, t.BIGINT)
    if depth > DEPTH_LIMIT:
        raise _too_deep()
    if isinstance(structure, list):
        mixed = structure[0] == "JSON"
        return t.ArrayType(t.STRING if mixed else _parsed_shape(structure[0], depth + 1))
    fields = (t.Field(key, _parsed_shape(value, depth + 1)) for key, value in structure.items())
    return t.StructType(tuple(fields))


def _too_deep() -> Malformed:
    return Malformed(f"its records are nested deeper than the limit of {DEPTH_LIMIT} levels.")


def _needs_exact_numbers(options: ReadOptions) -> bool:
    return has_long_decimals(t.StructType((*(options.schema or ()), *options.hints)))


def _with_exact_numbers() -> Sql:
    """The record with long numbers in quotes, since DuckDB's parser would round them to doubles.

    The number added at the end makes each match start where the last ended, outside any string.
    """
    return sql(
        "left(regexp_replace(json::VARCHAR || ' 00000000000000000', {}, '\\1\"\\2\"', 'g'), -20)",
        literal(_LONG_NUMBER),
    )
