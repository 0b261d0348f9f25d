"""Avro container files, read by fastavro a block at a time."""

import zlib
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import IO, Any

from freshness_assets.ingest.decoding import decompressed
from freshness_assets.ingest.formats.parquet import ParquetLayout, staged
from freshness_assets.ingest.listing import LandedFile
from freshness_assets.ingest.scans import Malformed, OpenedFile, ReadContext
from freshness_assets.libraries import pyarrow
from freshness_assets.tables.calendars import calendar_of

_BATCH_ROWS = 20_000
_SYNC_BYTES = 16


def inspect(file: LandedFile, context: ReadContext) -> OpenedFile | None:
    from fastavro import block_reader

    from freshness_assets.ingest.formats.avro_types import AvroTypes

    content = decompressed(file.location, context.scratch)
    with content.open() as opened, content.open() as again:
        try:
            blocks = block_reader(opened, return_named_type=True)
            row = AvroTypes().row(blocks.writer_schema)
            schema, records = pyarrow.schema(row.arrow), map(row.convert, _records(blocks, again))
            batches = (
                pyarrow.RecordBatch.from_pylist(batch, schema)
                for batch in iter(lambda: list(islice(records, _BATCH_ROWS)), [])
            )
            copy = staged(file, schema, batches, context)
        except Malformed:
            raise
        except Exception as error:  # Damaged bytes can raise anything in the decoder or a codec.
            if getattr(error, "errno", None):
                raise
            cause = str(error).partition("\n")[0][:100] or "it ends too soon"
            raise Malformed(f"it is not a whole Avro file ({cause}).") from error
    assert isinstance(copy.layout, ParquetLayout)
    calendar = calendar_of({k.encode(): v.encode() for k, v in blocks.metadata.items()}, False)
    return replace(copy, layout=replace(copy.layout, calendar=calendar))


normalize = inspect


def _records(blocks: Any, content: IO[bytes]) -> Iterator[Any]:
    """fastavro skips the checksum of a Snappy block, and takes a cut in a count for the end."""
    end = None
    for block in blocks:
        end = block.offset + block.size
        if block.codec == "snappy":
            content.seek(end - _SYNC_BYTES - 4)
            if int.from_bytes(content.read(4)) != zlib.crc32(block.bytes_.getvalue()):
                raise ValueError("a block's checksum is wrong")
        yield from block
    if end is not None and end != content.seek(0, 2):
        raise EOFError
