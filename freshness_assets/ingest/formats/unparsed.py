"""The formats `text` and `binaryFile`, whose rows are a file's lines or the whole file."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import IO, Any

from freshness_assets.definitions import types as t
from freshness_assets.ingest.decoding import bounded_lines, open_text
from freshness_assets.ingest.formats.parquet import staged
from freshness_assets.ingest.formats.records import RECORD_LIMIT
from freshness_assets.ingest.listing import LandedFile
from freshness_assets.ingest.options import ReadOptions
from freshness_assets.ingest.scans import OpenedFile, ReadContext
from freshness_assets.libraries import pyarrow

SCHEMAS = {
    "text": (t.Field("value", t.STRING),),
    "binaryFile": (
        t.Field("path", t.STRING),
        t.Field("modificationTime", t.TIMESTAMP),
        t.Field("length", t.BIGINT),
        t.Field("content", t.BINARY),
    ),
}
_BATCH_ROWS = 50_000


def inspect(file: LandedFile, context: ReadContext) -> OpenedFile | None:
    if context.options.format == "binaryFile":
        types = pyarrow.string(), pyarrow.timestamp("us", "UTC"), pyarrow.int64(), pyarrow.binary()
        schema = pyarrow.schema(
            zip((field.name for field in SCHEMAS["binaryFile"]), types, strict=True)
        )
        modified = datetime.fromtimestamp(file.modified_ns / 1e9, UTC)
        row = [file.path], [modified], [file.size], [file.location.read()]
        return _staged(file, schema, [row], context)
    name = context.options.schema[0].name if context.options.schema else "value"
    with open_text(file.location, context.options.encoding) as text:
        lines = _lines(text, context.options)
        batches = ((batch,) for batch in iter(lambda: list(islice(lines, _BATCH_ROWS)), []))
        return _staged(file, pyarrow.schema([(name, pyarrow.string())]), batches, context)


normalize = inspect


def _lines(text: IO[str], options: ReadOptions) -> Iterator[str]:
    if options.whole_text:
        return iter([text.read()])
    if separator := options.line_separator:
        return iter(text.read().removesuffix(separator).split(separator))
    return (line.rstrip("\r\n") for line in bounded_lines(text, RECORD_LIMIT))


def _staged(
    file: LandedFile, schema: Any, batches: Iterable[tuple[list[Any], ...]], context: ReadContext
) -> OpenedFile:
    rows = (pyarrow.record_batch(list(columns), schema=schema) for columns in batches)
    return staged(file, schema, rows, context)
