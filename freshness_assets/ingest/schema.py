"""The columns that a read gives: declared, hinted, kept from earlier batches or inferred."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from freshness_assets.compiler.scalars.kinds import is_atomic
from freshness_assets.compiler.xml.inference import merged_xml_types
from freshness_assets.definitions import types as t
from freshness_assets.ingest.formats.unparsed import SCHEMAS
from freshness_assets.ingest.inference.headers import name_key
from freshness_assets.ingest.inference.profiling import ScanProfile
from freshness_assets.ingest.inference.text_forms import TextForm
from freshness_assets.ingest.inference.text_types import inferred
from freshness_assets.ingest.inference.widening import evolved, merged_shapes, storable
from freshness_assets.ingest.options import ReadOptions
from freshness_assets.ingest.scans import COLUMN_LIMIT, RawColumn
from freshness_assets.problems import FreshnessError

RESCUED = "_rescued_data"
_INTEGERS = (*t.INTEGRAL, t.DecimalType(38, 0))
METADATA = t.Field(
    "_metadata",
    t.StructType(
        (
            t.Field("file_path", t.STRING),
            t.Field("file_name", t.STRING),
            t.Field("file_size", t.BIGINT),
            t.Field("file_block_start", t.BIGINT),
            t.Field("file_block_length", t.BIGINT),
            t.Field("file_modification_time", t.TIMESTAMP),
        )
    ),
)


@dataclass(frozen=True)
class FileSchema:
    fields: t.Schema
    rescue: str | None
    """The name of the column for values that have no place in `fields`."""
    all_null: frozenset[str] = frozenset()
    """The fields that are text only because no value was seen."""

    @property
    def columns(self) -> t.Schema:
        """What a query sees. `_metadata` is last, and is left out of `*`."""
        rescue = [t.Field(self.rescue, t.STRING)] if self.rescue else []
        return (*self.fields, *rescue, METADATA)


def evolution_mode(options: ReadOptions) -> str:
    return options.evolution or ("none" if options.schema else "addNewColumns")


def rescues_new_columns(options: ReadOptions) -> bool:
    return bool(options.rescue_column) or evolution_mode(options) != "none"


def fixed_fields(options: ReadOptions, previous: FileSchema | None) -> t.Schema:
    """The columns that are known before any new file is opened."""
    declared = options.schema or SCHEMAS.get(options.format or "", ())
    earlier = previous.fields if previous else options.table_columns
    if declared and not evolution_mode(options).startswith("add"):
        in_folders = set(map(name_key, options.partition_columns or ()))
        earlier = tuple(field for field in earlier if name_key(field.name) in in_folders)
    names = {name_key(field.name) for field in declared}
    return (*declared, *(field for field in earlier if name_key(field.name) not in names))


def resolve_schema(
    groups: Sequence[ScanProfile], options: ReadOptions, previous: FileSchema | None
) -> FileSchema:
    mode, rescue = evolution_mode(options), _rescue_column(options, previous)
    fields = {name_key(field.name): field for field in fixed_fields(options, previous)}
    fields = {key: _hinted(field, options) for key, field in fields.items()}
    hinted = {name_key(hint.column): hint for hint in options.hints}
    hinted_whole = {name_key(hint.column) for hint in options.hints if not hint.path}
    in_folders = set(map(name_key, options.partition_columns or ()))
    grows = mode.startswith("add") or not (previous or options.schema)
    all_null = set()
    for key, (name, seen, origin) in _observed(groups, options, rescue).items():
        if (tag := origin.scan.value_tag) and key in fields and not is_atomic(fields[key].type):
            seen = merged_xml_types(fields[key].type, seen, tag)
        if key in hinted_whole or (key in hinted and key not in fields):
            fields.setdefault(key, t.Field(name, storable(seen)))
        elif key in fields and mode.startswith("add"):
            fields[key] = t.Field(fields[key].name, _grown(fields[key], seen, options))
        elif key not in fields and (grows or key in in_folders):
            fields[key] = t.Field(name, storable(seen))
            all_null |= {name} if seen == t.VOID and options.infer_types else set()
        elif mode == "failOnNewColumns" and (
            key not in fields or evolved(fields[key].type, seen, False) != fields[key].type
        ):
            raise _new_column(name, origin)
    for key, hint in hinted.items():
        fields[key] = _hinted(fields.get(key, t.Field(hint.column, t.VOID)), options)
    for name in options.partition_columns or ():
        fields.setdefault(name_key(name), t.Field(name, t.STRING))
    fields.pop(name_key(rescue or ""), None)
    resolved = tuple(fields.values())
    if (width := widest(resolved)) > max(COLUMN_LIMIT, widest(fixed_fields(options, previous))):
        what, advice = "columns between them", "Read fewer of them together"
        if width > len(resolved):
            what, advice = "fields in one struct", "Make it a MAP or a VARIANT with schemaHints"
        raise FreshnessError(
            f"The files have {width:,} {what}, and the limit is {COLUMN_LIMIT:,}.\n"
            f"{advice}, or choose columns with schema."
        )
    return FileSchema(resolved, rescue, frozenset(all_null))


def widest(fields: t.Schema) -> int:
    """The number of columns, or of the fields of a struct among them if that is greater."""
    types = t.nested_types(t.StructType(fields))
    return max(len(each.fields) for each in types if isinstance(each, t.StructType))


def is_declared(name: str, options: ReadOptions) -> bool:
    """Whether the user gave a column's type, or a part of it, rather than leave it to inference."""
    names = [field.name for field in options.schema or options.table_columns]
    names += [hint.column for hint in options.hints]
    return name_key(name) in map(name_key, names)


def _hinted(field: t.Field, options: ReadOptions) -> t.Field:
    for hint in options.hints:
        if name_key(hint.column) == name_key(field.name):
            field = t.Field(field.name, hint.applied_to(field.type))
    return field


def _grown(known: t.Field, seen: t.DataType, options: ReadOptions) -> t.DataType:
    """By default an inferred integer widens too, or the ids of a growing table would turn NULL."""
    outgrown = known.type in _INTEGERS and seen in _INTEGERS
    if outgrown and options.evolution is None:
        return max(known.type, seen, key=_INTEGERS.index)
    return evolved(known.type, seen, options.evolution == "addNewColumnsWithTypeWidening")


def _rescue_column(options: ReadOptions, previous: FileSchema | None) -> str | None:
    if options.rescue_column or options.evolution == "none":
        return options.rescue_column
    if options.schema and RESCUED in (field.name for field in options.schema):
        return RESCUED
    if options.format in SCHEMAS or (options.schema and options.evolution is None):
        return RESCUED if previous and previous.rescue else None
    return RESCUED


def _observed(
    groups: Sequence[ScanProfile], options: ReadOptions, rescue: str | None
) -> dict[str, tuple[str, t.DataType, ScanProfile]]:
    """Each column's first name, its type over all files, and the first scan that has it."""
    reserved = {METADATA.name, name_key(rescue or "")}
    alike: dict[str, list[tuple[ScanProfile, int]]] = {}
    for group in groups:
        for index, column in enumerate(group.scan.columns):
            if not column.unnamed and name_key(column.name) not in reserved:
                alike.setdefault(name_key(column.name), []).append((group, index))
    observed = {}
    for key, places in alike.items():
        group, index = places[0]
        seen = merged_shapes(_types(places, options), name_key)
        observed[key] = group.scan.columns[index].name.strip(), seen, group
    return observed


def _types(places: Sequence[tuple[ScanProfile, int]], options: ReadOptions) -> Iterator[t.DataType]:
    for group, index in places:
        column, forms = group.scan.columns[index], group.overall(index)
        if column.native and column.type:
            yield column.type
        elif not options.infer_types:
            stays_nested = group.scan.value_tag or is_declared(column.name, options)
            yield _as_strings(column.type) if column.type and stays_nested else t.STRING
        elif group.scan.value_tag and column.type:
            has_format = options.date_format or options.timestamp_format
            is_time = has_format and inferred(forms) in (t.DATE, t.TIMESTAMP)
            yield inferred(forms) if is_time else column.type
        elif column.type:
            yield _json_type(column, forms, options)
        else:
            commas = options.decimal_comma
            commas = group.scan.decimal_comma if commas is None else commas
            grouped = options.decimal_comma is not None or commas is not False
            for seen in set(group.forms[index].values()):
                yield inferred(seen, bool(commas), grouped)


def _json_type(column: RawColumn, forms: TextForm, options: ReadOptions) -> t.DataType:
    assert column.type is not None
    if options.primitives_as_string:
        return _as_strings(column.type)
    if column.type in (t.BIGINT, t.DOUBLE) and inferred(forms) == t.DecimalType(38, 0):
        return t.DecimalType(38, 0)
    if column.type == t.STRING and options.infer_timestamps:
        return t.TIMESTAMP if inferred(forms) in (t.DATE, t.TIMESTAMP) else t.STRING
    return column.type


def _as_strings(shape: t.DataType) -> t.DataType:
    match shape:
        case t.StructType(fields):
            return t.StructType(tuple(t.Field(f.name, _as_strings(f.type)) for f in fields))
        case t.ArrayType(element):
            return t.ArrayType(_as_strings(element))
    return shape if shape == t.VOID else t.STRING


def _new_column(name: str, group: ScanProfile) -> FreshnessError:
    index = next(i for i, column in enumerate(group.scan.columns) if column.name.strip() == name)
    file = group.files[min(group.forms[index], default=0)]
    return FreshnessError(
        f"{file.path} has a new column or field in {name}, and schemaEvolutionMode is "
        "failOnNewColumns.\nAdd it to schemaHints, choose another mode, or remove the file."
    )
