"""Prints docs/functions.md: .venv/bin/python scripts/list_functions.py > docs/functions.md"""

from textwrap import fill

from freshness_assets.compiler.inventory import built_ins

HEAD = """\
# Functions

<!-- Made by scripts/list_functions.py. Edit that, not this. -->

These give Spark's values and types, and the tests compare them with answers recorded from Spark
4.3. Any other name is refused with its file and line.
[Queries](queries.md#differences-from-databricks) lists the differences that remain, and
[SQL](sql.md#functions) shows how to define your own.

To call one of DuckDB's scalar functions on purpose, put `duckdb_` before its name:
`duckdb_strip_accents(city)`. It then behaves as in DuckDB, and the file no longer runs on
Databricks.

Formats, patterns for dates, schemas and scales must be constants. Not supported: the functions
for Avro and Protobuf; sketches and bitmap aggregates; encryption; geometry; `ai_*`.
"""
SECTIONS = {
    "Aggregates": "aggregates statistics",
    "Windows and grouping": "window_functions time_windows special",
    "Numbers": "arithmetic mathematics bits",
    "Conditions and casts": "conditionals comparisons conversions",
    "Strings": "strings like regular_expressions urls collated",
    "Formatting": "number_formats number_pictures templates",
    "Encodings and hashes": "encodings hashes",
    "Dates and times": (
        "datetime_arithmetic datetime_fields datetime_making datetime_text times_of_day"
    ),
    "Arrays, maps and structs": "arrays lambdas maps sequences structs subscripts",
    "JSON, CSV and VARIANT": "json_paths json_values csv_values schema_inference variants",
    "XML": "xml_values",
    "Generators and tables": "row_makers tables",
    "The clock, the session and chance": "session",
}


def main() -> None:
    families = built_ins()
    print(HEAD, end="")
    for title, members in SECTIONS.items():
        names = sorted({name for family in members.split() for name in families.pop(family)})
        print(f"\n## {title}\n\n" + fill(", ".join(f"`{name}`" for name in names), 100))
    if families:
        raise SystemExit(f"Give these families a section: {', '.join(families)}")


if __name__ == "__main__":
    main()
