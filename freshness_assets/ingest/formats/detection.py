"""Which module reads a file, by the `format` option or else by the file's name and content."""

import re
from typing import Protocol

from freshness_assets.ingest.decoding import COMPRESSED_NAME, read_head
from freshness_assets.ingest.formats import (
    avro,
    delimited,
    excel,
    orc,
    parquet,
    records,
    unparsed,
    xml,
)
from freshness_assets.ingest.listing import LandedFile
from freshness_assets.ingest.scans import Malformed, OpenedFile, ReadContext


class FileFormat(Protocol):
    """Both functions raise `Malformed`, and return None for a file that holds nothing."""

    def inspect(self, file: LandedFile, context: ReadContext) -> OpenedFile | None:
        """Look at as little of the file as will do."""

    def normalize(self, file: LandedFile, context: ReadContext) -> OpenedFile | None:
        """Go through all of a file that DuckDB refused."""


_FORMATS: dict[str, FileFormat] = {
    "csv": delimited,
    "json": records,
    "parquet": parquet,
    "xml": xml,
    "avro": avro,
    "orc": orc,
    "excel": excel,
    "text": unparsed,
    "binaryFile": unparsed,
}
_EXTENSIONS = {
    **dict.fromkeys(("csv", "tsv", "psv", "tab"), "csv"),
    **dict.fromkeys(("json", "jsonl", "ndjson"), "json"),
    **dict.fromkeys(("parquet", "parq", "pq"), "parquet"),
    **dict.fromkeys(("xlsx", "xlsm", "xlsb", "xls", "ods"), "excel"),
    **dict.fromkeys(("txt", "text", "log"), "text"),
    **{name: name for name in ("xml", "avro", "orc")},
}
_STARTS = {b"PAR1": "parquet", b"Obj\x01": "avro", b"<": "xml", b"{": "json", b"[": "json"}
_OTHER_CODECS = re.compile(r"\.(deflate|snappy|lz4|lzo)$", re.IGNORECASE)


def format_of(file: LandedFile, context: ReadContext) -> FileFormat:
    name = context.options.format or _detected(file, context)
    if name in ("csv", "json", "xml", "text") and (codec := _OTHER_CODECS.search(file.name)):
        # Such bytes have no mark of their own, and some would pass for text.
        raise Malformed(
            f"its name says that it is compressed with {codec[1]}, which is not supported.\n"
            "Have it written with gzip, zstd, bzip2 or xz."
        )
    return _FORMATS[name]


def _detected(file: LandedFile, context: ReadContext) -> str:
    extension = COMPRESSED_NAME.sub("", file.name.lower()).rpartition(".")[2]
    named, options = _EXTENSIONS.get(extension), context.options
    if named == "text" and (options.separator or options.header is not None):
        return "csv"
    if named:
        return named
    start = read_head(file.location).data.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")
    if re.match(rb"ORC[^ -~]", start) and not re.match(rb"ORC[\t\r\n][ -~]{4}", start):
        return "orc"
    return next((name for mark, name in _STARTS.items() if start.startswith(mark)), "csv")
