"""XML files: each `rowTag` element is a record, which is copied as a line of JSON."""

import codecs
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce
from itertools import chain

from freshness_assets.compiler.xml.inference import XmlShape, merged_xml_types
from freshness_assets.compiler.xml.parsing import (
    XmlError,
    XmlParser,
    XmlRecord,
    XmlStyle,
    parse_record,
)
from freshness_assets.definitions import types as t
from freshness_assets.duck.json_numbers import marks_escaped
from freshness_assets.duck.text import Sql, literal, sql
from freshness_assets.ingest.decoding import HEAD_BYTES, escaped, open_text, read_head
from freshness_assets.ingest.formats.records import RECORD_LIMIT, require_few_keys
from freshness_assets.ingest.inference.nested_times import with_nested_times
from freshness_assets.ingest.inference.text_forms import (
    ADDRESS_PATTERN,
    COMMA_PATTERN,
    GROUPED_PATTERN,
    LIST_PATTERN,
)
from freshness_assets.ingest.inference.widening import pointer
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

_DECLARATION = re.compile(r"\s*(<\?xml\s[^>]*\?>)?")
_DECLARED_ENCODING = re.compile(rb"""\s*<\?xml\s[^>]*encoding\s*=\s*["']([\w.-]+)""")
_ADDED_ROOT = "freshness.file"
_NUMBERS_BY_DECIMAL_COMMA: dict[bool | None, re.Pattern[str]] = {
    True: re.compile(f"(?!{ADDRESS_PATTERN}$){COMMA_PATTERN}", re.ASCII),
    False: re.compile(f"(?!{LIST_PATTERN}$){GROUPED_PATTERN}", re.ASCII),
}


@dataclass(frozen=True)
class XmlLayout:
    """Files of any shapes are read by one scan."""

    shape: t.DataType = field(compare=False)

    def scan(self, paths: Sql, files: Sequence[OpenedFile], context: ReadContext) -> RawScan:
        tag = context.options.value_tag
        shapes = {file.layout.shape for file in files if isinstance(file.layout, XmlLayout)}
        shape = reduce(lambda left, right: merged_xml_types(left, right, tag), shapes)
        assert isinstance(shape, t.StructType)
        records = sql(
            "read_json_objects({}, format = 'newline_delimited', compression = 'none',"
            " maximum_object_size = {}, hive_partitioning = false)",
            *(paths, 2 * RECORD_LIMIT),
        )
        shape = with_nested_times(shape, records, context)
        pointers = [pointer(member.name) for member in shape.fields]
        select = sql(
            "SELECT file_index::BIGINT AS {}, json_extract(json, {}) AS v FROM {}",
            *(FILE, text_list(pointers or ["/"]), records),
        )
        columns = []
        for position, member in enumerate(shape.fields, 1):
            value = sql("nullif(v[{}], 'null')", position)
            text = sql("json_extract_string({}, {})", value, literal("$"))
            document = marks_escaped(value)
            columns.append(RawColumn(member.name, text, value, member.type, document=document))
        return RawScan(select, tuple(columns), None, tag)


def inspect(file: LandedFile, context: ReadContext) -> OpenedFile | None:
    options = context.options
    if not options.row_tag:
        raise Malformed("it is XML.\nName the element that holds a row, as in rowTag => 'book'.")
    try:
        return _copy(file, _records(file, options), context)
    except XmlError as error:
        if not options.forgives:
            raise Malformed(str(error)) from error
        return _copy(file, _each_record_alone(file, options, error), context)


normalize = inspect


def _copy(
    file: LandedFile, records: Iterator[XmlRecord], context: ReadContext
) -> OpenedFile | None:
    options = context.options
    shape = XmlShape(options.value_tag, _NUMBERS_BY_DECIMAL_COMMA.get(options.decimal_comma))
    copy, is_empty = context.scratch.new_file(), True
    with copy.open("w", encoding="utf-8") as out:
        for record in records:
            if shape.add(record):
                _require_few_names(shape.type, context)
            out.write(json.dumps(record, ensure_ascii=False) + "\n")
            is_empty = False
    _require_few_names(shape.type, context)
    return None if is_empty else OpenedFile(file, LocalLocation(str(copy)), XmlLayout(shape.type))


def _require_few_names(shape: t.DataType, context: ReadContext) -> None:
    assert isinstance(shape, t.StructType)
    context.require_few_columns(len(shape.fields))
    require_few_keys(shape)


def _records(file: LandedFile, options: ReadOptions) -> Iterator[XmlRecord]:
    parser, found = XmlParser(_style(options)), False
    with open_text(file.location, _encoding(file, options), options.forgives) as text:
        start = text.read(HEAD_BYTES)
        start = _DECLARATION.sub(lambda old: "\n" * old[0].count("\n"), start, 1)
        pieces = chain([start], iter(lambda: text.read(1 << 20), ""))
        if "<!DOCTYPE" not in start:
            # Rows may follow one another with no root around them.
            pieces = chain([f"<{_ADDED_ROOT}>"], pieces, [f"</{_ADDED_ROOT}>"])
        for record in parser.records(pieces):
            found = True
            yield record
    if not found:
        _require_no_other_rows(parser.outside, options.row_tag or "")


def _require_no_other_rows(elements: dict[str, int], row_tag: str) -> None:
    """A file without rows is whole. One with rows of another name must not count as loaded."""
    names = [name for name in elements if name != _ADDED_ROOT]
    if not names:
        raise Malformed("it holds no XML element.")
    alike = [n for n in names if n.rpartition(":")[2].lower() == row_tag.rpartition(":")[2].lower()]
    if others := alike or [name for name in names if elements[name] > 1]:
        raise Malformed(f"it has no element <{row_tag}>.\nDid you mean rowTag => '{others[0]}'?")


def _each_record_alone(
    file: LandedFile, options: ReadOptions, fault: XmlError
) -> Iterator[XmlRecord]:
    """The records of a file that is not well-formed, so that a broken one costs only itself."""
    with open_text(file.location, _encoding(file, options), lenient=True) as opened:
        text = re.sub(r"(?s)<!--.*?(-->|\Z)", "", opened.read())
    style = _style(options)
    tag = re.escape(style.row_tag or "")
    if style.ignore_namespace:
        tag = r"(?:[\w.-]+:)?" + tag.rpartition(":")[2]
    pieces = re.split(rf"(?=<{tag}[\s/>])", text)[1:]
    if not pieces or not re.search(rf"</{tag}\s*>|<{tag}(\s[^<>]*)?/>", pieces[-1]):
        # Its end is missing, and more may yet be written.
        raise Malformed(str(fault))
    for piece in pieces:
        whole = re.match(rf"(?s)<{tag}(\s[^<>]*)?/>|.*?</{tag}\s*>", piece)
        record = whole[0] if whole else piece.rstrip()
        try:
            yield parse_record(record, style)
        except XmlError:
            if options.mode == "PERMISSIVE":
                yield {CORRUPT_RECORD: escaped(record)}


def _style(options: ReadOptions) -> XmlStyle:
    return XmlStyle(
        options.row_tag,
        options.attribute_prefix,
        options.value_tag,
        options.exclude_attributes,
        options.ignore_namespace,
        options.trim_xml,
        options.null_value or "",
    )


def _encoding(file: LandedFile, options: ReadOptions) -> str | None:
    """The option, or a legacy encoding that the file declares. A declared UTF is often stale."""
    declared = _DECLARED_ENCODING.match(read_head(file.location).data)
    if options.encoding or not declared or declared[1].lower().startswith(b"utf"):
        return options.encoding
    with suppress(LookupError):
        b"  ".decode(declared[1].decode(), "ignore")
        return codecs.lookup(declared[1].decode()).name
    raise Malformed(f"it declares the unknown encoding {declared[1].decode()}.\nSet encoding.")
