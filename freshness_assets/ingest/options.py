"""The options of `read_files`, checked and typed. None is ever ignored."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from freshness_assets.definitions.queries import FileRead
from freshness_assets.definitions.types import Schema
from freshness_assets.ingest.globs import compile_glob, split_glob
from freshness_assets.ingest.hints import SchemaHint
from freshness_assets.ingest.option_values import (
    one_of,
    parse_character,
    parse_columns,
    parse_count,
    parse_encoding,
    parse_flag,
    parse_glob,
    parse_hints,
    parse_instant,
    parse_names,
    parse_separator,
    parse_text,
    parse_time_pattern,
)
from freshness_assets.problems import DefinitionError, Problem, did_you_mean

FORMATS = ("csv", "json", "parquet", "xml", "avro", "orc", "text", "excel", "binaryFile")
_EVOLUTION_MODES = (
    "addNewColumns",
    "addNewColumnsWithTypeWidening",
    "rescue",
    "failOnNewColumns",
    "none",
)
_DECIMAL_COMMA_LOCALES = re.compile(
    r"(?!..[-_](ch|mx|us|li)$)"
    r"(bg|ca|cs|da|de|el|es|et|fi|fr|hr|hu|id|it|lt|lv|nb|nl|no|pl|pt|ro|ru|sk|sl|sr|sv|tr|uk|vi)"
    r"([-_].*)?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class ReadOptions:
    """A read's options. Where one is None, it is inferred from the files."""

    format: str | None = None
    schema: Schema | None = None
    hints: tuple[SchemaHint, ...] = ()
    infer_types: bool = True
    evolution: str | None = None
    rescue_column: str | None = None
    case_sensitive: bool = False
    partition_columns: tuple[str, ...] | None = None
    name_pattern: re.Pattern[str] | None = None
    recursive: bool = True
    modified_after: float | None = None
    modified_before: float | None = None
    include_existing: bool = True
    allow_overwrites: bool | None = None
    ignore_corrupt: bool = False
    ignore_missing: bool = False
    mode: str | None = None
    encoding: str | None = None
    date_format: str | None = None
    timestamp_format: str | None = None
    decimal_comma: bool | None = None
    header: bool | None = None
    separator: str | None = None
    quote: str = '"'
    escape: str | None = None
    comment: str | None = None
    skip_rows: int | None = None
    null_value: str | None = None
    trim_left: bool | None = None
    trim_right: bool = False
    infer_timestamps: bool = False
    primitives_as_string: bool = False
    whole_text: bool = False
    line_separator: str | None = None
    data_address: str | None = None
    multi_line: bool | None = None
    row_tag: str | None = None
    attribute_prefix: str = "_"
    value_tag: str = "_VALUE"
    exclude_attributes: bool = False
    ignore_namespace: bool = False
    trim_xml: bool = True
    table_columns: Schema = ()
    """Set by COPY INTO: the columns of its table, which are read as their types."""

    @property
    def month_first(self) -> bool | None:
        """Whether the given format has the month before the day. None if it does not say."""
        pattern = self.date_format or self.timestamp_format or ""
        if "M" in pattern and "d" in pattern and not pattern.startswith("y"):
            return pattern.index("M") < pattern.index("d")
        return None

    @property
    def forgives(self) -> bool:
        """Whether a faulty line costs only itself, and not its file."""
        return self.mode in ("PERMISSIVE", "DROPMALFORMED")


@dataclass(frozen=True)
class _Option:
    """An option and the field of `ReadOptions` that it sets; none if it is always in effect."""

    name: str
    field: str | None
    parse: Callable[[str], Any]
    formats: tuple[str, ...] = FORMATS


_CSV, _JSON, _TABLES, _TEXTS = ("csv",), ("json",), ("csv", "excel"), ("csv", "json", "text")
_XML = ("xml",)
_OPTIONS = (
    _Option("format", "format", one_of(*FORMATS)),
    _Option("schema", "schema", parse_columns),
    _Option("schemaHints", "hints", parse_hints),
    _Option("inferColumnTypes", "infer_types", parse_flag),
    _Option("inferSchema", "infer_types", parse_flag),
    _Option("schemaEvolutionMode", "evolution", one_of(*_EVOLUTION_MODES)),
    _Option("rescuedDataColumn", "rescue_column", parse_text),
    _Option("readerCaseSensitive", "case_sensitive", parse_flag),
    _Option("partitionColumns", "partition_columns", parse_names),
    _Option("pathGlobFilter", "name_pattern", parse_glob),
    _Option("fileNamePattern", "name_pattern", parse_glob),
    _Option("recursiveFileLookup", "recursive", parse_flag),
    _Option("modifiedAfter", "modified_after", parse_instant),
    _Option("modifiedBefore", "modified_before", parse_instant),
    _Option("includeExistingFiles", "include_existing", parse_flag),
    _Option("allowOverwrites", "allow_overwrites", parse_flag),
    _Option("ignoreCorruptFiles", "ignore_corrupt", parse_flag),
    _Option("ignoreMissingFiles", "ignore_missing", parse_flag),
    _Option("mode", "mode", one_of("PERMISSIVE", "DROPMALFORMED", "FAILFAST")),
    _Option("encoding", "encoding", parse_encoding, _TEXTS + _XML),
    _Option("charset", "encoding", parse_encoding, _TEXTS + _XML),
    _Option("dateFormat", "date_format", parse_time_pattern),
    _Option("timestampFormat", "timestamp_format", parse_time_pattern),
    _Option("locale", "decimal_comma", lambda tag: bool(_DECIMAL_COMMA_LOCALES.fullmatch(tag))),
    _Option("header", "header", parse_flag, _TABLES),
    _Option("headerRows", "header", lambda rows: one_of("0", "1")(rows) == "1", ("excel",)),
    _Option("sep", "separator", parse_separator, _CSV),
    _Option("delimiter", "separator", parse_separator, _CSV),
    _Option("quote", "quote", parse_character, _CSV),
    _Option("escape", "escape", parse_character, _CSV),
    _Option("comment", "comment", parse_character, _CSV),
    _Option("skipRows", "skip_rows", parse_count, _TABLES),
    _Option("nullValue", "null_value", str, _TABLES + _XML),
    _Option("ignoreLeadingWhiteSpace", "trim_left", parse_flag, _TABLES),
    _Option("ignoreTrailingWhiteSpace", "trim_right", parse_flag, _TABLES),
    _Option("inferTimestamp", "infer_timestamps", parse_flag, _JSON),
    _Option("primitivesAsString", "primitives_as_string", parse_flag, _JSON),
    _Option("wholeText", "whole_text", parse_flag, ("text",)),
    _Option("lineSep", "line_separator", parse_text, _TEXTS),
    _Option("dataAddress", "data_address", parse_text, ("excel",)),
    _Option("rowTag", "row_tag", parse_text, _XML),
    _Option("attributePrefix", "attribute_prefix", str, _XML),
    _Option("valueTag", "value_tag", parse_text, _XML),
    _Option("excludeAttribute", "exclude_attributes", parse_flag, _XML),
    _Option("ignoreNamespace", "ignore_namespace", parse_flag, _XML),
    _Option("ignoreSurroundingSpaces", "trim_xml", parse_flag, _XML),
    _Option("multiLine", "multi_line", parse_flag),
    _Option("mergeSchema", None, one_of("true")),
    _Option("useStrictGlobber", None, one_of("true")),
)
_BY_NAME = {option.name.lower(): option for option in _OPTIONS}

_ONE_COMMIT = "a refresh takes in all waiting files in one commit, without holding them in memory"
_LISTED = "the folder is listed"
_WITHOUT_EFFECT = {
    "maxFilesPerTrigger": _ONE_COMMIT,
    "maxBytesPerTrigger": _ONE_COMMIT,
    "samplingRatio": "types are inferred from every row",
    "schemaLocation": "the schema is kept with the table",
    "useNotifications": _LISTED,
    "useManagedFileEvents": _LISTED,
    "useIncrementalListing": _LISTED,
    "backfillInterval": _LISTED,
}
_UNSUPPORTED = {
    "badRecordsPath": "Set ignoreCorruptFiles => true. Values that do not fit are rescued.",
    "rowValidationXSDPath": "Check the rows with expectations.",
    "avroSchema": "Give the columns with schema, and defaults in the query.",
    "cleanSource": "Landed files are never moved or deleted.",
    "columnNameOfCorruptRecord": "With mode => 'PERMISSIVE' it is named _corrupt_record.",
    "timeZone": "Set time_zone in freshness.yml.",
}


@lru_cache(maxsize=1024)
def read_options(read: FileRead) -> ReadOptions:
    """Raises DefinitionError for the first option that is wrong."""
    values, problems = _parse(read)
    for problem in problems:
        if problem.severity == "error":
            raise DefinitionError(problem.message, problem.origin)
    return ReadOptions(**values)


def check_read(read: FileRead) -> list[Problem]:
    """What is wrong with a read's path and options. Opens nothing."""
    return _parse(read)[1]


def _parse(read: FileRead) -> tuple[dict[str, Any], list[Problem]]:
    values: dict[str, Any] = {}
    problems = []
    for name, text in sorted(read.options, key=lambda option: option[0] != "format"):
        if name not in _BY_NAME:
            problems.append(_unknown(name, read))
        elif message := _accept(_BY_NAME[name], text, values):
            problems.append(Problem(message, read.origin))
    if values.get("format") in _TABLES and values.get("line_separator", "\n").strip("\r\n"):
        problems.append(Problem("The lines of a CSV file must end in \\n or \\r.", read.origin))
    if values.get("format") == "xml" and "row_tag" not in values:
        message = "XML needs the element that holds a row.\nName it, as in rowTag => 'book'."
        problems.append(Problem(message, read.origin))
    if (quote := values.get("quote", '"')) and quote in values.get("separator", ",") + "\r\n":
        problems.append(Problem("The quote cannot be a separator or a line end.", read.origin))
    try:
        compile_glob(split_glob(read.path)[1])
    except re.error:
        problems.append(Problem(f'The pattern "{read.path}" has an unclosed brace.', read.origin))
    if not read.path.strip():
        problems.append(Problem("read_files needs the path of a file or folder.", read.origin))
    return values, problems


def _accept(option: _Option, text: str, values: dict[str, Any]) -> str | None:
    """Add the option to `values`, or say why not."""
    try:
        value = option.parse(text)
    except ValueError as error:
        return f'The read_files option {option.name} cannot be "{text}".\nIt takes {error}.'
    if values.get("format", option.formats[0]) not in option.formats:
        if option.name == "header":
            # Real projects pass it to every format, and records name their own columns.
            return None
        return (
            f"The read_files option {option.name} is for {' and '.join(option.formats)} files, "
            f"not {values['format']}.\nRemove it."
        )
    if option.field and values.setdefault(option.field, value) != value:
        twins = [other.name for other in _OPTIONS if other.field == option.field]
        return f"The read_files options {' and '.join(twins)} disagree.\nKeep one of them."
    return None


def _unknown(name: str, read: FileRead) -> Problem:
    for known, reason in _WITHOUT_EFFECT.items():
        if known.lower() == name:
            message = f"The read_files option {known} has no effect: {reason}."
            return Problem(message, read.origin, "warning")
    for known, advice in _UNSUPPORTED.items():
        if known.lower() == name:
            return Problem(
                f"The read_files option {known} is not supported.\n{advice}", read.origin
            )
    hint = did_you_mean(name, (option.name for option in _OPTIONS))
    return Problem(
        f'The read_files option "{name}" is unknown or not supported.'
        + (hint or "\ndocs/files.md lists the options."),
        read.origin,
    )
