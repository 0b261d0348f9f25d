"""ORC files, which Arrow reads a stripe at a time."""

from collections.abc import Iterator

from freshness_assets.ingest.decoding import decompressed
from freshness_assets.ingest.formats.parquet import staged, with_leaves
from freshness_assets.ingest.listing import LandedFile
from freshness_assets.ingest.scans import Malformed, OpenedFile, ReadContext
from freshness_assets.libraries import pyarrow


def inspect(file: LandedFile, context: ReadContext) -> OpenedFile | None:
    import pyarrow.orc

    try:
        orc = pyarrow.orc.ORCFile(decompressed(file.location, context.scratch).url)
        if not len(orc.schema):
            return None
        schema = pyarrow.schema(with_leaves(field, _as_instant) for field in orc.schema)
        stripes: Iterator[pyarrow.RecordBatch] = map(orc.read_stripe, range(orc.nstripes))
        return staged(file, schema, stripes, context)
    except (pyarrow.ArrowException, OSError) as error:
        if getattr(error, "errno", None):
            raise
        cause = str(error).splitlines()[0]
        if "nanosecond" in cause:
            raise Malformed(
                "it has a timestamp outside the years 1678 to 2261, the limit for ORC.\n"
                "Have it written as Parquet or Avro."
            ) from error
        raise Malformed(f"it is not a whole ORC file ({cause}).") from error


normalize = inspect


def _as_instant(leaf: "pyarrow.DataType") -> "pyarrow.DataType":
    """Spark writes a TIMESTAMP as ORC's kind without a zone."""
    return pyarrow.timestamp("ns", "UTC") if pyarrow.types.is_timestamp(leaf) else leaf
