"""TPC-H: its 22 queries, and its tables as Parquet files."""

import re
import subprocess
import sysconfig
import tempfile
from pathlib import Path

TABLES = ("customer", "lineitem", "nation", "orders", "part", "partsupp", "region", "supplier")

_HERE = Path(__file__).parent


def queries() -> dict[str, str]:
    """From "q01" to "q22". They name tables without a catalog or schema."""
    text = (_HERE / "queries.sql").read_text(encoding="utf-8")
    return dict(re.findall(r"^-- (q\d\d)\n(.*?);", text, re.MULTILINE | re.DOTALL))


def generate(scale: float, cache: Path = _HERE.parent / "data") -> Path:
    """A folder that holds `<table>.parquet` for each table, made only if it is not there yet."""
    folder = cache / f"tpch-{scale:g}"
    if not folder.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            made = Path(scratch, "tables")
            program = Path(sysconfig.get_path("scripts"), "tpchgen-cli")
            arguments = ["parquet", "--scale-factor", f"{scale:g}", "--output-dir", str(made)]
            subprocess.run([program, *arguments], check=True, capture_output=True)
            made.rename(folder)
    return folder
