"""Which module reads a file, by the `format` option or else by the file's name and content."""

import re
from typing import Protocol

from freshness_assets.ingest.decoding import read_head
from freshness_assets.ingest.formats import delimited, excel, parquet, records, unparsed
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
}
_COMPRESSED = re.compile(r"\.(gz|gzip|zst|zstd|bz2|xz|zip)$")


def format_of(file: LandedFile, context: ReadContext) -> FileFormat:
    return _FORMATS[context.options.format or _detected(file, context)]


def _detected(file: LandedFile, context: ReadContext) -> str:
    extension = _COMPRESSED.sub("", file.name.lower()).rpartition(".")[2]
    if extension in ("xml", "avro", "orc"):
        raise Malformed(f"{extension.upper()} files are not supported.")
    named, options = _EXTENSIONS.get(extension), context.options
    if named == "text" and (options.separator or options.header is not None):
        return "csv"
    if named:
        return named
    start = read_head(file.location).data.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")
    if start.startswith(b"PAR1"):
        return "parquet"
    return "json" if start.startswith((b"{", b"[")) else "csv"
