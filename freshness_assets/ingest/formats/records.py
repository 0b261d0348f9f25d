"""JSON files: one record to a line, records over several lines, or an array of records."""

import io
import json
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import IO, Any

import duckdb

from freshness_assets.definitions import types as t
from freshness_assets.duck.json_keys import repeats_keys
from freshness_assets.duck.json_numbers import marks_escaped, masked, unmasked
from freshness_assets.duck.text import Sql, literal, sql
from freshness_assets.ingest.decoding import (
    UNDECODED,
    blocks,
    bounded_lines,
    escaped,
    open_text,
    read_head,
    verify_checksum,
)
from freshness_assets.ingest.inference.widening import merged_shapes, pointer
from freshness_assets.ingest.listing import LandedFile
from freshness_assets.ingest.options import ReadOptions
from freshness_assets.ingest.scans import (
    CORRUPT_RECORD,
    FILE,
    Malformed,
    OpenedFile,
    RawColumn,
    RawScan,
    ReadContext,
    text_list,
)
from freshness_assets.storage.local import LocalLocation
from freshness_assets.storage.location import Location

RECORD_LIMIT = 16_000_000
DEPTH_LIMIT = 32
FIELD_LIMIT = 10_000

_DECORATION = re.compile(r"\s*(```\w*\s*|//.*\s*)")
_SCALARS = {"NULL": t.VOID, "BOOLEAN": t.BOOLEAN, "DOUBLE": t.DOUBLE, "VARCHAR": t.STRING}
_REPEATED_KEYS = "_record_with_repeated_keys"
_REPEATS_KEYS = repeats_keys(sql("json"))
_HAS_LONG_NUMBER = sql("regexp_matches(json, ':\\s*-?([\\d.]{{16}}|[\\d.]+[eE][-+]?\\d{{3}})')")
_TOO_WIDE = "Too many keys: "
_HALF, _ESCAPED_HALF = re.compile("[\ud800-\udfff]"), re.compile(r"\\u[dD][89a-fA-F]")
_BETWEEN_ITEMS = re.compile(r"[\s,]*")


@dataclass(frozen=True)
class JsonLayout:
    framing: str
    compression: str = "none"

    def scan(self, paths: Sql, files: Sequence[OpenedFile], context: ReadContext) -> RawScan:
        """Every record is looked at, so that no key can go unnoticed."""
        records = sql(
            "read_json_objects({}, format = {}, compression = {}, maximum_object_size = {},"
            " hive_partitioning = false)",
            *(paths, literal(self.framing), literal(self.compression), RECORD_LIMIT),
        )
        found = _profile(records, context)
        fields, exact = found.shape.fields, masked(sql("json"), spelling=True)
        context.require_few_columns(len(fields))
        pointers = text_list([pointer(field.name) for field in fields] or ["/"])
        select = sql(
            "SELECT file_index::BIGINT AS {file}, json, json_extract_string(json, {pointers}) AS v,"
            " json_extract({exact}, {pointers}) AS x FROM {records}",
            file=FILE,
            pointers=pointers,
            exact=exact,
            records=records,
        )
        columns = [_column(field, position, found) for position, field in enumerate(fields, 1)]
        if found.repeats_keys:
            whole = sql("CASE WHEN {} THEN json END", _REPEATS_KEYS)
            columns.append(RawColumn(_REPEATED_KEYS, whole, whole, t.STRING, unnamed=True))
        return RawScan(select, tuple(columns), None)


@dataclass(frozen=True)
class _JsonProfile:
    shape: t.StructType
    """Every key in the records, with types wide enough for all their values."""
    with_fractions: frozenset[str]
    """The keys below which there may be a number that DuckDB would round or respell."""
    repeats_keys: bool
    fits_doubles: bool
    """No number has too many digits, or too long an exponent, for a DOUBLE."""


def _column(field: t.Field, position: int, found: _JsonProfile) -> RawColumn:
    """`v` holds the values as DuckDB reads them, and `x`, which costs more, as they are written."""
    path, quick = literal(pointer(field.name)), sql("v[{}]", position)
    document = sql("nullif(json_extract(json, {}), 'null')", path)
    parsed = marks_escaped(sql("TRY_CAST({} AS JSON)", quick))
    column = RawColumn(
        field.name,
        quick,
        document,
        field.type,
        unnamed=not field.name.strip(),
        document=parsed if field.type != t.STRING else None,
        present=sql("json_exists(json, {})", path),
    )
    if field.name not in found.with_fractions:
        return column
    document = sql("nullif(x[{}], 'null')", position)
    text = sql(
        "invoke(lambda leaf: {}, json_extract_string({}, '$'))", unmasked(sql("leaf")), document
    )
    exact = sql("{}::JSON", unmasked(document))
    as_double = quick if field.type == t.DOUBLE and found.fits_doubles else None
    return replace(column, text=text, json=exact, document=document, as_double=as_double)


def inspect(file: LandedFile, context: ReadContext) -> OpenedFile | None:
    head = read_head(file.location)
    text = head.native_text(context.options.encoding)
    if not text or text.lstrip()[:1] not in ("{", "[") or context.options.line_separator:
        return normalize(file, context)
    framing = _framing(text)
    if framing != "array":
        verify_checksum(file.location, head)
    elif not _is_closed(file.location):
        return normalize(file, context)
    return OpenedFile(file, file.location, JsonLayout(framing, head.compression))


def normalize(file: LandedFile, context: ReadContext) -> OpenedFile | None:
    """A copy in UTF-8. Records that have a line each are checked, so a fault's line is named."""
    options, copy = context.options, context.scratch.new_file()
    with open_text(file.location, options.encoding, options.forgives) as text:
        start = text.read(1 << 16)
    lines = [line for line in io.StringIO(start) if not _DECORATION.fullmatch(line)]
    if not "".join(lines).strip() and len(start) < 1 << 16:
        return None
    by_line = options.line_separator or _has_a_record_to_a_line(lines)
    with (
        open_text(file.location, options.encoding, options.forgives and bool(by_line)) as text,
        copy.open("w", encoding="utf-8") as out,
    ):
        if by_line:
            out.writelines(record + "\n" for record in _records(text, options))
        else:
            shutil.copyfileobj(text, out)
    framing = "newline_delimited" if by_line else _framing(start)
    content = LocalLocation(str(copy))
    if framing == "array" and not _is_closed(content):
        raise Malformed("it is cut short: its JSON array is never closed.")
    return OpenedFile(file, content, JsonLayout(framing))


def _is_closed(array: Location) -> bool:
    """DuckDB takes an array that is cut after a comma for a whole one."""
    last = b""
    for block in blocks(array):
        last = block.rstrip()[-1:] or last
    return last == b"]"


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
        line = line.removeprefix("\ufeff").strip().removesuffix(",")
        if not line or _DECORATION.fullmatch(line):
            continue
        try:
            yield from _objects(line)
        except RecursionError:
            raise _too_deep() from None
        except ValueError as error:
            if options.mode == "PERMISSIVE":
                yield json.dumps({CORRUPT_RECORD: escaped(line)})
            elif options.mode != "DROPMALFORMED":
                cause = error.msg if isinstance(error, json.JSONDecodeError) else error
                raise Malformed(
                    f"line {number:,} is not a JSON record ({cause}): {line[:60]!r}\n"
                    "Correct it, or set mode => 'PERMISSIVE' to keep it in _corrupt_record."
                ) from error


def _objects(line: str) -> list[str]:
    if UNDECODED.search(line):
        raise ValueError("a byte is not text")
    value = json.loads(line)
    if _ESCAPED_HALF.search(line) and _HALF.search(json.dumps(value, ensure_ascii=False)):
        raise ValueError("a \\u escape is half of a character")
    if isinstance(value, dict):
        return [line.replace("\n", " ")]
    if isinstance(value, list) and all(isinstance(item, dict) for item in value):
        return list(_items(line.replace("\n", " "), len(value)))
    raise ValueError("Expecting an object")


def _items(array: str, count: int) -> Iterator[str]:
    """An array's items as they are written, since parsing and printing would round numbers."""
    decoder, end = json.JSONDecoder(), 1
    for _ in range(count):
        between = _BETWEEN_ITEMS.match(array, end)
        assert between
        _, end = decoder.raw_decode(array, between.end())
        yield array[between.end() : end]


def _profile(records: Sql, context: ReadContext) -> _JsonProfile:
    try:
        return _profile_all(records, context)
    except duckdb.InvalidInputException as error:
        if found := re.search(rf"{_TOO_WIDE}(\d+)", str(error)):
            context.require_few_columns(int(found[1]))
            raise _too_many_keys() from None
        raise


def _profile_all(records: Sql, context: ReadContext) -> _JsonProfile:
    # The time of json_structure grows with the square of an object's keys, so they are counted.
    result = context.connection.execute(
        sql(
            "SELECT DISTINCT CASE WHEN strlen(json) < 10000 THEN json_structure(json)"
            " WHEN len(json_keys(json)) > {columns} THEN error({mark} || len(json_keys(json)))"
            " WHEN list_max(list_transform(json_keys(json, '$..*'), lambda k: len(k))) > {keys}"
            " THEN error({mark} || 0) ELSE json_structure(json) END, {repeats}, {long} FROM {rows}",
            columns=context.most_columns,
            keys=FIELD_LIMIT,
            mark=literal(_TOO_WIDE),
            repeats=_REPEATS_KEYS,
            long=_HAS_LONG_NUMBER,
            rows=records,
        )
    )
    shape: t.DataType = t.StructType(())
    with_fractions, any_repeats, fits_doubles = set[str](), False, True
    while found := result.fetchmany(1000):
        shape = merged_shapes([shape, *(_record_shape(structure) for structure, *_ in found)])
        require_few_keys(shape)
        for structure, repeats, has_long_number in found:
            with_fractions.update(_keys_with_fractions(structure))
            any_repeats |= bool(repeats)
            fits_doubles &= not has_long_number
    shape = _in_key_order(shape)
    assert isinstance(shape, t.StructType)
    return _JsonProfile(shape, frozenset(with_fractions), any_repeats, fits_doubles)


def require_few_keys(shape: t.DataType) -> None:
    if sum(1 for _ in t.nested_types(shape)) > FIELD_LIMIT:
        raise _too_many_keys()


def _too_many_keys() -> Malformed:
    return Malformed(
        f"its records have more than the limit of {FIELD_LIMIT:,} different keys.\n"
        "Read it with format => 'text', and take it apart in the query."
    )


def _keys_with_fractions(structure: str) -> list[str]:
    members = json.loads(structure)
    if not isinstance(members, dict):
        return []
    return [key for key, kind in members.items() if re.search("DOUBLE|JSON", str(kind))]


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
